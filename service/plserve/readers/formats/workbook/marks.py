"""Find what calamine does not report: formulas without a result, and hidden rows and columns."""

from string import digits
from typing import Any
from xml.parsers import expat

from plserve.readers.tables.sheet import column_number

_ROW_END = b"</row>"
_LAST_COLUMN = 2**14
_TRUE = ("1", "true")
# A formula that its cell's end follows at once, and the spellings of an empty result.
_NO_RESULT = (b"f></", b"v/>", b"v />", b"<v></v>")


class Formula(str):
    """The text of a formula that was never computed."""

    __slots__ = ()


class SheetMarks:
    """A streaming parser for a worksheet. Places count from 0.

    `stale` says that the workbook asks to be recalculated. A result of 0 is then the placeholder
    of a program such as XlsxWriter, which cannot compute.
    """

    def __init__(self, stale: bool) -> None:
        self.formulas: dict[tuple[int, int], Formula] = {}
        self.hidden_rows: list[int] = []
        self.hidden_columns: set[int] = set()
        self._stale = stale
        self._row = self._column = self._columns_seen = -1
        self._cell: dict[str, str] = {}
        self._tag = ""
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text

    def feed(self, piece: bytes) -> None:
        """Take XML that ends after a row. Parsing is slow, so plain rows are passed over."""
        first, row_end, rest = piece.partition(_ROW_END)
        rows, _, tail = rest.rpartition(_ROW_END)
        self._parser.Parse(first.lstrip() + row_end)
        if rows and not self._is_plain(rows):
            for row in rows.split(_ROW_END):
                if not self._is_plain(row):
                    self._parser.Parse(row + _ROW_END)
        self._parser.Parse(tail)

    def _is_plain(self, rows: bytes) -> bool:
        """Whether the rows are numbered, and none can be hidden or lack a formula's result."""
        # A search for one byte is many times faster, and mostly settles it.
        hidden = b"h" in rows and rows.count(b"hidden=") > rows.count(b'hidden="false"')
        formulas = b"f" in rows and b"<f" in rows
        doubtful = formulas and (self._stale or any(mark in rows for mark in _NO_RESULT))
        return rows.lstrip().startswith(b"<row r=") and not (hidden or doubtful)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._tag = name.rpartition(":")[2]
        hidden = attributes.get("hidden") in _TRUE
        if self._tag == "c":
            address = attributes.get("r", "")
            letters = address.rstrip(digits).upper()
            self._row = int(address[len(letters) :] or self._row + 1) - 1
            self._column = column_number(letters[:10]) - 1 if letters else self._column + 1
            self._cell = {"type": attributes.get("t", "n")}
        elif self._tag in ("f", "v"):
            self._cell[self._tag] = ""
        elif self._tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
            if hidden:
                self.hidden_rows.append(self._row)
        elif self._tag == "col" and hidden:
            first = max(int(attributes["min"]) - 1, self._columns_seen, 0)
            self._columns_seen = max(first, min(int(attributes["max"]), _LAST_COLUMN))
            self.hidden_columns.update(range(first, self._columns_seen))

    def _text(self, text: str) -> None:
        if self._tag in ("f", "v"):
            self._cell[self._tag] = (self._cell[self._tag] + text)[:100]

    def _end(self, name: str) -> None:
        self._tag = ""
        if "f" in self._cell and name.rpartition(":")[2] == "c" and self._lacks_result():
            self.formulas[self._row, self._column] = Formula("=" + self._cell["f"])

    def _lacks_result(self) -> bool:
        result = self._cell.get("v", "")
        if self._stale:
            return result in ("", "0")
        return not result and self._cell["type"] not in ("str", "inlineStr")

    def show_formulas(self, rows: list[list[Any]]) -> None:
        """Put each formula in its cell, which may lie beyond the last one that has a value."""
        if not self.formulas:
            return
        height, width = (max(places) + 1 for places in zip(*self.formulas, strict=True))
        width = max(width, len(rows[0]) if rows else 0)
        rows.extend([] for _ in range(height - len(rows)))
        for row in rows:
            row.extend([""] * (width - len(row)))
        for (at, column), formula in self.formulas.items():
            rows[at][column] = formula
