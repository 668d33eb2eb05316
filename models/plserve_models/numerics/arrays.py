"""Array types, and the `Axes` annotation that states an array field's shape.

Axis names: n samples, p features after preprocessing, m responses, A components, K classes.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic_core import core_schema

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Booleans: TypeAlias = NDArray[np.bool_]

_Item = TypeVar("_Item")

LARGEST_VALUE = 1e50
"""PLS forms fourth powers of the data, which must not overflow."""


@dataclass(frozen=True)
class Axes:
    """The shape of an array field, as in `Annotated[Floats, Axes("p A")]`.

    Reading a stored model checks that arrays agree on the length of each named axis, and the
    OpenAPI schema takes its nesting from here.
    """

    names: str
    gaps: bool = False
    """Entries may be NaN, which JSON writes as null."""
    whole: bool = False
    optional: bool = False

    def read(self, value: object, info: core_schema.ValidationInfo) -> NDArray[Any] | None:
        """Turn nested lists or an array into an array, checked against the lengths seen so far."""
        if value is None and self.optional:
            return None
        try:
            array = np.asarray(value, dtype=np.float64, order="C")
        except (TypeError, OverflowError) as error:
            raise ValueError("must hold only numbers") from error
        names = self.names.split()
        if array.ndim != len(names):
            raise ValueError(f"must have the shape {' x '.join(names)}")
        lengths = info.context if info.context is not None else {}
        for name, length in zip(names, array.shape, strict=True):
            if name != "_" and lengths.setdefault(name, length) != length:
                raise ValueError(f"has {name} = {length}, but the model has {lengths[name]}")
        if np.isinf(array).any() if self.gaps else not np.isfinite(array).all():
            raise ValueError("must hold only finite numbers")
        if not self.whole:
            return array
        if ((array != np.rint(array)) | (np.abs(array) > 2**53)).any():
            raise ValueError("must hold only whole numbers")
        return array.astype(np.intp)

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        def of(kind: str, nullable: bool) -> dict[str, Any]:
            return {"type": [kind, "null"] if nullable else kind}

        schema = of("integer" if self.whole else "number", self.gaps)
        for _axis in self.names.split()[1:]:
            schema = of("array", self.gaps) | {"items": schema}
        return of("array", self.optional) | {"items": schema}


def divide(numerator: Floats | float, denominator: Floats | float) -> Floats:
    """Divide, with 0 wherever the denominator is not positive."""
    return np.asarray(numerator / np.where(np.greater(denominator, 0), denominator, np.inf))


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into nearly equal slices of at most `size` entries."""
    count = -(-length // max(size, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def evenly(length: int, count: int) -> Integers:
    """`count` positions spread over `range(length)`, both ends included."""
    return np.arange(count) * (length - 1) // max(count - 1, 1)


def codes_of(values: Sequence[Hashable]) -> Integers:
    """Number the distinct values from 0, in the order that they first appear."""
    index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(index.__getitem__, values), np.intp, len(values))


def largest_entry_signs(vectors: Floats) -> Floats:
    """For each column, the sign that makes its largest entry by magnitude positive."""
    magnitudes = np.abs(vectors)
    # The first of nearly equal entries wins, so that rounding cannot flip a component.
    largest = (magnitudes >= (1 - 1e-9) * magnitudes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[largest, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)


def distinct_counts(sets: Integers, members: Integers) -> Integers:
    """For each code in `sets`, how many distinct codes of `members` its rows have."""
    width = members.max() + 1
    pairs = np.sort(sets * width + members)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // width)


def picked(items: Sequence[_Item], which: Booleans | Integers) -> list[_Item]:
    """Index a list as one would an array, by a mask or by positions."""
    if which.dtype == np.bool_:
        if which.all():
            return list(items)
        which = np.flatnonzero(which)
    return [items[place] for place in which.tolist()]
