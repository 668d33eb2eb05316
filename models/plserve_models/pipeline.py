"""Chains of preprocessing steps: learn them on training rows, and run new rows through them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plserve_models import steps
from plserve_models.arrays import Booleans, Floats, Integers, picked
from plserve_models.errors import UnusableInput, counted, listed, quoted
from plserve_models.options import Impute, Log, Select, Step
from plserve_models.results import Notice
from plserve_models.steps import Stage

LARGEST_VALUE = 1e50
"""PLS forms fourth powers of the data, which must not overflow."""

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
            missing = steps.gaps(X, stage.step).sum(axis=1)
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
    """Training rows part of the way through their steps."""

    X: Floats
    names: Sequence[str]
    """The features of X."""
    columns: Integers
    """Where those features stood in the matrix that was sent."""
    sample_ids: Sequence[str]
    pending: Sequence[Step]
    stages: tuple[Stage, ...] = ()
    complete: bool = False
    """X is known to have no missing value, which saves passes over it."""

    def advance(self, weights: Floats, *, shared_only: bool = False) -> Self:
        """Learn the pending steps from the rows with a weight, and apply them to all rows.

        With `shared_only`, stop at the first step that each fold must learn for itself.
        """
        chain = self
        while chain.pending:
            step = chain.pending[0]
            learnt = (
                chain.has_gaps(step) if isinstance(step, Impute) else steps.needs_reference(step)
            )
            if shared_only and learnt:
                break
            chain = chain._take_step(weights)
        return chain

    def has_gaps(self, step: Impute) -> bool:
        return (step.zeros or not self.complete) and steps.has_gaps(self.X, step)

    def rows(self, rows: Integers) -> Self:
        return replace(self, X=self.X[rows], sample_ids=picked(self.sample_ids, rows))

    def _take_step(self, weights: Floats) -> Self:
        step, *pending = self.pending
        if len(self.names) < steps.fewest_features(step):
            raise UnusableInput(
                f"The `{step.step}` step needs at least {steps.fewest_features(step)} features, "
                f"but gets {len(self.names)}.",
                field="preprocess",
            )
        stage = steps.learn(step, self.X, weights, self.names, complete=self.complete)
        chain = replace(self, X=stage.narrow(self.X), pending=pending, stages=(*self.stages, stage))
        if stage.columns is not None:
            names = picked(self.names, stage.columns)
            chain = replace(chain, names=names, columns=self.columns[stage.columns])
        if isinstance(step, Impute) and not chain.has_gaps(step):
            return chain
        with np.errstate(all="ignore"):
            chain = replace(chain, X=stage.transform(chain.X))
        return chain.checked(step)

    def checked(self, step: Step | None = None) -> Self:
        """Refuse values that were sent, or that `step` has made, and that no model can take."""
        if (complete := _is_clean(self.X)) or not (
            unusable := np.abs(self.X) > LARGEST_VALUE
        ).any():
            return replace(self, complete=complete)
        row, column = divmod(int(unusable.argmax()), len(self.names))
        sample = f"sample {quoted(self.sample_ids[row])}"
        cell = f"{sample}, feature {quoted(self.names[column])} (column {self.columns[column] + 1})"
        if step is None:
            detail = f"`X` is infinite or beyond {LARGEST_VALUE:g} at {cell}. Correct the value."
        elif isinstance(step, Log):
            detail = (
                f"The `log` step needs values above 0, but {cell} is not. Give the step an "
                '`offset`, or put {"step": "impute", "zeros": true} before it.'
            )
        else:
            detail = (
                f"The `{step.step}` step cannot take {sample}, whose size or spread is not above "
                "0. Correct it or name it in `exclude_samples`."
            )
        raise UnusableInput(detail, code="invalid_value", field="preprocess" if step else "X")


def start(
    X: Floats, names: Sequence[str], sample_ids: Sequence[str], preprocess: Sequence[Step]
) -> tuple[Chain, list[Notice]]:
    """Begin a chain. It always holds an `impute` step, so that new samples may have gaps."""
    chain = Chain(X, names, np.arange(len(names)), sample_ids, preprocess).checked()
    if any(isinstance(step, Impute) for step in preprocess):
        return chain, []

    # Gaps in features that are dropped at once do not matter.
    selections = next(
        (i for i, step in enumerate(preprocess) if not isinstance(step, Select)), len(preprocess)
    )
    chain = replace(chain, pending=preprocess[:selections]).advance(np.ones(len(X)))
    fill = Impute(step="impute")
    chain = replace(chain, pending=[fill, *preprocess[selections:]])
    return chain, _check_stray_gaps(chain) if chain.has_gaps(fill) else []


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
        if stage.columns is not None:
            if (np.diff(stage.columns, prepend=-1, append=width) <= 0).any():
                raise ValueError("a stage's columns must rise within the features that it gets")
            width = len(stage.columns)
        learnt = 0 if stage.reference is None else len(stage.reference)
        needed = width if steps.needs_reference(stage.step) else 0
        if learnt != needed or width < steps.fewest_features(stage.step):
            raise ValueError(f"the `{stage.step.step}` stage does not fit its {width} features")
    if width != n_left or not any(isinstance(stage.step, Impute) for stage in stages):
        raise ValueError("the stages must fill gaps and end with the model's features")
