"""Text on its way into the database: what both databases can take, and JSON."""

import re
from typing import Any

import msgspec

from plserve_models.errors import UnusableInput

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str, field: str | None = None) -> str:
    """Return the text, or refuse it if it holds what SQLite or PostgreSQL cannot keep."""
    if found := _UNSTORABLE.search(text):
        raise _refusal(found.group(), field)
    return text


def made_storable(text: str) -> str:
    """The text with U+FFFD in place of what `storable` would refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def to_json(value: object) -> str:
    """Write dataclasses, NumPy's values and built-in ones, with null for NaN."""
    try:
        return msgspec.json.encode(value, enc_hook=lambda array: array.tolist()).decode()
    except UnicodeEncodeError as error:
        raise _refusal(error.object[error.start], None) from None


def from_json(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def _refusal(character: str, field: str | None) -> UnusableInput:
    place = f"`{field}`" if field else "A name or text in the request"
    return UnusableInput(
        f"{place} holds U+{ord(character):04X}, which is not text. Remove that character.",
        field=field,
    )
