"""Cut text into checked pieces of whole rows, which can then be read side by side.

Polars reads only `bytes`. Copying a piece at a time reuses the same memory, which costs far less
than a copy of the whole file, and an odd row slows down only its own piece.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass

from plserve.readers.formats.scanning import count_bytes
from plserve.readers.formats.text import dialect
from plserve.readers.limits import ReadLimits

_UNCUT = 2**20
_HEAD = 2**16
_PIECE = 2**23
_TAIL = 2**11
# A cell's text, value and kind, and its copy in `X`.
_BYTES_PER_CELL = 48


@dataclass(frozen=True)
class Piece:
    """Valid UTF-8 with regular quotes, its lines ending in LF or CRLF."""

    text: bytes
    lasting: bytes | memoryview
    """The same text, to keep for later: a view of the upload, unless it had to be rewritten."""
    lines: int
    separators: int


def cut(text: memoryview, separator: str, limits: ReadLimits) -> Iterator[Piece]:
    """The head and the tail are short, since titles and notes make them unlike the rest."""
    _refuse_too_many_cells(text, separator, limits)
    start, line, cells = 0, 1, 0
    while start < len(text):
        end = _end_of_piece(text, start)
        limits.reserve(2 * (end - start))
        original = bytes(text[start:end])
        content = dialect.checked(original, line)
        if dialect.needs_rewriting(content, separator, limits):
            # A quote may reach past the cut, and then no later cut can be trusted.
            limits.reserve(2 * (len(text) - end))
            end, content = len(text), dialect.checked(bytes(text[start:]), line)
            content = dialect.with_regular_quotes(content, separator, line, limits)
        if content.startswith((b"x^", BOM_UTF8)):
            content = b" " + content  # Polars would take x^ for zlib's mark, and drop the other.
        lines, separators = count_bytes(content, b"\n"), count_bytes(content, separator.encode())
        cells += lines + separators  # Lines that end in a lone CR count only now.
        limits.claim_cells(cells, "The table", bytes_each=0)
        limits.reserve(_BYTES_PER_CELL * (lines + separators))
        yield Piece(content, text[start:end] if content is original else content, lines, separators)
        start, line = end, line + lines


def _end_of_piece(text: memoryview, start: int) -> int:
    tail = len(text) - _TAIL
    wanted = min(start + _PIECE, tail) if start else _HEAD
    return dialect.line_end(text, wanted) if start < tail and len(text) > _UNCUT else len(text)


def _refuse_too_many_cells(text: memoryview, separator: str, limits: ReadLimits) -> None:
    """Count before anything is read, until too little text is left to pass the limit."""
    cells = 0
    for at in range(0, len(text), _PIECE):
        if cells + len(text) - at <= limits.max_cells:
            return
        cells += count_bytes(text[at : at + _PIECE], f"\n{separator}".encode())
        limits.claim_cells(cells, "The table", bytes_each=0)
