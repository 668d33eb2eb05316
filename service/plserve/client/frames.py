"""Split a pandas or Polars data frame into the data fields of a request."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from plserve.client.values import NUMERIC_KINDS, entries, is_number, is_pandas, matrix
from plserve.readers.id_names import (
    may_name_an_id,
    names_an_id,
    names_row_numbers,
    numbers_are_ids,
)
from plserve.readers.spans import span_ends
from plserve_models.arrays import Floats
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.names import positions

_SINGLE_COLUMNS = {
    "id_column": "sample_ids",
    "group_column": "groups",
    "weight_column": "sample_weight",
}
COLUMN_FIELDS = (*_SINGLE_COLUMNS, "target", "features", "ignore")
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


class Frame:
    """Either kind of data frame, with columns taken by position, since names may repeat."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._pandas = is_pandas(frame)
        self.names = list(map(str, frame.columns.tolist() if self._pandas else frame.columns))

    @property
    def has_names(self) -> bool:
        """Without a header, pandas numbers the columns from 0."""
        columns = self._frame.columns
        return not hasattr(columns, "step") or (columns.start, columns.step) != (0, 1)

    @property
    def index(self) -> Any:
        index = self._frame.index if self._pandas else None
        if index is not None and index.nlevels > 1:
            return index.map(lambda levels: "/".join(map(str, levels)))
        return index

    def column(self, place: int) -> Any:
        return self._frame.iloc[:, place] if self._pandas else self._frame.to_series(place)

    def cells(self, place: int) -> Any:
        return entries(self.column(place), "X")

    def columns(self, places: Sequence[int]) -> Any:
        if list(places) == list(range(len(self.names))):
            return self._frame
        return self._frame.iloc[:, places] if self._pandas else self._frame[:, places]

    def numbers(self, places: Sequence[int]) -> Floats:
        part = self.columns(places)
        if not self._pandas:
            return matrix(part.to_numpy())
        if all(dtype.kind in NUMERIC_KINDS for dtype in set(part.dtypes)):
            return matrix(part.to_numpy(dtype=np.float64, na_value=np.nan))
        return matrix(part.to_numpy(dtype=object, na_value=None))

    def non_features(self) -> set[int]:
        """The columns that hold text or IDs."""
        dtypes = list(self._frame.dtypes)
        others = {dtype for dtype in set(dtypes) if not self._is_numeric(dtype)}
        mixed = [at for at, dtype in enumerate(dtypes) if dtype in others] if others else []
        text = {at for at in mixed if not all(map(is_number, self.cells(at)))}
        named = _named_like_ids(tuple(self.names))
        return text | {at for at in named if at not in text and self._holds_ids(at)}

    def is_spoilt(self, place: int) -> bool:
        """Whether a column of text is a feature with a few stray words, such as `<LOD`."""
        if may_name_an_id(self.names[place]):
            return False
        numbers = [_is_numeral(cell) for cell in self.cells(place) if cell is not None]
        return len(numbers) / 2 < sum(numbers) < len(numbers)

    def find(self, names: Any, field: str) -> list[int]:
        wanted = [str(name) for name in (names if np.ndim(names) else [names])]
        places = positions(wanted, self.names)
        if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            raise UnusableInput(
                f"`{field}` names {listed(absent)}, which the data frame lacks.", field=field
            )
        return [place for place in places if place is not None]

    def _is_numeric(self, dtype: Any) -> bool:
        return dtype.kind in NUMERIC_KINDS if self._pandas else bool(dtype.is_numeric())

    def _holds_ids(self, place: int) -> bool:
        """Whether numbers are IDs: a doubtful name, such as `NO`, needs integers to go with it."""
        name = self.names[place]
        if not names_an_id(name) and np.asarray(self.cells(place)).dtype.kind == "f":
            return False
        first = place == 0 and names_an_id(name)
        return first or numbers_are_ids(name, self.numbers([place]).ravel())


@lru_cache(maxsize=4)
def _named_like_ids(names: tuple[str, ...]) -> list[int]:
    """Kept, because reading thousands of names takes longer than a prediction."""
    return [
        at
        for at, name in enumerate(names)
        if (names_an_id if at else may_name_an_id)(name) or names_row_numbers(name)
    ]


def split(
    data_frame: Any, roles: Mapping[str, Any], taken: Collection[str], *, learning: bool
) -> dict[str, Any]:
    """The data fields in a frame, where `roles` names columns as it would in a table.

    Columns named in `taken` were passed beside the frame, as `y` often is, and are no features.
    Text columns without a role are dropped on the way to a model, which knows the features that it
    needs. For `learning` they are refused.
    """
    frame = Frame(data_frame)
    chosen = {role: frame.find(names, role) for role, names in roles.items() if role != "features"}
    named = _named_features(frame, roles["features"]) if "features" in roles else []
    used_names = {frame.names[at] for places in chosen.values() for at in places}.union(taken)
    used = {at for at, name in enumerate(frame.names) if name in used_names}
    spare = frame.non_features().difference(used, named)
    if "id_column" not in chosen:
        chosen["id_column"] = _id_column(frame, spare)
    stray = [] if named else sorted(spare.difference(chosen["id_column"]))
    if names := [frame.names[at] for at in stray if learning or frame.is_spoilt(at)]:
        raise UnusableInput(
            f"The data frame has text or IDs in {listed(names)}. Name them in `target`, "
            "`id_column`, `group_column` or `ignore`, or list the numeric columns in `features`.",
            field="X",
        )
    left_out = used | spare
    features = [at for at in named or range(len(frame.names)) if at not in left_out]
    if not features:
        raise UnusableInput("The data frame has no column of numbers for a feature.", field="X")
    return {
        "X": frame.numbers(features),
        "feature_names": [frame.names[at] for at in features] if frame.has_names else None,
        "sample_ids": frame.index,
    } | _annotations(frame, chosen)


def _annotations(frame: Frame, chosen: Mapping[str, list[int]]) -> dict[str, Any]:
    fields = {}
    for role, field in _SINGLE_COLUMNS.items():
        if len(chosen.get(role, ())) > 1:
            raise UnusableInput(f"`{role}` must name one column.", field=role)
        if chosen.get(role):
            fields[field] = frame.column(chosen[role][0])
    if chosen.get("target"):
        fields["y"] = frame.columns(chosen["target"])
    return fields


def _id_column(frame: Frame, spare: set[int]) -> list[int]:
    """A column of IDs serves where the index only counts the rows."""
    index = frame.index
    if index is not None and (index.name or index.dtype.kind not in "iu"):
        return []
    if by_name := [at for at in sorted(spare) if names_an_id(frame.names[at])]:
        return by_name[:1]
    if 0 not in spare or frame.is_spoilt(0):
        return []
    # Values that repeat are a batch, a comment or a measurement.
    cells = frame.cells(0)
    return [0] if len(set(map(str, cells))) == len(cells) else []


def _is_numeral(cell: object) -> bool:
    return is_number(cell) or bool(_NUMBER.fullmatch(str(cell)))


def _named_features(frame: Frame, choice: Any) -> list[int]:
    if ends := span_ends(choice, frame.names):
        first, last = sorted(frame.find(ends, "features"))
        places = list(range(first, last + 1))
    else:
        places = frame.find(choice, "features")
    if not places:
        raise UnusableInput(f"`features` leaves no column: {quoted(choice)}.", field="features")
    return places
