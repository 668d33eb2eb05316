"""Write output files atomically, and never over an input."""

import os
import secrets
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from plserve.cli.exits import UsageError

STANDARD_STREAM = Path("-")
_INPUT_ARGUMENTS = ("file", "samples", "variables", "test", "primary")


def source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if path == STANDARD_STREAM else path


def sources(paths: list[Path]) -> list[Path | BinaryIO] | None:
    return list(map(source, paths)) or None


@contextmanager
def output(args: Namespace) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to `--output`. Enter before the work, so a bad path fails early."""
    path: Path = args.output or STANDARD_STREAM
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer.write
        return
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        with path.open("wb") as stream:
            yield stream.write
        return
    _check(path, args)
    with _replacing(path) as write:
        yield write


def _check(path: Path, args: Namespace) -> None:
    if not path.exists():
        return
    from plserve.client.sources import paths_of

    values = filter(None, (getattr(args, name, None) for name in _INPUT_ARGUMENTS))
    named = [each for value in values for each in (value if isinstance(value, list) else [value])]
    for given in (found for each in named for found in paths_of(Path(each))):
        read = Path("/dev/stdin") if given == STANDARD_STREAM else given
        if read.exists() and path.samefile(read):
            raise UsageError(f"{path} is an input of this command. Write to another file.")
    if not args.force:
        raise UsageError(f"{path} exists. Add --force to replace it.")


@contextmanager
def _replacing(path: Path) -> Iterator[Callable[[bytes], object]]:
    target = path.resolve()
    draft = target.with_name(f".plserve-{secrets.token_hex(6)}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file.write
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
