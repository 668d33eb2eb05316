"""The `serve` command, and the settings that it shares with the commands on the store."""

from argparse import Namespace

from pydantic import ValidationError

from plserve.cli.exits import UsageError
from plserve.cli.flags import given
from plserve.runtime import tuning
from plserve.settings import ENV_PREFIX, Settings
from plserve_models.options.faults import reason


def serve(args: Namespace) -> None:
    chosen = settings(args)  # A wrong flag is reported before the slow imports.

    with tuning.loading():
        from plserve import server

    server.serve(chosen)


def settings(args: Namespace) -> Settings:
    try:
        return Settings(**given(args))
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in given(args) else ENV_PREFIX + name.upper()
        raise UsageError(f"{source} is not valid: {reason(fault)}.") from None
