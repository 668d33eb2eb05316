"""What each command takes. `run` names the module and function that carry it out."""

from argparse import ArgumentParser

from plserve.cli.flags import add_flags


def declare_serve(parser: ArgumentParser) -> None:
    from plserve.settings import ENV_PREFIX, Settings

    fields = Settings.model_fields
    secrets = [ENV_PREFIX + name.upper() for name, field in fields.items() if not field.repr]
    parser.epilog = (
        f"Each setting is also an environment variable, such as {ENV_PREFIX}DATA_DIR. "
        f"Secrets have no flag: {', '.join(secrets)}."
    )
    add_flags(parser, "settings", fields)
    parser.set_defaults(run="local.serve")
