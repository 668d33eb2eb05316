"""What every preprocessing step declares and does.

In a matrix, NaN marks a missing value, which every step but `impute` passes on. Infinity marks a
value that a step cannot take.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Axes, Floats, Integers
from plserve_models.options import AnyStep, Lenient
from plserve_models.preprocessing.variants import Variants

Scope: TypeAlias = Literal["one_row", "several_rows"]


@dataclass(frozen=True)
class Level:
    """The scale that the values are on after the steps so far. A later step may depend on it."""

    kind: Literal["amounts", "shares", "logs", "contrasts"] = "amounts"
    """In amounts and shares 0 means no substance, but not in contrasts such as those of SNV."""
    base: float = 10.0
    offset: float = 0.0
    """The base and offset of the logarithm, for logs."""

    @property
    def proportional(self) -> bool:
        return self.kind in ("amounts", "shares")


@dataclass(frozen=True, kw_only=True)
class TrainingRows:
    """What a step may learn from. A `one_row` step is given no rows, so it cannot leak."""

    X: Floats
    """n x p. Rows with a weight of 0 are held out, and must have no effect."""
    weights: Floats
    axis: Axis
    level: Level
    complete: bool
    """X is known to have no NaN."""

    @property
    def has_covariates(self) -> bool:
        """Whether some features are no part of the spectrum."""
        return len(self.axis.spectrum) < len(self.axis)


@dataclass(frozen=True)
class Stage:
    """A fitted step: its options, and what it learnt. Models store a list of these."""

    step: AnyStep
    columns: Annotated[Integers | None, Axes("_", whole=True, optional=True)] = None
    """The features that it keeps, counted from 0; None for all."""
    reference: Annotated[Floats | None, Axes("_", optional=True)] = None
    """One learnt value per feature that it changes: a reference spectrum, or fill values."""
    spectrum: Annotated[Integers | None, Axes("_", whole=True, optional=True)] = None
    """The columns that a spectral step changes, in the axis's order; None for all, as sent."""
    positions: Annotated[Floats | None, Axes("_", optional=True)] = None
    """Their positions, in median steps of the axis; None for 0, 1, 2 and so on."""
    breaks: Annotated[Integers | None, Axes("_", whole=True, optional=True)] = None
    """The places in the spectrum at which a new stretch begins; None for one stretch."""

    @classmethod
    def along(cls, step: "Step", axis: Axis) -> Self:
        """The stage of a step that needs the spacing and the stretches of the axis."""
        parts = [x for _, x in axis.stretches]
        steps = np.concatenate([np.diff(x) for x in parts])
        if len(parts) == 1 and np.allclose(steps, steps[0], rtol=1e-9, atol=0):
            return cls(step)
        return cls(
            step,
            positions=(np.concatenate(parts) - parts[0][0])
            / (np.median(steps) if steps.size else 1),
            breaks=np.cumsum([len(x) for x in parts])[:-1],
        )

    def narrow(self, X: Floats) -> Floats:
        """The columns of X that the step keeps."""
        return X if self.columns is None else X.take(self.columns, axis=1)

    def transform(self, X: Floats) -> Floats:
        """Apply the step to narrowed rows. Covariates pass as they are, and X is left alone."""
        if self.spectrum is None:
            return self.step.transform(X, self)
        result = X.copy()
        result[:, self.spectrum] = self.step.transform(X.take(self.spectrum, axis=1), self)
        return result

    def checked_width(self, width: int) -> int:
        """How many of `width` features it keeps. Raises ValueError if its state does not fit."""
        if self.columns is not None:
            _require(_rises_within(self.columns, -1, width), "columns")
            width = len(self.columns)
        changed = width if self.spectrum is None else len(self.spectrum)
        if self.spectrum is not None:
            _require(_rises_within(np.sort(self.spectrum), -1, width), "spectrum")
        if self.breaks is not None:
            _require(_rises_within(self.breaks, 0, changed), "breaks")
        if self.positions is not None:
            _require(len(self.positions) == changed, "positions")
            _require(all((np.diff(x) > 0).all() for _, x in self.stretches(changed)), "positions")
        learnt = 0 if self.reference is None else len(self.reference)
        _require(learnt == (0 if self.step.scope == "one_row" else changed), "reference")
        _require(changed >= self.step.fewest_features, "options")
        return width

    def stretches(self, width: int) -> list[tuple[slice, Floats]]:
        """The columns and positions of each unbroken part of a spectrum of `width` points."""
        positions = np.arange(float(width)) if self.positions is None else self.positions
        ends = [0, *([] if self.breaks is None else self.breaks.tolist()), width]
        return [(part, positions[part]) for part in map(slice, ends, ends[1:])]


class Step(Lenient):
    """A step's options, and its arithmetic. The field `step` holds its name."""

    spectral: ClassVar[bool] = False
    """Whether it treats a row as one signal. It then gets only the spectrum, in axis order."""
    per_feature: ClassVar[bool] = False
    """Whether a feature's result needs no other feature. Only such steps can go with a panel."""
    passes: ClassVar[int] = 1
    """Roughly how long it takes, in plain passes over X."""

    step: str

    @property
    @abstractmethod
    def scope(self) -> Scope:
        """What one row's result depends on. Every fold learns a `several_rows` step again."""

    @property
    def fewest_features(self) -> int:
        return 2 if self.spectral else 1

    def stage_for(self, training: TrainingRows) -> Stage:
        """Fit the step on the features that it declares: the spectrum, or all."""
        axis, spectrum = training.axis, None
        if self.spectral and not np.array_equal(axis.spectrum, np.arange(len(axis))):
            spectrum = axis.spectrum
            X = training.X.take(spectrum, axis=1)
            training = replace(training, X=X, axis=axis.take(spectrum))
        if len(training.axis) < self.fewest_features:
            raise UnusableInput(
                f"The `{self.step}` step needs at least {self.fewest_features} features, "
                f"but gets {len(training.axis)}.",
                field="preprocess",
            )
        return replace(self.fit(training), spectrum=spectrum)

    def fit(self, training: TrainingRows) -> Stage:
        """Learn the state that `transform` needs, and choose the features to keep."""
        return Stage(self)

    @abstractmethod
    def transform(self, X: Floats, stage: Stage) -> Floats:
        """Transform n x p rows into a new n x p array. No row may affect another."""

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        """Learn and apply the step in many folds at once; None if each must do so by itself.

        `training` has the axis and the level, but no rows. A row that the step cannot take gets a
        number that is not finite.
        """
        return None

    def level_after(self, level: Level, X: Floats) -> Level:
        """The scale of the result. Raises if the step would mislead on values at `level`."""
        return Level("contrasts")

    def refusal(self, sample: str, feature: str) -> str:
        """Why a training value became infinite, and what to do."""
        return (
            f"The `{self.step}` step cannot take {sample}, whose size or spread is not above 0. "
            "Correct it or name it in `exclude_samples`."
        )


def _rises_within(places: Integers, below: int, above: int) -> bool:
    return bool((np.diff(places, prepend=below, append=above) > 0).all())


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise ValueError(f"a stage's {part} must fit the features that it gets")
