"""The library against ikpls and scikit-learn."""

from collections.abc import Iterator
from functools import partial

from benchmarks.data import dealt_folds, latent
from benchmarks.pls_peers import ikpls_settings, sklearn_press
from benchmarks.race import Race
from plserve_models import cohort
from plserve_models.arrays import Floats
from plserve_models.dataset import Dataset
from plserve_models.engines.pls.recipe import Recipe
from plserve_models.engines.pls.validation import cross_validate
from plserve_models.folds import split
from plserve_models.options import CrossValidation, PlsOptions
from plserve_models.training import train
from plserve_models.work import Work, computing

# n, p, folds (None leaves one out), components, target
_CROSS_VALIDATIONS = [
    (62, 2000, None, 10, 10),
    (60, 401, None, 10, 15),
    (200, 20_000, None, 10, 12),
    (200, 20_000, 10, 10, 4),
    (1000, 1000, 10, 20, 2.5),
    (100_000, 200, 10, 20, 2.5),
]


def title(n: int, p: int, folds: int | None) -> str:
    return f"{f'{folds} folds' if folds else 'leave-one-out'}, {n:,} x {p:,}"


def our_press(X: Floats, Y: Floats, folds: list[int], count: int) -> Floats:
    """From the raw arrays, checks included, with each row's held-out scores and Q kept too."""
    options = PlsOptions(n_components=count)
    with computing():
        samples = cohort.gather(Dataset(X=X, y=Y), options)
        given, _ = split(samples.problem, CrossValidation(folds=folds), 0, samples.fitted)
        return cross_validate(
            samples.problem, given, Recipe.of(options, count, None), Work()
        ).press[1:]


def races() -> Iterator[Race]:
    for n, p, n_folds, count, target in _CROSS_VALIDATIONS:
        work = (*latent(n, p), dealt_folds(n, n_folds), count)
        peers = ikpls_settings(*work)
        if n * p < 1e6:
            peers["scikit-learn"] = partial(sklearn_press, *work)
        yield Race(
            name=f"PLS, {title(n, p, n_folds)}, {count} components",
            ours=partial(our_press, *work),
            peers=peers,
            target=target,
            operations=min(4 * n * p * count * (n_folds or n), n * p * (p + 2 * count)),
        )
    yield _permutations()


def _permutations() -> Race:
    X, Y = latent(62, 2000)
    options = PlsOptions(n_components=5, permutations=1000)

    def best_q2(press: Floats) -> float:
        return float(1 - press.min() / ((Y - Y.mean()) ** 2).sum())

    settings = ikpls_settings(X, Y, dealt_folds(62, None), 5)
    return Race(
        name=f"1,000 permutations, {title(62, 2000, None)}, 5 components",
        ours=lambda: train(Dataset(X=X, y=Y), options).summary.permutation.observed,
        peers={name: lambda call=call: best_q2(call()) for name, call in settings.items()},
        peer_times=1000,
        target=200,
        operations=62**3 * (2000 + 2 * 5 * 1000),
    )
