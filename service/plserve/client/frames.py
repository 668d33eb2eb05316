"""Split a pandas or Polars data frame into the data fields of a request.

The roles of its columns are decided by the resolver that reads files, so that the two agree.
"""

import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plserve.client.values import NUMERIC_KINDS, entries, is_number, is_pandas, matrix
from plserve.readers.payload import Expected
from plserve.readers.tables.columns import CENSORED, lines
from plserve.readers.tables.measurements import is_export, starts_with_axis
from plserve.readers.tables.roles import assign_roles, find_id
from plserve.readers.tables.selection import find_columns
from plserve.schemas.requests import TableFields
from plserve_models.errors import UnusableInput, quoted
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.results import Notice

_ANNOTATIONS = {
    "target": "y",
    "group_column": "groups",
    "batch_column": "batches",
    "weight_column": "sample_weight",
}
COLUMN_FIELDS = (*_ANNOTATIONS, "id_column", "features", "ignore")
_NUMERAL = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*")
# The client does not know the model's features, so it sends every column that could be one.
_ANY_MODEL = Expected(feature_names=None)


class Frame:
    """Either kind of data frame as a `Tabular`. Columns go by position, since names may repeat."""

    def __init__(self, frame: Any, learning: bool = False) -> None:
        self._frame, self._learning = frame, learning
        self._pandas = is_pandas(frame)
        columns = frame.columns.tolist() if self._pandas else frame.columns
        self.names = [str(name).strip() for name in columns]
        self.n_samples = len(frame)

    @property
    def named(self) -> bool:
        """Whether the columns have names. Without a header, pandas numbers them from 0."""
        columns = self._frame.columns
        return not hasattr(columns, "step") or (columns.start, columns.step) != (0, 1)

    @property
    def index(self) -> Any:
        index = self._frame.index if self._pandas else None
        if index is not None and index.nlevels > 1:
            return index.map(lambda levels: "/".join(map(str, levels)))
        return index

    @property
    def index_holds_ids(self) -> bool:
        index = self.index
        return index is not None and bool(index.name or index.dtype.kind not in "iu")

    @cached_property
    def name_lines(self) -> str:
        return lines(self.names)

    @cached_property
    def is_text(self) -> Booleans:
        """Which columns are text: as in a file, those with more words than numbers."""
        worded = np.zeros(len(self.names), dtype=bool)
        for at in self._untyped:
            cells = [cell for cell in self.cells(at) if cell not in (None, "")]
            words = [cell for cell in cells if not self._is_numeral(cell)]
            censored = 0 < len(words) < len(cells) and re.search(CENSORED, str(words[0]))
            worded[at] = 2 * len(words) > len(cells) and not censored
        return worded

    @cached_property
    def is_empty(self) -> Booleans:
        empty = np.zeros(len(self.names), dtype=bool)
        if self._learning:
            columns = np.flatnonzero(~self.is_text)
            columns = columns[np.isnan(self.head(1, columns)).all(axis=0)]
            empty[columns] = np.isnan(self.head(self.n_samples, columns)).all(axis=0)
        return empty

    def column(self, place: int) -> Any:
        return self._frame.iloc[:, place] if self._pandas else self._frame.to_series(place)

    def cells(self, place: int) -> list[Any]:
        cells = entries(self.column(place), "X")
        return list(cells.tolist() if isinstance(cells, np.ndarray) else cells)

    def columns(self, places: Sequence[int]) -> Any:
        return self._frame.iloc[:, places] if self._pandas else self._frame[:, places]

    def text(self, column: int) -> list[str]:
        return list(map(str, self.cells(column)))

    def values(self, column: int) -> Floats:
        return self.head(self.n_samples, np.array([column]))[:, 0]

    def head(self, count: int, columns: Integers) -> Floats:
        typed = ~np.isin(columns, self._untyped)
        if columns.size and typed.all():
            return self._typed_numbers(count, columns)
        values = np.empty((min(count, self.n_samples), len(columns)))
        if typed.any():
            values[:, typed] = self._typed_numbers(count, columns[typed])
        for at in np.flatnonzero(~typed).tolist():
            cells = self.cells(int(columns[at]))[:count]
            values[:, at] = [cell if _is_value(cell) else None for cell in cells]
        return values

    def is_whole(self, column: int) -> bool:
        """Whether a column holds whole numbers. Floats of new samples never count as such."""
        if not self._learning and float in map(type, self.cells(column)):
            return False
        values = self.values(column)
        return not (values > np.floor(values)).any()

    def is_padded(self, column: int) -> bool:
        cells = self.text(column) if column in self._untyped else []
        return any(re.fullmatch("0[0-9]+", cell) for cell in cells) and self.is_whole(column)

    def numbers(self, places: Sequence[int]) -> Floats:
        """The columns as a matrix. A word among their numbers is refused."""
        for row, place, word in self._words(places):
            raise UnusableInput(
                f"Row {row + 1} of the data frame holds {quoted(word, 40)} in "
                f"{quoted(self.names[places[place]])}, which is not a number. Correct it, make it "
                "NaN, or name the column in `ignore` or `id_column`.",
                code="text_in_numbers",
                field="X",
            )
        return matrix(self.head(self.n_samples, np.array(places, dtype=np.intp)))

    def numbers_and_words(self, places: Sequence[int]) -> NDArray[Any]:
        """The columns with their stray words kept, so that the service rejects only those rows."""
        cells = matrix(self.head(self.n_samples, np.array(places, dtype=np.intp)))
        if not (words := list(self._words(places))):
            return cells
        mixed = np.where(np.isinf(cells), "inf", cells.astype(object))
        for row, place, word in words:
            mixed[row, place] = word
        return mixed

    def _words(self, places: Sequence[int]) -> Iterator[tuple[int, int, str]]:
        """The row, the index in `places` and the text of each cell that holds no number."""
        for place in np.flatnonzero(np.isin(places, self._untyped)).tolist():
            for row, cell in enumerate(self.cells(places[place])):
                if cell != "" and not _is_value(cell):
                    yield row, place, str(cell)

    @cached_property
    def _untyped(self) -> list[int]:
        """The columns whose type does not say that they hold numbers."""
        dtypes = list(self._frame.dtypes)
        others = {dtype for dtype in set(dtypes) if not self._is_numeric(dtype)}
        return [at for at, dtype in enumerate(dtypes) if dtype in others] if others else []

    def _is_numeric(self, dtype: Any) -> bool:
        kinds = NUMERIC_KINDS.replace("b", "")
        return dtype.kind in kinds if self._pandas else bool(dtype.is_numeric())

    def _is_numeral(self, cell: object) -> bool:
        """Whether a cell counts as a number. Booleans do in new samples, but not in training."""
        if isinstance(cell, bool):
            return not self._learning
        return _is_value(str(cell).replace(",", ".") if isinstance(cell, str) else cell)

    def _typed_numbers(self, count: int, columns: Integers) -> Floats:
        part = self._frame.head(count)
        if not np.array_equal(columns, np.arange(len(self.names))):
            part = part.iloc[:, columns] if self._pandas else part[:, columns.tolist()]
        if self._pandas:
            return np.asarray(part.to_numpy(dtype=np.float64, na_value=np.nan))
        return matrix(part.to_numpy())


def split(
    data_frame: Any, roles: Mapping[str, Any], taken: Collection[str], *, learning: bool
) -> tuple[dict[str, Any], list[Notice]]:
    """The data fields in a frame, and the warnings about the columns that training leaves out.

    `roles` names columns as it would in a table. Columns named in `taken` were passed beside the
    frame, as `y` often is, and are no features.
    """
    frame = Frame(data_frame, learning)
    if not (frame.names and frame.n_samples):
        raise UnusableInput("The data frame is empty.", field="X")
    if not roles and not taken and starts_with_axis(frame):
        return _from_columns(frame), []
    named = {role: list(map(str, np.array(roles[role], object, ndmin=1))) for role in roles}
    for role in ("id_column", "group_column", "batch_column", "weight_column"):
        if len(named.get(role, ())) > 1:
            raise UnusableInput(f"`{role}` must name one column.", field=role)
    places = {role: find_columns(named.get(role, []), frame.names, role) for role in _ANNOTATIONS}
    used = {frame.names[at] for found in places.values() for at in found}
    used.update(name.strip() for name in taken)
    found = assign_roles(
        frame,
        TableFields.model_construct(
            id_column=next(iter(named.get("id_column", ())), None),
            features=named.get("features"),
            ignore=named.get("ignore"),
        ),
        None if learning else _ANY_MODEL,
        [at for at, name in enumerate(frame.names) if name in used] if used else [],
        id_places=[] if frame.index_holds_ids else None,
    )
    if not found.features.size:
        raise UnusableInput(
            "The data frame has no column of numbers for a feature. List its features in "
            "`features`.",
            field="X",
        )
    fields = {
        "X": (frame.numbers if learning else frame.numbers_and_words)(found.features.tolist()),
        "feature_names": found.feature_names,
        "sample_ids": frame.index if found.id is None else frame.column(found.id),
    }
    for role, field in _ANNOTATIONS.items():
        if columns := places[role]:
            fields[field] = frame.columns(columns) if field == "y" else frame.column(columns[0])
    return fields, found.warnings if learning else []


def holds_ids(data_frame: Any, id_column: object) -> bool:
    """Whether new samples have IDs of their own, in the index, in a column or as the header."""
    frame = Frame(data_frame)
    if id_column is not None or frame.index_holds_ids or not (frame.names and frame.n_samples):
        return True
    free = np.ones(len(frame.names), dtype=bool)
    return starts_with_axis(frame) or find_id(frame, None, free, _ANY_MODEL, None) is not None


def is_pipeline_export(data_frame: Any) -> bool:
    """Whether a frame has a row for each feature, as the name of a column or of its index shows."""
    frame = Frame(data_frame)
    if getattr(frame.index, "name", None):
        frame.names.insert(0, str(frame.index.name))
    return is_export(frame)


def as_csv(data_frame: Any) -> io.StringIO:
    """A frame as a file, so that the service reads it by the rules for tables."""
    frame = Frame(data_frame)
    if not is_pandas(data_frame):
        return io.StringIO(data_frame.write_csv())
    return io.StringIO(data_frame.to_csv(index=frame.index_holds_ids))


def _from_columns(frame: Frame) -> dict[str, Any]:
    """The data fields of a frame whose first column is an axis and whose others are spectra."""
    samples = (np.flatnonzero(~frame.is_text[1:]) + 1).tolist()
    return {
        "X": matrix(frame.numbers(samples).T),
        "feature_names": frame.text(0),
        "sample_ids": [frame.names[at] for at in samples],
    }


def _is_value(cell: object) -> bool:
    """Whether a cell is missing, a number, or text that spells one."""
    return bool(_NUMERAL.fullmatch(cell[:400])) if isinstance(cell, str) else is_number(cell)
