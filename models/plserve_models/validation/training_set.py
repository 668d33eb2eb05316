"""What an engine is given: the rows of the fit, and how each fold must prepare them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.numerics.arrays import Booleans, Floats, Integers, divide
from plserve_models.options import Scale
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.preprocessing.scaling import Scaling
from plserve_models.preprocessing.step import Step


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """n rows to learn from. Nothing in here was learnt from more than one row."""

    chain: Chain
    """X after the steps that all folds share, with the steps that each learns for itself."""
    targets: Targets
    """Without columns for `pca`."""
    scale: Scale
    sample_weight: Floats
    """n weights, all above 0."""
    balanced: bool
    """Whether each fold rescales the weights to give all classes the same total."""
    groups: Integers
    """n codes from 0; without groups, each row has its own."""

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def n_groups(self) -> int:
        """How many independent samples there are."""
        return int(self.groups.max()) + 1

    @property
    def strata(self) -> Integers:
        """n codes: the classes if they are balanced, and otherwise all 0."""
        codes = self.targets.codes
        return codes if self.balanced and codes is not None else np.zeros(len(self), dtype=np.intp)

    def weights(self, training: Booleans | bool = True) -> Floats:
        """n: each row's weight in a fit on the `training` rows, and 0 for the others."""
        weights: Floats = self.sample_weight * training
        if not self.balanced:
            return weights
        masses = np.bincount(self.strata, weights).astype(np.float64)
        return weights * balancing_factors(masses).take(self.strata)

    def prepared(self, training: Booleans | bool = True) -> Chain:
        """All rows after all steps, as learnt from the `training` rows."""
        return self.chain.advance(self.sample_weight * training)

    def scaled(self, training: Booleans | bool = True) -> Floats:
        """All n rows, preprocessed and scaled as learnt from the `training` rows."""
        X = self.prepared(training).X
        return Scaling.learn(X, self.weights(training), self.scale).apply(X)

    def followed_by(self, steps: Sequence[Step]) -> Self:
        """The same rows, with more steps after their own."""
        chain = replace(self.chain, pending=[*self.chain.pending, *steps])
        return replace(self, chain=chain.advance(self.sample_weight, shared_only=True))

    def rows(self, rows: Integers) -> Self:
        return replace(
            self,
            chain=self.chain.rows(rows),
            targets=self.targets.rows(rows),
            sample_weight=self.sample_weight[rows],
            groups=np.unique(self.groups[rows], return_inverse=True)[1],
        )

    def shuffled(self, order: Integers) -> Self:
        """The same rows, with their targets permuted by `order`."""
        return replace(self, targets=self.targets.rows(order))


def balancing_factors(masses: Floats) -> Floats:
    """Class weights: factors that equalise `masses` along the last axis and keep their sum."""
    present = np.count_nonzero(masses, axis=-1, keepdims=True)
    return divide(masses.sum(axis=-1, keepdims=True), present * masses)
