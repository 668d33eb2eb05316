"""Find the files that a path, a folder, a pattern or a list of these stands for."""

import errno
import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from plserve.readers.formats.paths import in_order, is_hidden
from plserve.readers.limits import MAX_FILES, too_many_files


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def are_files(source: object) -> bool:
    """Whether this is a file or a list of files, and not a row of numbers written as text."""
    if not isinstance(source, list | tuple):
        return is_file(source)
    return bool(source) and all(is_file(each) and not _is_number(each) for each in source)


def find_files(source: Any) -> list[tuple[str, Any]]:
    """Each file's name for the service, with its path or its open stream."""
    found: list[tuple[str, Any]] = []
    for each in source if isinstance(source, list | tuple) else [source]:
        if hasattr(each, "read"):
            name = getattr(each, "name", None)
            real = isinstance(name, str) and not name.startswith("<")
            found.append((Path(str(name)).name if real else "", each))
        else:
            found += [(str(path), path) for path in paths_of(Path(each))]
    if len(found) > MAX_FILES:
        raise too_many_files()
    # A file that two patterns match is sent once, and only as much of a path as tells it apart.
    found = list({_identity(each): (name, each) for name, each in found}.values())
    folders = [each.absolute().parent for _, each in found if isinstance(each, Path)]
    root = os.path.commonpath(folders) if len({each.anchor for each in folders}) == 1 else None
    return [(_label(each, root) if isinstance(each, Path) else name, each) for name, each in found]


def paths_of(path: Path) -> list[Path]:
    """The path itself, the files below a folder, or those that a pattern such as *.spc matches."""
    is_pattern = not path.exists() and glob.escape(str(path)) != str(path)
    if not (is_pattern or path.is_dir()):
        return [path]
    matches = glob.iglob(str(path), recursive=True) if is_pattern else [str(path)]  # noqa: PTH207
    files = (file for match in matches for file in _files_below(Path(match)))
    if not (found := list(islice(files, MAX_FILES + 1))):
        raise FileNotFoundError(errno.ENOENT, "No files found", str(path))
    return sorted(found, key=lambda file: in_order(file.as_posix()))


def _files_below(path: Path) -> Iterator[Path]:
    if path.is_file() and not is_hidden(path.name):
        yield path
    for folder, inner, names in os.walk(path, onerror=_unless_a_file):
        inner[:] = [name for name in inner if not is_hidden(f"{name}/")]
        files = (Path(folder, name) for name in names if not is_hidden(name))
        yield from filter(Path.is_file, files)


def _unless_a_file(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        raise error  # Its scans would be left out in silence.


def _identity(source: Any) -> object:
    return source.absolute() if isinstance(source, Path) else id(source)


def _label(path: Path, root: str | None) -> str:
    name = path.absolute().relative_to(root).as_posix() if root else path.name
    return name.encode(errors="replace").decode()


def _is_number(text: Any) -> bool:
    try:
        float(text)
    except (ValueError, TypeError):
        return False
    return True
