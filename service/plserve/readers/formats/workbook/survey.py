"""Pass over a workbook's XML with a streaming parser, before calamine loads it.

The pass has two purposes. It checks the size: calamine fills the rectangle up to the farthest cell
and copies a shared text to each use, so a file of a few kilobytes can ask for gigabytes. And it
finds what calamine does not report: formulas without a result, hidden rows and columns, cells
formatted as codes, and merged cells.
"""

import io
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from string import ascii_uppercase, digits
from xml.parsers import expat

import polars as pl

from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import column_number

_CHUNK = 2**21
# Calamine's cell, Python's object and our text of it.
_BYTES_PER_CELL = 200
_LAST_COLUMN = 2**14
_TRUE = ("1", "true")
_VALUE = "<(?:x:)?v>([^<]*)"
# A plain cell, from after `<c r="` up to the next cell. It needs no more than its size counted.
_PLAIN_CELL = r"""(?x)
    ^[A-Z]{1,3}[0-9]{1,7}" (?:\ s="[0-9]+" | \ t="(?:[nseb]|str|inlineStr)")* >
    (?: <(?:x:)?v> [^<]* </(?:x:)?v>                                # a value
      | <f[^<>]* (?:/> | >[^<]*</f>) <v> (?:[^<0]|0[^<]) [^<]* </v>  # a formula and a result, not 0
      | <is><t> [^<]* </t></is>                                     # a text
    ) </(?:x:)?c>
    (?: </row><row\ r="[0-9]{1,7}"                                  # the next row, if not hidden
        (?:\ (?:ht|[a-gs-z][a-zA-Z0-9:]*|outlineLevel)="[^"<>]*" | \ hidden="false")* > )?$
"""
# Likewise a cell with only a format, which needs nothing. Excel keeps whole blocks of them.
_EMPTY_CELL = r'^[A-Z]{1,3}[0-9]{1,7}"(?: s="[0-9]+"| t="n")* ?(?:/>|></c>)$'


class Survey:
    """What one XML file of a workbook holds. Rows and columns count from 0.

    `stale` says that the workbook asks to be recalculated. A result of 0 is then the placeholder
    of a program such as XlsxWriter, which cannot compute.
    """

    def __init__(self, code_styles: Collection[str] = (), stale: bool = False) -> None:
        self.height = self.width = self.declared_texts = 0
        self.text_sizes: list[int] = []
        self.text_uses = Counter[int]()
        self.formulas: dict[tuple[int, int], str] = {}
        """The formulas that have no result."""
        self.styles: dict[tuple[int, int], str] = {}
        """The cells that have one of the `code_styles`."""
        self.merged: list[str] = []
        self.hidden_rows: list[int] = []
        self.hidden_columns: set[int] = set()
        self._code_styles, self._stale = code_styles, stale
        self._row = self._column = self._last_hidden = self._text_start = -1
        self._place, self._cell = (0, 0), dict[str, str]()
        self._children: dict[str, list[str]] = {}
        self._characters: list[str] | None = None
        self._measures_in_bulk = False
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.buffer_text = True

    def without_plain_cells(self, xml: bytes) -> bytes:
        """Measure the plain cells in bulk, and give the rest of a worksheet for the parser.

        Parsing each of them in Python would make reading a sheet three times as slow. The first
        and the last cell may be cut off, so those always go to the parser.
        """
        self._measures_in_bulk = True
        opening = '<x:c r="' if b"<x:c " in xml[:4096] else '<c r="'
        cells = pl.Series([xml.decode("latin-1")]).str.split(opening).explode()
        plain = cells.str.contains(_PLAIN_CELL).scatter([0, len(cells) - 1], False)
        if self._code_styles:
            plain &= ~cells.str.contains_any([f' s="{style}"' for style in self._code_styles])
        # A row counts only if it holds a value, so a plain cell must follow its tag.
        starts_row = ~cells.str.ends_with("c>")
        plain &= ~starts_row | plain.shift(-1).fill_null(False)
        new_rows = cells.filter(plain & starts_row).str.extract('<row r="([0-9]+)').cast(pl.Int32)
        self.height = int(new_rows.to_numpy().max(initial=self.height))
        if len(shared := cells.filter(plain & cells.str.contains('t="s"', literal=True))):
            indices = shared.str.extract(_VALUE).str.strip_chars().cast(pl.UInt64, strict=False)
            self.text_uses.update(indices.fill_null(0).to_list())
        addresses = cells.filter(plain).str.split_exact('"', 0).struct[0]
        rows = addresses.str.strip_chars_start(ascii_uppercase).cast(pl.Int32).to_numpy()
        columns = addresses.str.head(3).unique().str.strip_chars_end(digits).unique()
        self.height = int(rows.max(initial=self.height))
        self.width = max([self.width, *map(column_number, columns)])
        rest = cells.filter(~plain)
        empty = rest.str.contains(_EMPTY_CELL).scatter([0, len(rest) - 1], False)
        return opening.join(rest.filter(~empty).to_list()).encode("latin-1")

    @property
    def cells(self) -> int:
        return self.height * self.width

    def entries(self) -> int:
        """How many findings are kept, each of which takes memory."""
        kept = self.text_sizes, self.text_uses, self.formulas, self.styles, self.merged
        return sum(map(len, kept)) + len(self.hidden_rows)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        match tag := name.rpartition(":")[2]:
            case "c":
                address = attributes.get("r", "")
                letters = address.rstrip(digits).upper()
                self._column = column_number(letters[:10]) - 1 if letters else self._column + 1
                self._place = int(address[len(letters) :] or self._row + 1) - 1, self._column
                self._row = max(self._row, self._place[0])
                self._cell, self._children = attributes, {}
            case "v" | "f" | "is":  # A cell without these has only a format, and calamine skips it.
                self._characters = self._children[tag] = []
                row, column = self._place
                if row >= self.height or column >= self.width:
                    self.height, self.width = max(self.height, row + 1), max(self.width, column + 1)
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
                if attributes.get("hidden") in _TRUE:
                    self.hidden_rows.append(self._row)
            case "col" if attributes.get("hidden") in _TRUE:
                first = max(int(attributes["min"]) - 1, self._last_hidden, 0)
                self._last_hidden = max(first, min(int(attributes["max"]), _LAST_COLUMN))
                self.hidden_columns.update(range(first, self._last_hidden))
            case "mergeCell":
                self.merged.append(attributes.get("ref", ""))
            case "sst":
                self.declared_texts += max(int(attributes.get("uniqueCount") or 0), 0)
            case "si":
                if self._measures_in_bulk:  # The texts would then seem shorter than they are.
                    raise ValueError("shared texts in a worksheet")
                self._text_start = self.parser.CurrentByteIndex

    def _text(self, text: str) -> None:
        if self._characters is not None:
            self._characters.append(text)

    def _end(self, name: str) -> None:
        self._characters = None
        if (tag := name.rpartition(":")[2]) == "si":
            self.text_sizes.append(self.parser.CurrentByteIndex - self._text_start)
        elif tag == "c" and self._children:
            kind, value = self._cell.get("t"), "".join(self._children.get("v", ()))
            if kind == "s":
                self.text_uses[int(value) if value.strip().isdecimal() else 0] += 1
            if self._cell.get("s") in self._code_styles:
                self.styles[self._place] = self._cell["s"]
            no_result = ("", "0") if self._stale else () if kind in ("str", "inlineStr") else ("",)
            if "f" in self._children and value in no_result:
                self.formulas[self._place] = "=" + "".join(self._children["f"])[:100]


def surveyed_copy(
    archive: zipfile.ZipFile,
    members: Iterable[str],
    sheets: dict[str, Survey],
    limits: ReadLimits,
) -> io.BytesIO:
    """Fill in the surveys of the `sheets`, by path, and refuse a workbook over the limits.

    The result is a ZIP file of just these `members`, unpacked. So calamine can read nothing that
    was not measured, and need not unpack it a second time.
    """
    surveys = {path: sheets.get(path) or Survey() for path in members}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for path, survey in surveys.items():
            with copy.open(path, "w") as stored:
                for number, chunk in enumerate(_chunks(archive, path)):
                    entries = survey.entries()
                    xml = survey.without_plain_cells(chunk) if path in sheets else chunk
                    survey.parser.Parse(xml if number else xml.lstrip())
                    limits.claim_cells(survey.cells, "The workbook, up to its farthest cell,", 0)
                    # Calamine makes a copy of our copy.
                    limits.reserve(_BYTES_PER_CELL * (survey.entries() - entries) + 2 * len(chunk))
                    stored.write(chunk)
            limits.claim_cells(survey.declared_texts, "The workbook", bytes_each=24)
    text = _size_of_texts(surveys.values())
    limits.check_unpacked(text, "The workbook's text")
    limits.reserve(max(survey.cells for survey in surveys.values()) * _BYTES_PER_CELL + 3 * text)
    file.seek(0)
    return file


def _size_of_texts(surveys: Collection[Survey]) -> int:
    """The bytes that the shared texts take, once each cell has its own copy."""
    return sum(
        uses * table.text_sizes[index]
        for table in surveys
        if table.text_sizes
        for survey in surveys
        for index, uses in survey.text_uses.items()
        if index < len(table.text_sizes)
    )


def _chunks(archive: zipfile.ZipFile, path: str) -> Iterator[bytes]:
    """A member's content. Each chunk is unpacked while the caller surveys the one before."""
    with archive.open(path) as file, ThreadPoolExecutor(1) as pool:
        chunk = file.read(_CHUNK)
        while len(chunk) == _CHUNK:
            coming = pool.submit(file.read, _CHUNK)
            yield chunk
            chunk = coming.result()
        yield chunk
