"""Load or compile the loops ahead of a service's first calls."""

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.engines import ENGINES
from plserve_models.model.prediction import predict
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled, is_cached
from plserve_models.options import PlsOptions
from plserve_models.preprocessing.gaps import Impute
from plserve_models.training import train


def warm_up() -> None:
    """Load the most used loops, and compile all others unless an earlier process has.

    A loop that is on disk loads in milliseconds when a call first needs it. scikit-learn and
    SciPy's filters load on first use too, since they add 100 MB to a worker.
    """
    X = np.random.default_rng(0).standard_normal((12, 20))
    _train_and_predict(X, np.arange(len(X)) % 2)
    if not is_cached(_compiled_last):
        compile_the_rest()


def compile_the_rest() -> None:
    """Load or compile the loops of tall data, panels, gaps and the other engines."""
    X = np.random.default_rng(0).standard_normal((8000, 10))
    for writable in (True, False):
        X.flags.writeable = writable  # Numba compiles separately for read-only uploads.
        _train_and_predict(X, X[:, 0])
    train(Dataset(X=X[:12], y=X[:12, 0]), PlsOptions(panel=2, cv=None))
    gappy, fill = np.where(np.eye(12, 10), np.nan, X[:12]), Impute(step="impute", by="median")
    train(Dataset(X=gappy, y=X[:12, 0]), PlsOptions(preprocess=[fill]))
    for engine in ENGINES.values():
        engine.warm_up()
    _compiled_last()


@compiled
def _compiled_last() -> None:
    """It does nothing. Its place in Numba's cache shows that the loops before it are there."""


def _train_and_predict(X: Floats, y: Floats | Integers) -> None:
    model = train(Dataset(X=X, y=y), PlsOptions(n_components=10))
    predict(from_plain(to_plain(model)), Dataset(X=X[:1]))
