"""Decode text in the encoding that the caller declares. No encoding is ever guessed."""

import codecs
from typing import TypeVar

from python_multipart.multipart import parse_options_header

from plserve.errors import Malformed, UnsupportedFormat
from plserve.readers.limits import ReadLimits
from plserve_models.errors import quoted

_Bytes = TypeVar("_Bytes", bound=bytes | bytearray | memoryview)
# Python knows these, but no file is written in them, and some take quadratic time.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape")


def decode(content: bytes | bytearray | memoryview, encoding: str) -> str:
    if codecs.lookup(encoding).name in _NOT_FOR_FILES:
        raise LookupError(encoding)
    return str(content, encoding)


def declared_charset(content_type: str) -> str | None:
    """The charset that a Content-Type names, or None if the text needs no conversion."""
    if ";" not in content_type:
        return None
    charset = parse_options_header(content_type.lower())[1].get(b"charset", b"").decode("latin-1")
    return None if charset in ("", "utf-8", "utf8", "us-ascii") else charset


def in_utf8(content_type: str, content: _Bytes, limits: ReadLimits) -> _Bytes | bytes:
    if not (charset := declared_charset(content_type)):
        return content
    limits.reserve(7 * len(content))
    try:
        return decode(content, charset).encode()
    except UnicodeError:
        raise Malformed(f"The text is not in {quoted(charset)}, as Content-Type says.") from None
    except (LookupError, ValueError):
        raise UnsupportedFormat(f"The charset {quoted(charset)} is unknown. Send UTF-8.") from None
