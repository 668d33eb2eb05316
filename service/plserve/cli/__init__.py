"""The `plserve` command.

`arguments` declares what each command takes, and names the function that runs it. Both load only
once a command is chosen, which keeps `--help` quick. A command that checks something returns what
it found wrong.
"""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from plserve.cli.exits import Exit, UsageError
from plserve.cli.text import printable
from plserve.errors import Unauthorized
from plserve_models.errors import PlserveError, quoted

COMMANDS = {
    "serve": "Start the service.",
    "demo": "Run the Colon study on a temporary service.",
    "train": "Train, validate and store a model.",
    "predict": "Predict the samples of a table, with a verdict on each.",
    "components": "Get a model's scores, loadings and coefficients.",
    "evaluate": "Test a model on samples whose classes or values are known.",
    "predictions": "Search or erase the record of predictions.",
    "references": "Send the reference method's values for samples.",
    "monitor": "Check whether a model has drifted; if so, exit with 4.",
    "adjust": "Correct a model for a new or drifted instrument.",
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
_LISTING_COMMANDS = ("predictions", "models", "alias", "jobs", "audit", "keys")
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
        finding = _run(_parse(words))
        sys.stdout.flush()
        if finding:
            return _fail(finding, Exit.CHECK_FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", Exit.INTERRUPTED)
    except BrokenPipeError:
        # A reader such as `head` closed the pipe. Keep Python's last flush from failing.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UsageError as error:
        return _fail(f"Error: {error}", Exit.USAGE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"Error: {place}{error.strerror or error}", Exit.USAGE)
    except PlserveError as error:
        from plserve.client.errors import is_transient

        code = Exit.UNAVAILABLE if is_transient(error) else Exit.REFUSED
        return _fail(f"Error: {error.detail}{_hint(error, words)} [{error.code}]", code)
    finally:
        signal.signal(signal.SIGTERM, on_termination)
    return Exit.OK


def _run(args: argparse.Namespace) -> Any:
    """Call the command: with the client or store that it needs, and where its result goes."""
    command = _function(args.run)
    if "connect" not in args:
        return command(args)
    from plserve.cli.terminal import outlet

    with outlet(args) as out, _function(args.connect)(args) as target:
        return command(args, target, out)


def _function(name: str) -> Any:
    module, function = name.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)


def _completed(words: list[str]) -> list[str]:
    """Accept `help train`, `--json models`, and `models` for `models list`."""
    if not words or words[0] == "help":
        return [*words[1:], "--help"]
    flags_first = words[0].startswith("-")
    start = next((at for at, word in enumerate(words) if flags_first and word in COMMANDS), 0)
    command, *rest = words[start:] + words[:start]
    has_action = rest and (not rest[0].startswith("-") or rest[0] in ("-h", "--help"))
    return [command, *(["list"] if command in _LISTING_COMMANDS and not has_action else []), *rest]


def _parse(words: list[str]) -> argparse.Namespace:
    """Parse the arguments. An unknown one gets the flag that was meant, or the right help."""
    args, strays = _parser(words[0]).parse_known_args(words)
    if not strays:
        return args
    from difflib import get_close_matches

    flags = re.findall(r"--[\w-]+", args.parser.format_help())
    close = get_close_matches(strays[0].partition("=")[0], flags, 1, 0.7)
    hint = f"Did you mean {close[0]}?" if close else f"See `{args.parser.prog} --help`."
    raise UsageError(f"`{args.parser.prog}` does not take {strays[0]}. {hint}")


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
            command.set_defaults(parser=command)
            _function(f"arguments.declare_{name}")(command)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"plserve {version('plserve')}")
        parser.exit()


def _hint(error: PlserveError, words: list[str]) -> str:
    """The fix in the command line's terms, where the service's message cannot give it."""
    if error.code == Unauthorized.code:
        return " This command sends the key in PLSERVE_API_KEY."
    if any("," in word and quoted(word) in error.detail for word in words):
        return " For several names, repeat the flag."
    return ""


def _fail(message: str, code: Exit) -> Exit:
    print(printable(message), file=sys.stderr)
    return code
