"""The names of files in a folder or a ZIP. The client shares these rules with the service."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from plserve_models.data.names import caseless

_SYSTEM = re.compile(r"(?i)(?:^|/)(?:\.[^./]|~\$|__MACOSX/|(?:thumbs\.db|desktop\.ini|icon\r)$)")
_DOCUMENT = re.compile(
    r"(?i)(?:^|/)(?:read_?me|licen[cs]e|thumbs\.db|~\$)[^/]*$"
    r"|\.(?:pdf|docx?|odt|rtf|md|html?|pptx?|png|jpe?g|gif|bmp|tiff?|log|ini|lnk)$"
)


def is_hidden(path: str) -> bool:
    """Whether the operating system or Office put it there, as with .DS_Store."""
    return bool(_SYSTEM.search(path))


def is_document(path: str) -> bool:
    """Whether the name is that of a readme, a picture, Excel's lock file or the like."""
    return bool(_DOCUMENT.search(path))


def extension(path: str) -> str:
    return re.sub(r"\.gz$", "", path.lower()).rpartition("/")[2].partition(".")[2].split(".")[-1]


def in_order(path: str) -> list[str]:
    """A key that sorts as a file manager does, with s2 before s10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), path.casefold()), path]


def sample_id(path: str) -> str:
    """The file's name less its extension, so that OPUS's `soil.0` and `soil.1` share one."""
    name = re.sub(r"(?i)\.gz$", "", re.split(r"[/\\]", path)[-1])
    # macOS encodes accents differently.
    return unicodedata.normalize("NFC", name.rpartition(".")[0] or name).strip()


def sample_ids(paths: Sequence[str], listed: Callable[[], Iterable[str]]) -> list[str]:
    """An ID for each file: its name, unless that name occurs in several folders.

    Those files may be replicates or different samples. They go by their path, their name or their
    folder, whichever a sample sheet has `listed`. Without a sheet, the path keeps them apart.
    """
    names = [sample_id(path) or str(place + 1) for place, path in enumerate(paths)]
    folders = [unicodedata.normalize("NFC", path).split("/")[:-1] for path in paths]
    homes: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for name, folder in zip(names, folders, strict=True):
        homes[name].add(tuple(folder))
    if not (shared := [at for at, name in enumerate(names) if len(homes[name]) > 1]):
        return names
    levels = list(zip(*(folders[at] for at in shared), strict=False))
    common = next((at for at, level in enumerate(levels) if len(set(level)) > 1), len(levels))
    by_path, by_folder = names.copy(), names.copy()
    for at in shared:
        by_path[at] = "/".join([*folders[at][common:], names[at]])
    for at, folder in enumerate(folders):
        by_folder[at] = folder[-1] if folder else names[at]
    cells = {caseless(cell).replace("\\", "/") for cell in listed()}
    if not cells:
        return by_path
    cells |= {cell.rpartition(".")[0] for cell in cells}

    def found(ids: list[str]) -> int:
        return sum(caseless(ids[at]) in cells for at in shared)

    return max(names, by_path, by_folder, key=found)
