"""Read `y`: tell classes from quantities, and code either as the matrix that engines fit."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np

from plserve_models.data.names import caseless
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import LARGEST_VALUE, Booleans, Floats, Integers
from plserve_models.options import Label, TargetOptions, Task
from plserve_models.results import Notice

MOST_RESPONSES = 1000
_NUMBER = "a number"
# A word ends at anything but a letter, so "QC_01" and "QC2" count, and "Liverpool" does not.
_CONTROL_WORD = re.compile(
    r"(?<![^\W\d_])(qcs?|quality[ _-]?controls?|pool(s|ed)?|blanks?)(?![^\W\d_])", re.IGNORECASE
)


@dataclass(frozen=True)
class Observed:
    """`y` as it was sent: text or booleans as codes into `labels`, numbers as they are."""

    numbers: Floats
    """n x m, NaN where unknown."""
    labels: list[Label] | None
    whole: bool = False
    """Integers were sent, so whole numbers go back as integers."""
    set_aside: Mapping[int, Label] = field(default_factory=dict)
    """Excluded labels of another type than the rest, such as "QC" among numbers, by row."""

    @classmethod
    def read(cls, y: Any, exclude_labels: Sequence[Label] = ()) -> Self:
        if isinstance(y, np.ndarray) and y.dtype.kind in "iuf":
            return cls(_as_numbers(y), None, whole=y.dtype.kind in "iu")
        y = y.tolist() if isinstance(y, np.ndarray) else y
        if all(isinstance(row, list | tuple) and len(row) == 1 for row in y):
            y = [row[0] for row in y]
        types = set(map(type, y)) - {type(None)}
        kinds = set(map(_kind, types))
        if len(kinds) > 1:
            return cls._from_mixture(y, exclude_labels)
        if kinds - {_NUMBER}:
            return cls._from_labels(y)
        return cls(_as_numbers(y), None, whole=int in types)

    @classmethod
    def _from_labels(cls, y: Sequence[Any]) -> Self:
        index: dict[Label, int] = {}
        codes = np.full((len(y), 1), np.nan)
        for row, label in enumerate(y):
            if not _is_blank(label):
                plain = str(label) if isinstance(label, str) else bool(label)
                codes[row] = index.setdefault(plain, len(index))
        return cls(codes, list(index))

    @classmethod
    def _from_mixture(cls, y: Sequence[Any], exclude_labels: Sequence[Label]) -> Self:
        """Only blanks and excluded labels may differ in kind from the rest."""
        kinds = {row: _kind(type(label)) for row, label in enumerate(y) if not _is_blank(label)}
        excluded = set(map(_loose_key, exclude_labels))
        left = Counter(kind for row, kind in kinds.items() if _loose_key(y[row]) not in excluded)
        usual = max(left, key=left.__getitem__, default=_NUMBER)
        aside = {row: y[row] for row, kind in kinds.items() if kind != usual}
        for row, label in aside.items():
            if _loose_key(label) not in excluded:
                _refuse(
                    f"Row {row + 1} of `y` is {kinds[row]}, but others are not. Send one kind, "
                    "with null where the value is unknown, or list it in `exclude_labels`."
                )
        rest = [label if kinds.get(row) == usual else None for row, label in enumerate(y)]
        return replace(cls.read(rest), set_aside=aside)

    @property
    def known(self) -> Booleans:
        return np.asarray(~np.isnan(self.numbers).any(axis=1))

    def distinct(self, rows: Booleans) -> tuple[list[Label], Integers]:
        """The labels among some known rows of one column, and each of those rows' index in them."""
        values, codes = np.unique(self.numbers[rows, 0], return_inverse=True)
        if self.labels is not None:
            return [self.labels[int(value)] for value in values], codes
        return [int(v) if self.whole and v.is_integer() else v for v in values.tolist()], codes

    def matching(self, labels: Sequence[Label]) -> tuple[Booleans, list[Label]]:
        """The rows that carry one of the labels, however spelt, and the unused labels."""
        matches = np.zeros(len(self.numbers), dtype=np.bool_)
        if self.numbers.shape[1] > 1:
            return matches, list(labels)
        present, codes = self.distinct(self.known)
        exact = set(labels).intersection(present)
        loose = {_loose_key(label) for label in labels if label not in exact}
        wanted = [label in exact or _loose_key(label) in loose for label in present]
        matches[self.known] = np.array(wanted, dtype=np.bool_)[codes]
        asked = set(map(_loose_key, labels))
        matches[[row for row, label in self.set_aside.items() if _loose_key(label) in asked]] = True
        carried = {_loose_key(label) for label in (*present, *self.set_aside.values())}
        return matches, [label for label in labels if _loose_key(label) not in carried]


@dataclass(frozen=True)
class Targets:
    """The responses Y of a fit, with their classes if there are any."""

    Y: Floats
    """n x m: the quantities, or 0/1 indicators (one column for two classes)."""
    classes: list[Label] | None = None
    codes: Integers | None = None
    """n: each row's index in `classes`."""

    @classmethod
    def of_classes(cls, classes: list[Label], codes: Integers) -> Self:
        columns = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
        return cls((codes[:, None] == columns).astype(np.float64), classes, codes)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def positive_code(self, positive_class: Label | None) -> int:
        """The code of the positive class, which unless it is named is the second."""
        return 1 if positive_class is None else (self.classes or []).index(positive_class)

    def rows(self, rows: Integers | Booleans) -> Self:
        return type(self)(
            self.Y[rows], self.classes, None if self.codes is None else self.codes[rows]
        )


def interpret(
    observed: Observed, rows: Booleans, options: TargetOptions, *, classes_only: bool
) -> tuple[Targets, list[Notice]]:
    """Settle the task and the classes from the rows of the fit."""
    if classes_only and options.task == "regression":
        _refuse("This engine only classifies. For regression use the `pls` engine.", field="task")
    implied = classes_only or options.classes is not None or options.class_weight is not None
    task = options.task or ("classification" if implied else _guess_task(observed, rows))
    if task == "regression":
        for name in ("classes", "class_weight"):
            if getattr(options, name) is not None:
                _refuse(f"`{name}` does not apply to regression. Remove it.", field=name)
        return Targets(quantities(observed)[rows]), []

    present, codes = _labels(observed, rows)
    classes = _ordered_classes(present, options.classes)
    if len(classes) < 2:
        _refuse(f"`y` holds only one class, {listed(classes)}. Send at least two.", "one_class")
    notices = []
    guessed = not implied and options.task is None and observed.labels is None
    if guessed and classes not in ([0, 1], [-1, 1]):
        message = (
            f"The target holds only the numbers {listed(classes)}, which were taken as classes. "
            'If they are quantities, set `task` to "regression".'
        )
        notices.append(Notice("numbers_taken_as_classes", message))
    places = np.array([classes.index(label) for label in present])
    return Targets.of_classes(classes, places[codes]), notices


def control_labels(
    y: Any, classes: Sequence[Label] | None, exclude_labels: Sequence[Label]
) -> list[Label]:
    """The labels in `y` that name QC, pooled or blank samples, and that neither option lists."""
    if isinstance(y, np.ndarray):
        y = y.ravel().tolist() if y.dtype.kind in "OU" else []
    cells = (row[0] if isinstance(row, list | tuple) and len(row) == 1 else row for row in y)
    texts = dict.fromkeys(str(cell) for cell in cells if isinstance(cell, str))
    settled = set(map(_loose_key, [*(classes or ()), *exclude_labels]))
    return [
        text for text in texts if _CONTROL_WORD.search(text) and _loose_key(text) not in settled
    ]


def quantities(observed: Observed) -> Floats:
    if observed.labels is not None:
        _refuse(
            f"Regression needs numbers in `y`, but it holds {listed(observed.labels, 3)}. Send "
            "numbers, without quotes."
        )
    return observed.numbers


def class_codes(observed: Observed, rows: Booleans, classes: Sequence[Label]) -> Integers:
    """Code the labels of a test set by a model's classes."""
    present, codes = _labels(observed, rows)
    places = [place_among(label, classes) for label in present]
    if unknown := [label for label, place in zip(present, places, strict=True) if place is None]:
        _refuse(
            f"`y` holds {listed(unknown)}, but the model's classes are {listed(classes)}. Correct "
            "the label, or leave it empty (null in JSON) to skip those samples.",
            "unknown_label",
        )
    return np.array(places, dtype=np.intp)[codes]


def _kind(kind: type) -> str:
    if issubclass(kind, str):
        return "text"
    return "true or false" if issubclass(kind, bool | np.bool_) else _NUMBER


def _is_blank(label: Any) -> bool:
    return label is None or label != label or (isinstance(label, str) and not label.strip())


def _as_numbers(y: Any) -> Floats:
    try:
        numbers = np.array(y, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        _refuse("`y` must be n labels, n numbers, or n rows of equally many numbers.")
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    if numbers.ndim != 2 or not 1 <= numbers.shape[1] <= MOST_RESPONSES:
        _refuse(f"`y` must have from 1 to {MOST_RESPONSES} columns.")
    if (huge := np.flatnonzero((np.abs(numbers) > LARGEST_VALUE).any(axis=1))).size:
        _refuse(f"`y` is infinite or beyond {LARGEST_VALUE:g} in row {huge[0] + 1}.")
    return numbers


def _guess_task(observed: Observed, rows: Booleans) -> Task:
    if observed.labels is not None:
        return "classification"
    if observed.numbers.shape[1] > 1:
        return "regression"
    values = np.unique(observed.numbers[rows])
    if 3 <= len(values) <= 10 and len(values) < rows.sum() and (values == np.rint(values)).all():
        _refuse(
            f"`y` holds {len(values)} distinct whole numbers, which could be class codes or "
            'quantities. Set `task` to "classification" or "regression".',
            "ambiguous_task",
            field="task",
        )
    return "classification" if len(values) == 2 else "regression"


def _labels(observed: Observed, rows: Booleans) -> tuple[list[Label], Integers]:
    if observed.numbers.shape[1] > 1:
        _refuse("Classification needs one label per sample, but `y` has several columns.")
    present, codes = observed.distinct(rows)
    if len(present) > MOST_RESPONSES:
        _refuse(f"`y` holds {len(present):,} distinct labels; the most is {MOST_RESPONSES:,}.")
    if observed.whole and np.abs(observed.numbers[rows]).max(initial=0) >= 2**53:
        _refuse("`y` holds a label with too many digits for a number. Send labels as text.")
    return present, codes


def _ordered_classes(present: list[Label], wanted: list[Label] | None) -> list[Label]:
    if wanted is None:
        spellings = Counter(_loose_key(label) for label in present)
        if alike := sorted((c for c in present if spellings[_loose_key(c)] > 1), key=str):
            _refuse(
                f"The labels {listed(alike)} differ only in letter case or spaces, or in how an "
                "accent is stored. Make them agree, or list each in `classes` if they are "
                "distinct.",
                "ambiguous_labels",
            )
        return sorted(present, key=lambda label: label)
    places = [place_among(label, present) for label in wanted]
    for label, place in zip(wanted, places, strict=True):
        if place is None:
            _refuse(
                f"No sample in the fit has the class {quoted(label)} of `classes`. Remove it "
                "there, or send such samples.",
                field="classes",
            )
    if len(set(places)) < len(places):
        _refuse("`classes` lists a label twice. List each once.", field="classes")
    if absent := [label for place, label in enumerate(present) if place not in places]:
        _refuse(
            f"`y` holds {listed(absent)}, which `classes` lacks. Add it there or to "
            "`exclude_labels`.",
            field="classes",
        )
    return [present[place] for place in places if place is not None]


def place_among(label: Label, labels: Sequence[Label]) -> int | None:
    """The index of `label`. Tables lose a label's type and case, so a unique loose match counts."""
    if label in labels:
        return labels.index(label)
    places = [place for place, other in enumerate(labels) if _loose_key(other) == _loose_key(label)]
    return places[0] if len(places) == 1 else None


def _loose_key(label: Label) -> str:
    if isinstance(label, float) and math.isfinite(label) and label.is_integer():
        label = int(label)
    return caseless(str(label).strip())


def _refuse(detail: str, code: str = "invalid_target", field: str = "y") -> NoReturn:
    raise UnusableInput(detail, code=code, field=field)
