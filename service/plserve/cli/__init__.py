"""The `plserve` command.

`arguments` declares what each command takes, and names the function that runs it. Both load only
once a command is chosen, which keeps `--help` quick.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from plserve.cli.exits import CheckFailed, Exit, UsageError
from plserve.cli.text import printable
from plserve_models.errors import PlserveError

COMMANDS = {
    "serve": "Start the service.",
    "demo": "Run the Colon study on a service of its own.",
    "train": "Train, validate and store a model.",
    "predict": "Predict the samples of a table, with a verdict on each.",
    "components": "Get a model's scores, loadings and coefficients.",
    "evaluate": "Test a model on samples whose classes or values are known.",
    "compare": "Compare PLS with other engines on the same folds.",
    "report": "Save a model's report as one HTML file.",
    "models": "List, show, retire, restore or purge models.",
    "alias": "List, move or delete aliases.",
    "export": "Save a model as JSON.",
    "import": "Store a model from an export.",
    "jobs": "List, follow or cancel jobs.",
    "audit": "Show or verify the audit trail.",
    "keys": "Create, list or revoke keys, directly in the store.",
    "backup": "Copy the store, even while the service runs.",
}
_LISTING_COMMANDS = ("models", "alias", "jobs", "audit", "keys")
EPILOG = """\
Commands reach the service at PLSERVE_URL, with the key in PLSERVE_API_KEY.
Exit codes: 0 done, 1 refused, 2 wrong command or file, 3 service unavailable,
4 a check failed, 130 interrupted."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = _completed(list(sys.argv[1:] if argv is None else argv))
    # A scheduler's SIGTERM cleans up as Ctrl-C does: no draft file or job is left behind.
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = _parser(words[0]).parse_args(words)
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
        from plserve.client.errors import is_passing

        code = Exit.UNAVAILABLE if is_passing(error) else Exit.REFUSED
        return _fail(f"Error: {error.detail} [{error.code}]", code)
    finally:
        signal.signal(signal.SIGTERM, on_termination)
    return Exit.OK


def _completed(words: list[str]) -> list[str]:
    """`plserve` alone shows the help, and `plserve models` means `plserve models list`."""
    command, *rest = words or ["--help"]
    has_action = rest and (not rest[0].startswith("-") or rest[0] in ("-h", "--help"))
    return [command, *(["list"] if command in _LISTING_COMMANDS and not has_action else []), *rest]


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plserve",
        description="Partial least squares for labs, with a verdict on every prediction.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            from plserve.cli import arguments

            getattr(arguments, f"declare_{name}")(command)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"plserve {version('plserve')}")
        parser.exit()


def _fail(message: str, code: Exit) -> Exit:
    print(printable(message), file=sys.stderr)
    return code
