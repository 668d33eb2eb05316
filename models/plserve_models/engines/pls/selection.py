"""The PRESS curve, and the three rules that choose a component count from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from plserve_models.engines.pls.settings import most_components
from plserve_models.engines.pls.validation import HeldOutErrors
from plserve_models.numerics.arrays import Floats, Integers, divide, evenly
from plserve_models.options import PlsOptions
from plserve_models.preprocessing.scaling import degrees_of_freedom
from plserve_models.results import ChosenCounts, Validation
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet

_Errors = TypeVar("_Errors", bound=HeldOutErrors)

_SIGN_FLIPS = 1000
_MOST_FLIPPED_SETS = 256


def total_squares(Y: Floats, weights: Floats) -> Floats:
    """... x m weighted sums of squares about the mean, of ... x m x n responses."""
    centred = Y - (Y @ weights / weights.sum())[..., None]
    return np.asarray(centred**2 @ weights)


def response_shares(totals: Floats, scale_y: bool) -> Floats:
    """... x m factors whose dot product with the responses' PRESS is 1 - Q2."""
    pooled = (
        totals if scale_y else np.broadcast_to(totals.mean(axis=-1, keepdims=True), totals.shape)
    )
    return divide(1 / totals.shape[-1], pooled)


@dataclass(frozen=True)
class PressCurve(Generic[_Errors]):
    """Held-out error by component count, from 0 up to `most`."""

    validated: _Errors
    most: int
    seed: int

    @property
    def _training_set(self) -> TrainingSet:
        return self.validated.training_set

    @cached_property
    def _weights(self) -> Floats:
        return self._training_set.weights()

    @cached_property
    def _shares(self) -> Floats:
        totals = total_squares(self._training_set.targets.Y.T, self._weights)
        return response_shares(totals, self.validated.settings.scale_y)

    @cached_property
    def unexplained(self) -> Floats:
        """1 - Q2 for each count."""
        return np.asarray(self.validated.press[: self.most + 1] @ self._shares)

    @cached_property
    def min_press(self) -> int:
        roots = np.sqrt(self.unexplained[1:])
        # Counts that differ only by rounding tie, and the fewest wins.
        return 1 + int((roots <= roots.min() * (1 + 1e-10) + 1e-12).argmax())

    @property
    def van_der_voet(self) -> int:
        return 1 + int((self.van_der_voet_p[1:] > 0.10).argmax())

    @cached_property
    def one_sigma(self) -> int:
        """The fewest components whose RMSECV is within one standard error of the least."""
        n, total, fewer = len(self._weights), self._weights.sum(), slice(1, self.min_press)
        biases = self.validated.biases()[:, fewer]
        spreads = self.unexplained[fewer] - total * (biases**2 @ self._shares).mean(axis=0)
        errors = np.sqrt(np.maximum(spreads, 0) / degrees_of_freedom(total, n) / n)
        roots = np.sqrt(self.unexplained / total)
        return 1 + int(np.append(roots[fewer] - errors < roots[self.min_press], True).argmax())

    @cached_property
    def van_der_voet_p(self) -> Floats:
        """For each count, the p-value of van der Voet's (1994) test against the least PRESS.

        The statistic is Hotelling's T2 of the differences in squared residuals, under random signs.
        """
        random = np.random.default_rng([self.seed, 2])
        by_set = self.validated.press_of_sets(self._flipped_sets(random))
        losses = by_set.swapaxes(0, 1)[: self.most + 1] * self._shares
        # With D = U S V', T2 is a rising function of |U's|² for the signs s.
        bases, sizes, _ = np.linalg.svd(losses - losses[self.min_press], full_matrices=False)
        bases *= (sizes > 1e-7 * sizes[:, :1] + 1e-22)[:, None]
        signs = 2.0 * random.integers(0, 2, (_SIGN_FLIPS, bases.shape[1]), dtype=np.bool_) - 1
        observed = (bases.sum(axis=1) ** 2).sum(axis=1)
        flipped = (np.tensordot(signs, bases, axes=(1, 1)) ** 2).sum(axis=2)
        return np.asarray((1 + (flipped >= observed * (1 - 1e-9)).sum(axis=0)) / (1 + _SIGN_FLIPS))

    def _flipped_sets(self, random: np.random.Generator) -> Integers:
        """n codes of the rows that change sign together: a group, or on large data several."""
        groups, count = self._training_set.groups, self._training_set.n_groups
        most = _MOST_FLIPPED_SETS + 4 * self._training_set.targets.Y.shape[1]
        return groups if count <= most else (random.permutation(count) % most)[groups]

    def summary(self) -> Validation:
        total = self._weights.sum()
        dof = degrees_of_freedom(total, len(self._weights))
        press = self.validated.press[: self.most + 1]
        return Validation(
            n_folds=self.validated.folds.count,
            press=press,
            rmsecv=np.sqrt(press / total),
            root_mean_press=np.sqrt(self.unexplained * dof / total),
            q2=1 - self.unexplained,
            van_der_voet_p=self.van_der_voet_p,
            chosen=ChosenCounts(self.min_press, self.van_der_voet, self.one_sigma),
            suspect_samples=[],
        )


def choose(tried: Iterable[_Errors], options: PlsOptions) -> tuple[PressCurve[_Errors], int]:
    """The curve of the best `keep` among those `tried`, and the count that the options take."""
    fixed = None if options.n_components == "auto" else options.n_components

    def curve_of(validated: _Errors) -> PressCurve[_Errors]:
        training_set, folds = validated.training_set, validated.folds
        most = most_components(options, *training_set.chain.X.shape)
        length = most if fixed else _curve_length(training_set, folds, validated.rank, most)
        return PressCurve(validated, length, options.seed)

    curve = min(
        map(curve_of, tried),
        key=lambda curve: curve.unexplained[curve.most if fixed else curve.min_press],
    )
    return curve, fixed or getattr(curve, options.selection)


def _curve_length(training_set: TrainingSet, folds: Folds, found: int, most: int) -> int:
    """The largest number of components on the PRESS curve.

    Extraction stops at the rank of X, but also once wide data fit y exactly. Only the first ends
    the curve, so a few rows are tested for a rank above the components `found`.
    """
    most_in_a_fold = min(most, folds.most_training_rows - 1)
    if found < most_in_a_fold:
        X = training_set.chain.X
        rows = X[evenly(len(X), most_in_a_fold + 1)]
        steps = np.nan_to_num(np.diff(rows, axis=0))
        if np.linalg.matrix_rank(steps @ steps.T, rtol=1e-10, hermitian=True) == most_in_a_fold:
            return most_in_a_fold
    return max(1, min(most, found))
