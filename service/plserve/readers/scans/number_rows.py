"""Find the rows of numbers in a text spectrum, and read them as a table's cells would be read.

The reader of tables is imported late, since Polars is slow to load.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from plserve.readers.limits import ReadLimits
from plserve_models.numerics.arrays import Floats

MOST_COLUMNS = 8
"""Text with more columns is a table, and a model with no more features than this takes tables."""
_SEPARATORS = {";": r" *+; *+", ",": r"[ \t]*+,[ \t]*+", "\t": r"[ \t]++"}
# In a file with commas between its cells, a number with a comma needs its quotes.
_NEEDS_QUOTES = r'(?<=,)"[-+\d.]++,[-+\d.,eE]++"|"[-+\d.]++,[-+\d.,eE]++"(?=,)'
_CERTAIN_DECIMAL_MARK = re.compile(r"[.,](?!\d{3}(?!\d))")


@dataclass(frozen=True)
class RowForm:
    """How a file writes a row of numbers."""

    separator: str
    """A tab stands for any run of tabs and spaces."""
    number: str
    """The pattern of a cell."""
    width: int

    @property
    def between(self) -> str:
        return _SEPARATORS[self.separator]

    @property
    def row(self) -> str:
        number, between = self.number, self.between
        return rf"[ \t]*+{number}(?:{between}{number}){{{self.width - 1}}}(?:{between})*+[ \t]*+"


def plain_text(content: bytes) -> str:
    """The text without needless quotes, typeset minus signs, or marks on lines that look empty."""
    # Only the numbers must be right, so a header may be in any encoding.
    text = re.sub("\r\n?", "\n", content.decode(errors="replace")).replace("\N{MINUS SIGN}", "-")
    if '"' in text:
        text = re.sub(f'({_NEEDS_QUOTES})|"', r"\1", text)
    return re.sub(r"\n[ \t,;]++(?=\n)", "\n", text)


def row_form(content: bytes) -> RowForm | None:
    """The form of lines well below any header, if they are a few numbers."""
    for share in (0.5, 0.75, 0.9):
        at = int(share * len(content))
        lines = plain_text(content[at : at + 1000]).splitlines()
        line = next(filter(None, lines[1:-1]), "").strip(" \t;,")
        for separator in _SEPARATORS:
            number = _number(separator, spaced=separator in line)
            form = RowForm(separator, number, len(re.findall(number, line)))
            if 2 <= form.width <= MOST_COLUMNS and re.fullmatch(form.row, line):
                return form
    return None


def _number(separator: str, *, spaced: bool) -> str:
    """The pattern of a cell. `spaced` lets a space stand between thousands."""
    from plserve.readers.tables.sheet import DIGIT_SPACERS

    spacers = DIGIT_SPACERS if spaced else DIGIT_SPACERS.replace(" ", "")

    def digits(marks: str) -> str:
        whole = rf"\d++(?:[{marks}{spacers}]\d{{3}}(?!\d))*+"
        return rf"[-+]?(?:{whole}[{marks}]?\d*+|[{marks}]\d++)(?:[eE][-+]?\d++)?"

    cell = f'{digits(".")}|"{digits(".,")}"' if separator == "," else digits(".,")
    return f"(?a:{cell}|[Nn]a[Nn])"


def read_rows(
    rows: re.Match[str],
    form: RowForm,
    names: Sequence[str],
    decimal: str | None,
    limits: ReadLimits,
) -> Floats:
    """Rows x columns. `rows` is a run of lines in the `form`, with any empty ones among them."""
    lines = rows[0].split("\n")
    # Few files separate thousands, and the reader of tables takes several times as long.
    with suppress(ValueError):
        cells = np.array(_with_points(rows[0], form, decimal).split(), dtype=np.float64)
        return cells.reshape(len(lines) - lines.count(""), form.width)

    from plserve.readers.formats.text.delimited import read_delimited
    from plserve.readers.tables.numbers import read_numbers
    from plserve.readers.tables.table import Table

    separator = ";" if form.separator == ";" else "\t"
    above = [""] * rows.string.count("\n", 0, rows.start())  # so that a message gives the right row
    lines = above + [separator.join(re.findall(form.number, line)) for line in lines]
    columns = np.arange(form.width)
    table = Table(
        sheet=read_delimited("\n".join(lines).encode(), limits, separator),
        rows=np.flatnonzero(list(map(len, lines))),
        columns=columns,
        names=list(names),
    )
    return read_numbers(table, columns, decimal)


def _with_points(rows: str, form: RowForm, decimal: str | None) -> str:
    """The cells between spaces, with decimal points. Any other mark becomes no number."""
    rows = rows.replace(form.separator, " ")
    certain = _CERTAIN_DECIMAL_MARK.search(rows)
    customary = "," if form.separator == ";" else "."
    mark = decimal or (certain[0] if certain else customary)
    return rows if mark == "." else rows.replace(".", "?").replace(",", ".")
