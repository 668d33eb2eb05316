"""A rectangle of cells, each known as a number, a gap or text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plserve_models.numerics.arrays import Booleans, Floats, Integers

Kinds: TypeAlias = NDArray[np.uint8]
# In order, so that `kinds <= COMMA` means a number and `kinds < EMPTY` a filled cell.
POINT = 0
"""A number that is whole or has a decimal point."""
EXACT = 1
"""A number that a workbook stored as one."""
COMMA = 2
"""A number with a decimal comma."""
TEXT = 3
MISSING = 4
EMPTY = 5

# A cell that is empty, means missing, or starts like a number. `Na` is sodium, and so a word.
_NO_WORD = '^\\s*(?:(?:NA|na|(?i:#?n/a|[-+]?nan)|="")?\\s*$|(?:=")?[-+\u2212]?[.,]?[0-9])'
_IS_NO_WORD = pl.first().str.contains(_NO_WORD)
_STRIPPED = pl.first().str.strip_chars()
_IS_FORMULA = _STRIPPED.str.starts_with("=").alias("is_formula")
DIGIT_SPACERS = " '\u2019\u00a0\u2009\u202f"
_SPACING = f"[{DIGIT_SPACERS}]"
# The digits of a number with thousands separators, the separator, and the kind that results.
_GROUPED = (
    (r"[0-9]{1,3}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?", ",", POINT),
    (r"[0-9]{1,3}(\.[0-9]{3})+(,[0-9]*)?", r"\.", COMMA),
    (rf"[0-9]{{1,3}}({_SPACING}[0-9]{{3}})+(\.[0-9]*)?", _SPACING, POINT),
    (rf"[0-9]{{1,3}}({_SPACING}[0-9]{{3}})+,[0-9]*", _SPACING, COMMA),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """The cells of a file or a worksheet, from its first row and column."""

    kinds: Kinds
    grid: Callable[[Integers, Integers], Floats]
    """A new matrix of the given rows and columns, with NaN where a cell holds no number."""
    lookup: Callable[[Integers, Integers], pl.Series]
    """The `bare` text of the cells at the paired rows and columns."""
    widths: Integers
    """How many cells each row of the file has, empty ones included."""
    decimal: str = "."
    """The decimal mark that is customary with the file's separator."""
    name: str | None = None
    sheets: Sequence[str] = ()
    flipped: bool = False
    """Whether rows and columns are swapped. `grid`, `lookup` and `widths` still follow the file."""
    is_frame: bool = False
    """A data frame: the first row holds the names, and every other row is a sample."""
    uncomputed: Booleans | None = None
    """Marks formulas without a result. Their kind is `EXACT`, and their value NaN."""
    hidden_rows: Sequence[int] = ()
    hidden_columns: Sequence[int] = ()

    def text(self, rows: Integers | int, columns: Integers | int) -> pl.Series:
        """The cells' text, as a spreadsheet shows it."""
        rows, columns = np.broadcast_arrays(np.atleast_1d(rows), columns)
        return self.lookup(columns, rows) if self.flipped else self.lookup(rows, columns)

    def values(self, rows: Integers, columns: Integers) -> Floats:
        """The cells' numbers, as a matrix that the caller may keep and change."""
        return self.grid(columns, rows).T if self.flipped else self.grid(rows, columns)

    def transposed(self) -> Self:
        return replace(
            self,
            kinds=self.kinds.T,
            flipped=not self.flipped,
            uncomputed=None if self.uncomputed is None else self.uncomputed.T,
            hidden_rows=self.hidden_columns,
            hidden_columns=self.hidden_rows,
        )

    def address(self, row: int, column: int) -> str:
        """A cell's place as a spreadsheet shows it, such as C7."""
        row, column = (column, row) if self.flipped else (row, column)
        return f"{column_letters(column + 1)}{row + 1}"


def column_letters(number: int) -> str:
    """A for 1, AA for 27."""
    rest, letter = divmod(number - 1, 26)
    return (column_letters(rest) if rest else "") + chr(ord("A") + letter)


@lru_cache(maxsize=2**14)
def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _as_slice(places: Integers) -> Integers | slice:
    """Turn consecutive places into a slice, so that indexing copies nothing."""
    unbroken = len(places) and (np.diff(places) == 1).all()
    return slice(int(places[0]), int(places[-1]) + 1) if unbroken else places


def take(matrix: NDArray[Any], rows: Integers, columns: Integers) -> NDArray[Any]:
    """The given rows and columns; a view where both are unbroken runs."""
    return matrix[_as_slice(rows)][:, _as_slice(columns)]


def grid_of(values: Floats) -> Callable[[Integers, Integers], Floats]:
    return lambda rows, columns: take(values, rows, columns).copy()


def classify(cells: pl.Series, commas: bool = False) -> tuple[Floats, Kinds, pl.Series]:
    """Each cell's value, kind and `bare` text. `numbers.py` decides later what 1,234 means.

    `commas` says that decimal commas are likely, which changes the speed and not the result.
    """
    values, kinds = _plain_numbers(cells, commas)
    odd = np.flatnonzero(unread := ~np.isfinite(values))
    values[odd], kinds[odd] = np.nan, TEXT
    written = cells.filter(unread) if len(odd) < len(cells) else cells
    if not (text := bare(written)).equals(written):
        cells = cells.clone().scatter(odd, text)
    no_word = written.to_frame().select_seq(_IS_NO_WORD).to_series()
    if no_word.any():
        text, odd = text.filter(no_word), odd[no_word.to_numpy()]
        numeric = text.str.contains("[0-9]").to_numpy()
        kinds[odd] = np.where(text == "", EMPTY, MISSING)
        if numeric.any():
            values[odd[numeric]], kinds[odd[numeric]] = _local_numbers(text.filter(numeric))
    return values, kinds, cells


def with_missing(sheet: Sheet, spellings: Sequence[str]) -> Sheet:
    """Make gaps of the cells that hold one of the user's own spellings, such as <LOD or -999."""
    wanted = pl.Series(spellings, dtype=pl.String).str.strip_chars().str.to_lowercase()
    values = sheet.values(*map(np.arange, sheet.kinds.shape))
    gaps = np.isin(values, classify(wanted)[0])
    rows, columns = np.nonzero(sheet.kinds == TEXT)
    gaps[rows, columns] = sheet.text(rows, columns).str.to_lowercase().is_in(wanted.to_list())
    values[gaps] = np.nan
    return replace(sheet, grid=grid_of(values), kinds=np.where(gaps, MISSING, sheet.kinds))


def bare(cells: pl.Series) -> pl.Series:
    """Strip spaces, and unwrap ="007", which exports write so that Excel keeps the zeros."""
    cells, is_formula = cells.to_frame().select_seq(_STRIPPED, _IS_FORMULA)
    return cells.str.replace('^="([^"]*)"$', "$1") if is_formula.any() else cells


def _floats(text: pl.Series, decimal_comma: bool = False) -> Floats:
    text = text.str.replace(",", ".", literal=True) if decimal_comma else text
    return text.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _plain_numbers(text: pl.Series, commas: bool) -> tuple[Floats, Kinds]:
    kinds = np.full(len(text), POINT, dtype=np.uint8)
    if commas:
        kinds[text.str.contains(",", literal=True).fill_null(False).to_numpy()] = COMMA
    return _floats(text, commas), kinds


def _local_numbers(text: pl.Series) -> tuple[Floats, Kinds]:
    """Read decimal commas, thousands separators and the typographic minus."""
    values, kinds = _plain_numbers(text, commas=True)
    rest = np.flatnonzero(np.isnan(values))
    if rest.size:
        text = text.gather(rest).str.replace_all("\u2212", "-", literal=True)
        values[rest] = _floats(text, decimal_comma=True)
        for digits, separator, kind in _GROUPED:
            grouped = text.str.contains(f"^[-+]?{digits}$").to_numpy() & np.isnan(values[rest])
            plain = text.filter(grouped).str.replace_all(separator, "")
            values[rest[grouped]], kinds[rest[grouped]] = _floats(plain, decimal_comma=True), kind
    unread = ~np.isfinite(values)
    values[unread], kinds[unread] = np.nan, TEXT
    return values, kinds
