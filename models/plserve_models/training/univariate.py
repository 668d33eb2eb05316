"""Test each feature by itself for a difference between the classes."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from plserve_models.numerics.arrays import Floats, Integers, blocks, divide, evenly
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import side_by_side
from plserve_models.preprocessing.scaling import weighted_sums
from plserve_models.preprocessing.step import Level

_CELLS_AT_ONCE = 2**20
_LARGEST_LOGARITHM = 40
_FEWEST_FOR_A_TREND, _MOST_INSPECTED = 10, 500


def means_by(codes: Integers, X: Floats) -> Floats:
    """The mean row of X for each code from 0."""
    shares = 1 / np.bincount(codes)[codes]
    return np.asarray(csr_array((shares, (codes, np.arange(len(X))))) @ X)


def quartiles_by(codes: Integers, X: Floats) -> Floats:
    """p x K x 5: each column's least value, quartiles and greatest value, for each code."""
    levels = np.linspace(0, 1, 5)
    found = [np.quantile(X[codes == code], levels, axis=0) for code in range(codes.max() + 1)]
    return np.ascontiguousarray(np.transpose(found, (2, 0, 1)))


def without_replicates(
    X: Floats, codes: Integers, groups: Integers
) -> tuple[Floats, Integers, Integers]:
    """Average the rows that share a group and a class. Gives rows, classes and groups."""
    if groups.max() + 1 == len(X):
        return X, codes, groups
    count = int(codes.max()) + 1
    cells, cell_of = np.unique(groups * count + codes, return_inverse=True)
    return means_by(cell_of, X), cells % count, cells // count


def holds_logarithms(X: Floats) -> bool:
    """Whether a table, which may have gaps, seems to be logarithms of amounts already.

    The standard deviation of amounts grows as a power of their mean: about 1 in omics studies, and
    at least 0.5 for counts (Taylor's law). That of logarithms hardly grows, or falls.
    """
    X = X[np.ix_(*(evenly(size, min(size, _MOST_INSPECTED)) for size in X.shape))]
    known = np.ma.masked_invalid(X)
    if (abs(known) > _LARGEST_LOGARITHM).any() or not (known % 1).any():
        return False
    means, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    usable = (means > 0) & (spreads > 1e-9 * means)
    means, spreads = means[usable], spreads[usable]
    if len(means) < _FEWEST_FOR_A_TREND or means.std() < np.median(spreads) / 2:
        return False  # The features are too few or too alike to show a trend.
    return bool(np.polyfit(np.log(means), np.log(spreads), 1)[0] < 0.5)


def fold_changes(X: Floats, codes: Integers, level: Level) -> Floats | None:
    """Each column's mean amount in class 1 over that in class 0; of logs, the geometric mean.

    NaN for a column that is no amount or is absent from a class; None if no column is an amount.
    """
    if level.kind == "contrasts":
        return None
    means = means_by(codes, X)
    with np.errstate(all="ignore"):
        if level.proportional:
            usable = X.min(axis=0) >= 0
        else:
            means = level.base**means - level.offset
            usable = (means > 1e-12 * level.offset).all(axis=0)
        ratios = means[1] / means[0]
        return np.where(usable & np.isfinite(np.log(ratios)), ratios, np.nan)


def aucs(X: Floats, codes: Integers) -> Floats:
    """Each column's AUC for class 1 against class 0: Mann and Whitney's U over the pairs."""
    sides = [np.flatnonzero(codes == code) for code in (0, 1)]

    def count(columns: slice) -> Floats:
        low, high = (np.ascontiguousarray(X[rows, columns].T) for rows in sides)
        low.sort()
        high.sort()
        return _wins(low, high)

    wins = side_by_side(count, blocks(X.shape[1], max(8, _CELLS_AT_ONCE // len(X))))
    return np.asarray(np.concatenate(wins) / (len(sides[0]) * len(sides[1])))


@compiled
def _wins(low: Floats, high: Floats) -> Floats:
    """For each pair of sorted rows, the pairs in which `high` is greater. A tie counts half."""
    wins = np.zeros(len(low))
    for j in range(len(low)):
        below = up_to = 0
        for value in high[j]:
            while below < low.shape[1] and low[j, below] < value:
                below += 1
            up_to = max(up_to, below)
            while up_to < low.shape[1] and low[j, up_to] == value:
                up_to += 1
            wins[j] += (below + up_to) / 2
    return wins


def anova(X: Floats, codes: Integers, groups: Integers) -> Floats:
    """The p-value of each column of the n x p X; NaN where the samples allow no test.

    Replicates, which share a group and a class, are averaged first. Classes are then compared
    between groups, by one-way ANOVA, and within groups, by the ANOVA of randomised blocks, which
    for pairs is the paired t-test. A design that allows both gets Bonferroni's bound, with each
    test weighted by its share of the variation in class.
    """
    count, n_groups = int(codes.max()) + 1, int(groups.max()) + 1
    X, codes, groups = without_replicates(X, codes, groups)
    classes = np.eye(count)[codes]
    if n_groups == len(X):
        return _f_test(X, classes, len(X) - 1)[0]

    means, shares = means_by(groups, X), means_by(groups, classes)
    between = _f_test(means, shares, n_groups - 1)
    within = _f_test(X - means[groups], classes - shares[groups], len(X) - n_groups)
    total = between[1] + within[1]
    bounds = [p * total / weight for p, weight in (between, within) if weight]
    return np.minimum(np.min(bounds, axis=0), 1) if bounds else between[0]


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995), skipping NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    raised = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = p_values.copy()
    adjusted[order] = np.minimum.accumulate(raised[::-1])[::-1]
    return adjusted


def _f_test(X: Floats, design: Floats, dof: int) -> tuple[Floats, float]:
    """Regress each column of X, which has `dof` degrees of freedom about its mean, on `design`.

    Gives the p-values and the design's sum of squares, or NaN and 0 where there is no test.
    """
    design, mean = design - design.mean(axis=0), X.mean(axis=0)
    squares, directions = np.linalg.eigh(design.T @ design)
    used = squares > 1e-10 * max(squares[-1], 1)
    if not 0 < (rank := int(used.sum())) < dof:
        return np.full(X.shape[1], np.nan), 0.0
    basis = design @ (directions[:, used] / np.sqrt(squares[used]))
    effects = basis.T @ X - np.outer(basis.sum(axis=0), mean)
    explained = (effects**2).sum(axis=0)
    total = weighted_sums(X, mean, np.ones(len(X)))[1][0]
    residual = np.maximum(total - explained, 1e-16 * total)
    ratios = divide(explained * (dof - rank), residual * rank)
    return fdtrc(rank, dof - rank, ratios), float(squares.sum())
