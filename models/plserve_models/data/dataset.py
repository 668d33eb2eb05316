"""The one form that data take, whichever way they came in."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.variables import Descriptions
from plserve_models.errors import UnusableInput, listed
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.options import Label
from plserve_models.results import Notice


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """A matrix and what is known of its rows and columns. Lengths are checked here, once."""

    X: Floats
    """n x p in float64, with NaN where a value is missing. Never written to."""
    y: Sequence[Label | None] | Sequence[Sequence[float | None]] | NDArray[Any] | None = None
    """n labels or numbers, or n x m numbers; None or NaN where unknown."""
    feature_names: list[str] | None = None
    declared_axis: DeclaredAxis | None = None
    """Given where an instrument file says that `feature_names` are positions in a spectrum."""
    sample_ids: list[str] | None = None
    made_up_ids: Sequence[str] = ()
    """Those of `sample_ids` that only number a row, and are not the caller's own."""
    target_names: list[str] | None = None
    groups: Sequence[Label] | None = None
    batches: Sequence[Label | None] | None = None
    variables: Descriptions | None = None
    sample_weight: Floats | None = None
    exclude_samples: Sequence[str] = ()
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """For a row (from 0) with a cell that was no number, a sentence on it. X has NaN there."""
    warnings: Sequence[Notice] = ()
    """What the reader noticed; results pass these on."""
    mismatch_advice: str = ""
    """What the reader suggests if the features are not a model's, such as another sheet."""

    def __post_init__(self) -> None:
        X = np.asarray(self.X, dtype=np.float64, order="C")
        object.__setattr__(self, "X", X if X.flags.aligned else X.copy())
        if self.X.ndim != 2 or not self.X.size:
            raise UnusableInput(
                "`X` must be a list of rows, with at least one row and one column.", field="X"
            )
        n, p = self.X.shape
        self._check_length("feature_names", p, "columns")
        for name in ("y", "sample_ids", "groups", "batches", "sample_weight"):
            self._check_length(name, n, "rows")
        if self.sample_weight is not None:
            weights = np.asarray(self.sample_weight, dtype=np.float64)
            object.__setattr__(self, "sample_weight", weights)
            if (bad := np.flatnonzero(~((weights >= 0) & (weights <= 1e100)))).size:
                raise UnusableInput(
                    f"`sample_weight` must hold numbers from 0 to 1e100, but row {bad[0] + 1} "
                    "does not. Correct it.",
                    field="sample_weight",
                )

    def _check_length(self, field: str, length: int, unit: str) -> None:
        values = getattr(self, field)
        if values is not None and len(values) != length:
            raise UnusableInput(
                f"`{field}` has {len(values)} entries, but `X` has {length} {unit}. Send one "
                "entry for each.",
                code="length_mismatch",
                field=field,
            )

    def ids(self) -> list[str]:
        """The sample IDs; row numbers from "1" where none were given."""
        return self.sample_ids or numbered(len(self.X))

    @property
    def units(self) -> Sequence[Label] | None:
        """What ties rows into one independent sample: their group, or else their ID."""
        return self.sample_ids if self.groups is None else self.groups

    def names(self) -> Sequence[str]:
        """The feature names; column numbers from "1" where none were given."""
        return self.feature_names or Numbered(self.X.shape[1])

    def excluded(self) -> Booleans:
        """n: the rows that `exclude_samples` names."""
        if not (named := set(self.exclude_samples)):
            return np.zeros(len(self.X), dtype=np.bool_)
        if unknown := sorted(named.difference(self.ids())):
            raise UnusableInput(
                f"`exclude_samples` names {listed(unknown)}, which no sample has as its ID. "
                'Without `sample_ids`, the IDs are row numbers from "1".',
                field="exclude_samples",
            )
        return np.array([sample in named for sample in self.ids()])

    def sha256(self) -> str:
        """A digest of the numbers and their annotations, the same from JSON as from a table."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        digest.update(self.X.data)
        for values in (
            self.y,
            self.feature_names,
            self.sample_ids,
            self.groups,
            self.sample_weight,
        ):
            array = np.asarray(values)
            if array.dtype.kind in "iuf":
                digest.update(array.astype(np.float64).tobytes())
            else:
                digest.update(ascii(array.tolist()).encode())
        return digest.hexdigest()


def numbered(count: int) -> list[str]:
    return list(map(str, range(1, count + 1)))


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """The names of rows or columns that have none, each made only when it is asked for."""

    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[str]:
        return map(str, range(1, self.length + 1))

    def __getitem__(self, place: Any) -> Any:
        numbers = range(1, self.length + 1)[place]
        return list(map(str, numbers)) if isinstance(numbers, range) else str(numbers)
