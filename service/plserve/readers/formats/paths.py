"""The names of files in a folder or a ZIP. The client shares these rules with the service."""

import re
import unicodedata

_SYSTEM = re.compile(r"(?i)(?:^|/)(?:\.[^./]|~\$|__MACOSX/|(?:thumbs\.db|desktop\.ini|icon\r)$)")


def is_hidden(path: str) -> bool:
    """Whether the operating system or Office put it there, as with .DS_Store."""
    return bool(_SYSTEM.search(path))


def in_order(path: str) -> list[str]:
    """A key that sorts as a file manager does, with s2 before s10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), path.casefold()), path]


def sample_id(path: str) -> str:
    """The file's name less its extension, so that OPUS's `soil.0` and `soil.1` share one."""
    name = re.sub(r"(?i)\.gz$", "", re.split(r"[/\\]", path)[-1])
    # macOS encodes accents differently.
    return unicodedata.normalize("NFC", name.rpartition(".")[0] or name).strip()
