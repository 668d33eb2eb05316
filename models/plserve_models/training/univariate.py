"""Test each feature by itself for a difference between the classes."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from plserve_models.numerics.arrays import Floats, Integers, divide
from plserve_models.preprocessing.scaling import weighted_sums


def means_by(codes: Integers, X: Floats) -> Floats:
    """The mean row of X for each code from 0."""
    shares = 1 / np.bincount(codes)[codes]
    return np.asarray(csr_array((shares, (codes, np.arange(len(X))))) @ X)


def anova(X: Floats, codes: Integers, groups: Integers) -> Floats:
    """The p-value of each column of the n x p X; NaN where the samples allow no test.

    Replicates, which share a group and a class, are averaged first. Classes are then compared
    between groups, by one-way ANOVA, and within groups, by the ANOVA of randomised blocks, which
    for pairs is the paired t-test. A design that allows both gets Bonferroni's bound, with each
    test weighted by its share of the variation in class.
    """
    count, n_groups = int(codes.max()) + 1, int(groups.max()) + 1
    if n_groups < len(X):
        cells, cell_of = np.unique(groups * count + codes, return_inverse=True)
        X, (groups, codes) = means_by(cell_of, X), np.divmod(cells, count)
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
