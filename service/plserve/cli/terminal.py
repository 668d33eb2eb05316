"""Results go to standard output or a file; warnings and progress to standard error."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import orjson

from plserve.cli.exits import UsageError
from plserve.cli.files import STANDARD_STREAM, output
from plserve.cli.text import printable
from plserve.schemas.requests import PAGE_SIZE

if TYPE_CHECKING:
    from plserve.client import Client

_KNOWN_FORMS = ("CSV", "JSON", "HTML", "TSV", "XLSX", "XLS", "ODS", "NPZ", "NPY", "GZ", "PDF")
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATACLASS


@dataclass(frozen=True)
class Outlet:
    """Where a command's result goes, and in which form."""

    args: Namespace
    form: str
    write: Callable[[bytes], object]

    @property
    def for_people(self) -> bool:
        return not self.args.json and self.args.output is None

    @property
    def limit(self) -> int | None:
        """How many items to list. A script gets them all, unless it gives `--limit`."""
        return self.args.limit or (PAGE_SIZE if self.for_people else None)

    def give(
        self, result: Any, view: Callable[[], str], csv: Callable[[], bytes] | None = None
    ) -> None:
        """Give replies of the client, or plain values, as readable text, CSV or JSON."""
        if self.for_people:
            say(view())
        elif csv and self.form == "CSV":
            self.write(csv())
        else:
            self.write(orjson.dumps(result, default=_as_sent, option=_JSON_OPTIONS))
        warn(getattr(result, "warnings", None) or ())

    def give_list(
        self, items: list[Any], view: Callable[[], str], csv: Callable[[], bytes] | None = None
    ) -> None:
        self.give(items, view if items else lambda: "There are none.", csv)
        if "limit" in self.args and not self.args.limit and len(items) == self.limit:
            note(f"These are the newest {PAGE_SIZE}. For more, raise --limit.")


@contextmanager
def outlet(args: Namespace) -> Iterator[Outlet]:
    if args.form == "HTML":
        if args.json:
            raise UsageError("A report is HTML. For JSON, run `plserve models show --json`.")
        args.output = args.output or Path(f"{quote(args.model, safe='', errors='replace')}.html")
    named = args.output.suffix[1:].upper() if args.output else ""
    form = "JSON" if args.form == "CSV" and (args.json or named == "JSON") else args.form
    if named in _KNOWN_FORMS and named != form:
        raise UsageError(f"This result is {form}, not {named}. Rename {args.output}.")
    with output(args) as write:
        yield Outlet(args, form, write)
    if args.output not in (None, STANDARD_STREAM):
        note(f"Wrote {args.output}.")


def client(args: Namespace) -> "Client":
    from plserve.client import Client  # of no use to the commands on the store

    return Client(args.url)


def _as_sent(reply: object) -> dict[str, Any]:
    from plserve.client import as_json

    return as_json(reply)


def say(text: str) -> None:
    encoding = sys.stdout.encoding
    print(text.encode(encoding, errors="backslashreplace").decode(encoding), flush=True)


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


def warn(warnings: Iterable[Any]) -> None:
    for warning in warnings:
        note(f"Warning: {getattr(warning, 'message', warning)}")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A function that moves a bar, or None if there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
