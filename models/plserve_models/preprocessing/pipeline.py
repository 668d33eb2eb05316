"""Chains of preprocessing steps: learn them on training rows, and run new rows through them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.errors import UnusableInput, counted, listed, quoted
from plserve_models.numerics.arrays import LARGEST_VALUE, Booleans, Floats, Integers, picked
from plserve_models.preprocessing.fold_matrices import FoldMatrices
from plserve_models.preprocessing.gaps import Impute
from plserve_models.preprocessing.regions import Select
from plserve_models.preprocessing.step import Level, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants
from plserve_models.results import Notice

_MOST_MISSING_WITHOUT_IMPUTE = 0.2


@dataclass(frozen=True)
class Processed:
    """Rows after preprocessing. Those that are `rejected` hold placeholders."""

    X: Floats
    imputed: Booleans
    rejected: Booleans


def run(stages: Sequence[Stage], X: Floats, *, judge_gaps: bool = True) -> Processed:
    """Apply learnt stages. No row affects another, and X itself is left alone.

    With `judge_gaps`, a row that lacks over half of its values is rejected.
    """
    imputed, rejected = np.zeros(len(X), dtype=np.bool_), np.zeros(len(X), dtype=np.bool_)
    clean = _is_clean(X)
    for stage in stages:
        X = stage.narrow(X)
        if isinstance(stage.step, Select):
            continue
        if isinstance(stage.step, Impute):
            if clean and not stage.step.zeros:
                continue
            missing = stage.step.gaps(X).sum(axis=1)
            imputed |= missing > 0
            rejected |= judge_gaps & (2 * missing > X.shape[1])
        with np.errstate(all="ignore"):
            X = stage.transform(X if clean else _without_unusable_rows(X, rejected))
        clean = _is_clean(X)
    return Processed(X if clean else _without_unusable_rows(X, rejected), imputed, rejected)


def _is_clean(X: Floats) -> bool:
    """One quick pass that fails if any value is missing, infinite or huge."""
    return bool(np.vdot(X, X) <= LARGEST_VALUE**2)


def _without_unusable_rows(X: Floats, rejected: Booleans) -> Floats:
    """Add rows with an unusable value to `rejected`, and give them harmless values."""
    unusable = np.asarray((np.abs(X) > LARGEST_VALUE).any(axis=1))
    rejected |= unusable
    return np.where(unusable[:, None], 1.0, X) if unusable.any() else X


@dataclass(frozen=True)
class Chain:
    """The n x p training rows after the `stages` so far, and the steps still `pending`."""

    X: Floats
    axis: Axis
    """The features of X."""
    columns: Integers
    """Where those features stood in the matrix that was sent."""
    sample_ids: Sequence[str]
    pending: Sequence[Step]
    stages: tuple[Stage, ...] = ()
    complete: bool = False
    """X is known to have no missing value, which saves passes over it."""
    level: Level = field(default_factory=Level)

    @property
    def names(self) -> Sequence[str]:
        return self.axis.names

    def advance(self, weights: Floats, *, shared_only: bool = False) -> Self:
        """Learn the pending steps from the rows with a weight, and apply them to all rows.

        With `shared_only`, stop at the first step that each fold must learn for itself.
        """
        chain = self
        while chain.pending:
            step = chain.pending[0]
            if shared_only and step.scope != "one_row" and not chain.is_idle(step):
                break
            chain = chain._take_step(weights)
        return chain

    def variants(self, weights: Floats) -> Variants | None:
        """What `advance` would give for each of F x n `weights`, without a copy of X for each.

        None if the steps do not allow that, or if one of them fails, which `advance` can explain.
        """
        if not (self.complete or isinstance(self.pending[0], Impute)):
            return None
        variants = Variants(FoldMatrices(self.X), weights, self.columns)
        axis, level = self.axis, self.level
        for step in self.pending:
            none = np.empty((0, len(axis)))
            training = TrainingRows(
                X=none, weights=none[:, 0], axis=axis, level=level, complete=True
            )
            with np.errstate(all="ignore"):
                after = step.vary(variants, training)
                if after is None or not after.usable:
                    return None
            if len(after.columns) < len(axis):
                axis = axis.take(np.searchsorted(variants.columns, after.columns))
            variants, level = after, step.level_after(level, none)
        return variants

    def is_idle(self, step: Step) -> bool:
        """Whether the step would leave these rows as they are, whatever it learnt."""
        return isinstance(step, Impute) and not step.has_gaps(self.X, complete=self.complete)

    def rows(self, rows: Integers) -> Self:
        return replace(self, X=self.X[rows], sample_ids=picked(self.sample_ids, rows))

    def _take_step(self, weights: Floats) -> Self:
        step, *pending = self.pending
        level, stage = step.level_after(self.level, self.X), self._fit(step, weights)
        chain = replace(
            self, X=stage.narrow(self.X), pending=pending, stages=(*self.stages, stage), level=level
        )
        if stage.columns is not None:
            axis = self.axis.take(stage.columns)
            chain = replace(chain, axis=axis, columns=self.columns[stage.columns])
        if chain.is_idle(step):
            return chain
        with np.errstate(all="ignore"):
            chain = replace(chain, X=stage.transform(chain.X))
        return chain.checked(step)

    def _fit(self, step: Step, weights: Floats) -> Stage:
        """Fit a step on only the rows of its scope."""
        rows = slice(0) if step.scope == "one_row" else slice(None)
        training = TrainingRows(
            X=self.X[rows],
            weights=weights[rows],
            axis=self.axis,
            level=self.level,
            complete=self.complete,
        )
        return step.stage_for(training)

    def checked(self, step: Step | None = None) -> Self:
        """Refuse values that were sent, or that `step` has made, and that no model can take."""
        if _is_clean(self.X):
            return replace(self, complete=True)
        if not (unusable := np.abs(self.X) > LARGEST_VALUE).any():
            return replace(self, complete=False)
        row, column = divmod(int(unusable.argmax()), len(self.names))
        sample = f"sample {quoted(self.sample_ids[row])}"
        feature = f"feature {quoted(self.names[column])} (column {self.columns[column] + 1})"
        detail = (
            step.refusal(sample, feature)
            if step
            else f"`X` is infinite or beyond {LARGEST_VALUE:g} at {sample}, {feature}. "
            "Correct the value."
        )
        raise UnusableInput(detail, code="invalid_value", field="preprocess" if step else "X")


def start(
    X: Floats, names: Sequence[str], sample_ids: Sequence[str], preprocess: Sequence[Step]
) -> tuple[Chain, list[Notice]]:
    """Begin a chain. It always holds an `impute` step, so that new samples may have gaps."""
    chain = Chain(X, Axis(names), np.arange(len(names)), sample_ids, preprocess).checked()
    if any(isinstance(step, Impute) for step in preprocess):
        return chain, []

    # Gaps in features that are dropped at once do not matter.
    selections = next(
        (i for i, step in enumerate(preprocess) if not isinstance(step, Select)), len(preprocess)
    )
    chain = replace(chain, pending=preprocess[:selections]).advance(np.ones(len(X)))
    fill = Impute(step="impute")
    chain = replace(chain, pending=[fill, *preprocess[selections:]])
    return chain, [] if chain.is_idle(fill) else _check_stray_gaps(chain)


def _check_stray_gaps(chain: Chain) -> list[Notice]:
    missing = np.isnan(chain.X).sum(axis=0)
    sparse = np.flatnonzero(missing > _MOST_MISSING_WITHOUT_IMPUTE * len(chain.X))
    if sparse.size:
        raise UnusableInput(
            f"Over 20% of the values are missing in {listed(picked(chain.names, sparse))}. "
            "Add an `impute` step to `preprocess` that says how to fill them; `half_min` suits "
            "values under a detection limit.",
            code="too_many_missing",
            field="preprocess",
        )
    message = (
        f"Filled {counted(int(missing.sum()), 'missing value')} with the feature's training mean. "
        "An `impute` step offers other ways."
    )
    return [Notice("missing_values", message)]


def check(stages: Sequence[Stage], n_sent: int, n_left: int) -> None:
    """Raise ValueError unless stored stages lead from `n_sent` features to `n_left`."""
    width = n_sent
    for stage in stages:
        width = stage.checked_width(width)
    if width != n_left or not any(isinstance(stage.step, Impute) for stage in stages):
        raise ValueError("the stages must fill gaps and end with the model's features")
