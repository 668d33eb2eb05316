"""PLS and PCA as textbooks give them: explicit deflation, and a refit for every fold.

Slow and plain on purpose. Nothing here comes from the library.
"""

from types import SimpleNamespace

import numpy as np
from scipy.signal import savgol_filter


def dof(weights):
    return weights.sum() - min(1, weights.mean())


def balanced(weights, codes):
    masses = np.bincount(codes, weights)
    return weights * weights.sum() / np.count_nonzero(masses) / masses[codes]


def moments(X, weights):
    mean = X[0] + np.average(X - X[0], axis=0, weights=weights)
    return mean, np.sqrt(weights @ (X - mean) ** 2 / dof(weights))


def scaler(X, weights, scale):
    mean, deviation = moments(X, weights)
    varies = np.ptp(X, axis=0) > 0
    power = {"standard": 1, "pareto": 0.5, "center": 0}[scale]
    return mean, varies / np.where(varies, deviation, 1) ** power


def medians(X, weights):
    """Each column's mean of the values that leave at most half of the weight on either side."""
    found = []
    for column in X.T:
        values, own = column[~np.isnan(column)], weights[~np.isnan(column)]
        sides = np.maximum((values < values[:, None]) @ own, (values > values[:, None]) @ own)
        middle = values[sides <= own.sum() / 2 * (1 + 1e-9)]
        found.append((middle.min() + middle.max()) / 2)
    return np.array(found)


def preprocessed(X, training, weights, steps):
    """All rows after the steps that the training rows teach, with 0 in the features dropped."""
    columns, result, weights = np.arange(X.shape[1]), np.zeros(X.shape), weights[training]
    for step in steps:
        kept = np.average(np.isnan(X[training]), 0, weights) <= step.get("max_missing", 1) + 1e-12
        kept &= ~np.isin(columns + 1, np.array(step.get("drop", []), dtype=int))
        X, columns = X[:, kept], columns[kept]
        known, polynomials = X[training], np.vander(columns / len(columns), 3)
        match step["step"], step.get("by", "mean"):
            case "select", _:
                pass
            case "log", _:
                X = np.log10(X + step.get("offset", 0))
            case "snv", _:
                X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
            case "normalize", by:
                X = X / getattr(np, by)(X, axis=1, keepdims=True)
            case "savgol", _:
                X = savgol_filter(X, step["window"], 2, step.get("derivative", 0))
            case "detrend", _:
                X = X - (polynomials @ np.linalg.lstsq(polynomials, X.T)[0]).T
            case "msc", _:
                reference = np.average(known, axis=0, weights=weights)
                lines = np.array([np.polyfit(reference, row, 1) for row in X])
                X = (X - lines[:, 1:]) / lines[:, :1]
            case "emsc", _:
                design = np.column_stack([np.average(known, 0, weights), polynomials])
                fitted = np.linalg.lstsq(design, X.T)[0]
                X = (X - (polynomials @ fitted[1:]).T) / fitted[0, :, None]
            case "pqn", _:
                X = X / np.median(X / medians(known, weights), axis=1, keepdims=True)
            case "impute", "mean":
                X = np.where(np.isnan(X), np.ma.average(np.ma.masked_invalid(known), 0, weights), X)
            case "impute", "median":
                X = np.where(np.isnan(X), medians(known, weights), X)
            case "impute", "half_min":
                X = np.where(np.isnan(X), np.nanmin(known, axis=0) / 2, X)
            case _:
                raise ValueError(step)
    result[:, columns] = X
    return result


def weight_vector(S, keep):
    w = np.linalg.svd(S, full_matrices=False)[0][:, 0]
    if keep is not None and keep < len(w):
        w = np.sign(w) * np.maximum(np.abs(w) - np.sort(np.abs(w))[-keep - 1], 0)
    return w / np.linalg.norm(w) * np.sign(w[np.abs(w).argmax()])


def nipals(Z, Y, count, keep):
    W, P, Q = [], [], []
    for _ in range(count):
        w = weight_vector(Z.T @ Y, keep)
        t = Z @ w
        p, q = Z.T @ t / (t @ t), Y.T @ t / (t @ t)
        Z, Y = Z - np.outer(t, p), Y - np.outer(t, q)
        W, P, Q = [*W, w], [*P, p], [*Q, q]
    W, P, Q = (np.array(part).T for part in (W, P, Q))
    return W @ np.linalg.inv(P.T @ W), P, Q


def simpls(Z, Y, count, keep):
    S, R = Z.T @ Y, np.empty((Z.shape[1], 0))
    for _ in range(count):
        r = weight_vector(S, keep)
        for _sweep in range(2):
            r = r - R @ ((Z @ R).T @ (Z @ r))
        R = np.column_stack([R, r / np.linalg.norm(Z @ r)])
        V = np.linalg.qr(Z.T @ (Z @ R))[0]
        S = S - V @ (V.T @ S)
    return R, Z.T @ (Z @ R), Y.T @ (Z @ R)


def fit(X, Y, weights, count, scale="standard", algorithm="nipals", scale_y=True, keep=None):
    """`algorithm` may also be "pca"."""
    x_mean, multiplier = scaler(X, weights, scale)
    y_mean, y_scale = moments(Y, weights)
    y_scale = np.where(scale_y & (y_scale > 0), y_scale, 1)
    roots = np.sqrt(weights)[:, None]
    Z, E = roots * (X - x_mean) * multiplier, roots * (Y - y_mean) / y_scale
    if algorithm == "pca":
        R = P = np.linalg.svd(Z, full_matrices=False)[2][:count].T
        Q = np.zeros((Y.shape[1], count))
    elif algorithm == "nipals" or (keep and Y.shape[1] == 1):
        R, P, Q = nipals(Z, E, count, keep)
        lengths = np.linalg.norm(Z @ R, axis=0) if algorithm == "simpls" else 1
        R, P, Q = R / lengths, P * lengths, Q * lengths
    else:
        R, P, Q = simpls(Z, E, count, keep)
        if Y.shape[1] == 1:  # the algorithms then agree, and so must their signs
            signs = np.sign(Q * nipals(Z, E, count, keep)[2])
            R, P, Q = R * signs, P * signs, Q * signs

    def place(X):
        scaled = (X - x_mean) * multiplier
        T = scaled @ R
        return SimpleNamespace(
            values=np.array([y_mean + T[:, :a] @ Q.T[:a] * y_scale for a in range(count + 1)]),
            scores=T,
            t2=(T**2 / ((Z @ R) ** 2).sum(axis=0) * dof(weights)).sum(axis=1),
            q=((scaled - T @ P.T) ** 2).sum(axis=1),
        )

    coefficients = multiplier[:, None] * (R @ Q.T) * y_scale
    return SimpleNamespace(R=R, P=P, Q=Q, y_scale=y_scale, coefficients=coefficients, place=place)


def cross_validate(X, Y, assignment, count, weights=None, strata=None, steps=(), **settings):
    """`assignment` is repeats x n fold numbers; `strata` are the classes to balance, if any."""
    weights = np.ones(len(X)) if weights is None else weights

    def weights_of(rows):
        return weights[rows] if strata is None else balanced(weights[rows], strata[rows])

    def fit_on(rows):
        prepared = preprocessed(X, rows, weights, steps)
        return fit(prepared[rows], Y[rows], weights_of(rows), count, **settings), prepared

    everyone = np.ones(len(X), dtype=bool)
    final, prepared = fit_on(everyone)
    values = np.empty((len(assignment), count + 1, *Y.shape))
    scores = np.empty((*assignment.shape, count))
    t2, q, coefficients = np.empty(assignment.shape), np.empty(assignment.shape), []
    for repeat, fold_of in enumerate(assignment):
        for fold in np.unique(fold_of):
            held = fold_of == fold
            model, rows = fit_on(~held)
            placed = model.place(rows[held])
            agreement = (model.Q * final.Q * (model.y_scale / final.y_scale)[:, None]).sum(axis=0)
            values[repeat][:, held] = placed.values
            scores[repeat, held] = placed.scores * np.where(agreement < 0, -1, 1)
            t2[repeat, held], q[repeat, held] = placed.t2, placed.q
            coefficients.append(model.coefficients)

    weights = weights_of(everyone)
    press = (weights @ (values - Y) ** 2).mean(axis=0)
    totals = weights @ (Y - np.average(Y, axis=0, weights=weights)) ** 2
    pooled = settings.get("scale_y", True)
    return SimpleNamespace(
        final=final,
        fitted=final.place(prepared),
        values=values,
        press=press,
        q2=1 - ((press / totals).mean(axis=1) if pooled else press.sum(axis=1) / totals.sum()),
        scores=scores.mean(axis=0),
        t2=t2.mean(axis=0),
        q=q.mean(axis=0),
        coefficient_se=np.sqrt((len(np.unique(assignment)) - 1) * np.var(coefficients, axis=0)),
    )
