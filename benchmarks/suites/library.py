"""The library against ikpls, scikit-learn and R."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import Perceptron

from benchmarks.data import dealt_folds, latent, overlapping, title
from benchmarks.peers import r
from benchmarks.peers.pls import ikpls_settings, sklearn_press
from benchmarks.race import Race
from benchmarks.stage import Row, Stage
from plserve_models.data.dataset import Dataset
from plserve_models.engines.perceptron import rule
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.engines.pls.validation import cross_validate
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work
from plserve_models.options import CrossValidation, PlsOptions, Scale
from plserve_models.training import sample_selection, train
from plserve_models.validation.folds import split

TITLE = "The library"

# n, p, folds (None leaves one out), components, target
_CROSS_VALIDATIONS = [
    (62, 2000, None, 10, 10),
    (60, 401, None, 10, 15),
    (200, 20_000, None, 10, 12),
    (200, 20_000, 10, 10, 4),
    (1000, 1000, 10, 20, 2.5),
    (100_000, 200, 10, 20, 2.5),
]
_MOST_CELLS_FOR_SLOW_PEERS = 200_000
_EPOCHS = 20


def rows() -> Iterator[Row]:
    for n, p, folds, count, target in _CROSS_VALIDATIONS:
        name = f"PLS, {title(n, p, folds)}, {count} components"
        yield Row(name, _cross_validation, n, p, folds, count, target)
    name = f"PLS, only centred, {title(200, 20_000, None)}, 10 components"
    yield Row(name, _centred, 200, 20_000, 10)
    name = f"1,000 permutations of {title(62, 2000, None)}, 5 components"
    yield Row(name, _permutations, 62, 2000, 5, 1000)
    for n, p in [(100_000, 50), (5000, 2000)]:
        yield Row(f"Perceptron, {n:,} x {p:,}, {_EPOCHS} epochs", _perceptron, n, p)


def _our_press(
    X: Floats, Y: Floats, folds: list[int], count: int, scale: Scale = "standard"
) -> Floats:
    """From the raw arrays, checks included, with each row's held-out scores and Q kept too."""
    options = PlsOptions(n_components=count, scale=scale)
    with computing():
        samples = sample_selection.select_samples(Dataset(X=X, y=Y), options)
        given, _ = split(samples.training_set, CrossValidation(folds=folds), 0, samples.fitted)
        settings = PlsSettings.of(options, count, None)
        return cross_validate(samples.training_set, given, settings, Work()).press[1:]


def _cross_validation(
    stage: Stage, n: int, p: int, folds: int | None, count: int, target: float
) -> Race:
    has_slow_peers = n * p <= _MOST_CELLS_FOR_SLOW_PEERS
    n, p = stage.shape(n, p)
    work = (*latent(n, p), dealt_folds(n, folds), count)
    peers = ikpls_settings(*work)
    if has_slow_peers:
        peers["scikit-learn"] = partial(sklearn_press, *work)
        peers |= r.settings(stage.folder(), *work)
    return Race(
        ours=partial(_our_press, *work),
        peers=peers,
        target=target,
        # X'X and the held-out scores; or two products with X for each fold and component.
        operations=n * p * (p + 2 * count) if n > p else 4 * n * p * count * (folds or n),
    )


def _centred(stage: Stage, n: int, p: int, count: int) -> Race:
    n, p = stage.shape(n, p)
    work = (*latent(n, p), dealt_folds(n, None), count)
    peers = ikpls_settings(*work, scaled=False)
    return Race(ours=partial(_our_press, *work, "center"), peers=peers, target=25)


def _permutations(stage: Stage, n: int, p: int, count: int, draws: int) -> Race:
    n, p, draws = stage.shape(n, p, draws)
    X, Y = latent(n, p)
    options = PlsOptions(n_components=count, permutations=draws)
    return Race(
        ours=lambda: train(Dataset(X=X, y=Y), options).summary.permutation.observed,
        peers=ikpls_settings(X, Y, dealt_folds(n, None), count),
        peer_values=lambda press: 1 - press.min() / ((Y - Y.mean()) ** 2).sum(),
        peer_times=draws,
        target=500,
        # For each fold, its Gram matrix and a product with that for each draw and component.
        operations=n**3 * (p + 2 * count * draws),
        note=f"the peer's time is one draw's, times {draws:,}; ours includes the model",
    )


def _perceptron(stage: Stage, n: int, p: int) -> Race:
    X, signs = overlapping(*stage.shape(n, p))

    def ours() -> tuple[Floats, Floats]:
        with computing():
            return rule.train(X, signs[None], _EPOCHS).hyperplanes(averaged=False)

    peer = Perceptron(shuffle=False, tol=None, max_iter=_EPOCHS)
    return Race(
        ours=ours,
        peers={"scikit-learn": partial(peer.fit, X, signs)},
        our_values=lambda hyperplane: np.append(*hyperplane),
        peer_values=lambda fitted: np.append(fitted.coef_, fitted.intercept_),
        target=3,
    )
