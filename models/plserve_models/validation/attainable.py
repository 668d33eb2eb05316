"""The least p-value that a permutation test can give, which few groups keep above 0.05."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import permutations

import numpy as np

from plserve_models.numerics.arrays import Integers
from plserve_models.validation.folds import Folds
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet

_MOST_GROUPS = 24
"""More groups have enough arrangements, even as pairs within folds."""
_MOST_RELABELLED = 5


def least_p_value(training_set: TrainingSet, folds: Folds, *, given: bool) -> float:
    """The share of all shuffles that pose the same problem as the real targets; 0 if it is tiny.

    Those are the real order itself, and any that only swaps the names of whole classes.
    """
    if training_set.n_groups > _MOST_GROUPS:
        return 0.0
    shuffles, _ = Shuffles.plan(training_set, folds, 0, 0, given=given)
    levels, codes = np.unique(training_set.targets.Y, axis=0, return_inverse=True)
    if not shuffles.uniform_groups and len(codes) > _MOST_GROUPS**2:
        return 0.0
    groups = _contents(shuffles, codes.ravel())
    arrangements = math.prod(_orders(targets) for _pool, targets in groups)
    for pool in set(shuffles.pools.tolist()):
        arrangements *= _orders(targets for own, targets in groups if own == pool)

    same = np.arange(len(levels))
    renamings = [same]
    if training_set.targets.classes is None:
        if np.allclose(levels + levels[::-1], levels[0] + levels[-1]):
            renamings.append(same[::-1])  # Evenly spaced values fit as well in reverse.
    elif len(levels) <= _MOST_RELABELLED:
        renamings = list(map(np.array, permutations(same)))
    alike = sum(_contents(shuffles, names[codes.ravel()]) == groups for names in renamings)
    return alike / arrangements


def _contents(shuffles: Shuffles, codes: Integers) -> list[tuple[int, tuple[int, ...]]]:
    """Each group's pool and the targets that it trades, in sorted order."""
    return sorted(
        (pool, tuple(own[:1] if shuffles.uniform_groups else own))
        for group, pool in enumerate(shuffles.pools.tolist())
        for own in [np.sort(codes[shuffles.groups == group]).tolist()]
    )


def _orders(items: Iterable[Hashable]) -> int:
    """The number of distinct orders of the items: a multinomial coefficient."""
    counts = Counter(items)
    return math.factorial(counts.total()) // math.prod(map(math.factorial, counts.values()))
