"""The `plserve` command.

`arguments` declares what each command takes, and names the function that runs it. Both load only
once a command is chosen, which keeps `--help` quick.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from plserve.cli.exits import CheckFailed, Exit, UsageError
from plserve.errors import Busy, StoreUnavailable
from plserve_models.errors import PlserveError

COMMANDS = {
    "serve": "Start the service.",
}
EPILOG = """\
Commands reach the service at PLSERVE_URL, with the key in PLSERVE_API_KEY.
Exit codes: 0 done, 1 refused, 2 wrong command or file, 3 service unavailable,
4 a check failed, 130 interrupted."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = _parser(words[0] if words else None).parse_args(words)
        module, function = args.run.split(".")
        getattr(import_module(f"{__name__}.{module}"), function)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("Interrupted.", Exit.INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python's last flush must not complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except CheckFailed as error:
        return _fail(str(error), Exit.CHECK_FAILED)
    except UsageError as error:
        return _fail(f"Error: {error}", Exit.USAGE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"Error: {place}{error.strerror or error}", Exit.USAGE)
    except PlserveError as error:
        passing = error.code in (Busy.code, StoreUnavailable.code, "unreachable")
        code = Exit.UNAVAILABLE if passing else Exit.REFUSED
        return _fail(f"Error: {error.detail} [{error.code}]", code)
    return Exit.OK


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plserve",
        description="Partial least squares for labs, with a verdict on every prediction.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            from plserve.cli import arguments

            getattr(arguments, f"declare_{name}")(command)
    return parser


def _fail(message: str, code: Exit) -> Exit:
    from plserve.cli.text import printable

    print(printable(message), file=sys.stderr)
    return code
