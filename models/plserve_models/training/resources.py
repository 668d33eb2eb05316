"""What a service needs to know before it runs the library: memory to reserve, code to load."""

from typing import NamedTuple

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.engines import ENGINES, panel
from plserve_models.engines.base import Shape
from plserve_models.model.prediction import predict
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.threads import cores
from plserve_models.options import CompareOptions, PlsOptions, TrainOptions
from plserve_models.preprocessing.gaps import Impute
from plserve_models.training import train
from plserve_models.training.automatic import runs_in_turn
from plserve_models.training.cost import likely_candidates, shape_of

_BASE_BYTES = 2**23
_NUMBERS_PER_GAP = 7
"""The folds list the gaps by row and by column."""


def memory_needed(data: Dataset, options: TrainOptions | CompareOptions) -> int:
    """An upper bound on the bytes that training or comparing takes, beside X itself.

    `python -m benchmarks.reliability memory` sets it beside measured peaks.
    """
    copy = 8 * data.X.size
    if isinstance(options, CompareOptions):
        shape, candidates = likely_candidates(data, options, tested=False)
        parts = [_memory(data.X, shape, candidate) for candidate in candidates]
        predictions = sum(part.predictions for part in parts)
        return copy + predictions + cores() * max(part.model + part.block for part in parts)
    part = _memory(data.X, shape_of(data, options), options)
    if options.engine == "auto":
        at_once = 1 if runs_in_turn(*data.X.shape) else cores()
        # The baseline is trained once the searches have ended.
        baseline, copies = memory_needed(data, options.as_pls()), part.model - _BASE_BYTES
        return copies + max(_BASE_BYTES + at_once * (copies + part.block), baseline)
    if options.nested:
        return copy + cores() * (part.model + part.block)
    # The default outer folds run one after another, each on its own copy of the rows.
    part = part._replace(model=part.model + copy * options.nests)
    refits = ENGINES[options.engine].refits and options.cv is not None
    if refits or options.permutations:
        own_copies = 2 * copy * bool(options.preprocess or options.class_weight)
        return part.model + cores() * (part.block + own_copies)
    return part.model + part.block


class _Memory(NamedTuple):
    model: int
    """Copies of X, and what is found for each sample and feature."""
    block: int
    """What the engine needs on one thread."""
    predictions: int
    """One held-out prediction per sample and repeat."""


def _memory(X: Floats, shape: Shape, options: TrainOptions) -> _Memory:
    n, p, m = shape.n, shape.p, max(shape.m, shape.classes)
    gaps = _count_gaps(X, options)
    copies = 3 + 2 * bool(options.preprocess or gaps) + bool(gaps)
    repeats = options.cv.repeats if options.cv else 1
    results = (n * repeats + p) * (8 * m + 30) + min(n, p) ** 2
    size = options.panel
    choosing = 0 if size is None else panel.memory_needed(n, p, m, size, repeats)
    return _Memory(
        model=_BASE_BYTES + 8 * (copies * n * p + _NUMBERS_PER_GAP * gaps + results),
        block=ENGINES[options.engine].memory_needed(n, p, m, options) + choosing,
        predictions=8 * n * m * repeats,
    )


def _count_gaps(X: Floats, options: TrainOptions) -> int:
    zeros = any(isinstance(step, Impute) and step.zeros for step in options.preprocess)
    fill = Impute(step="impute", zeros=zeros)
    return int(np.count_nonzero(fill.gaps(X))) if fill.has_gaps(X) else 0


def warm_up_common() -> None:
    """Start Numba, and load or compile the loops of PLS on wide data and of every prediction."""
    X = np.random.default_rng(0).standard_normal((12, 20))
    _train_and_predict(X, np.arange(len(X)) % 2)


def warm_up() -> None:
    """Load or compile every loop, so that no request waits for that.

    scikit-learn and SciPy's filters load on first use, since they add 100 MB to a worker.
    """
    warm_up_common()
    X = np.random.default_rng(0).standard_normal((8000, 10))
    for writable in (True, False):
        X.flags.writeable = writable  # Numba compiles separately for read-only uploads.
        _train_and_predict(X, X[:, 0])
    train(Dataset(X=X[:12], y=X[:12, 0]), PlsOptions(panel=2, cv=None))
    gappy, fill = np.where(np.eye(12, 10), np.nan, X[:12]), Impute(step="impute", by="median")
    train(Dataset(X=gappy, y=X[:12, 0]), PlsOptions(preprocess=[fill]))
    for engine in ENGINES.values():
        engine.warm_up()


def _train_and_predict(X: Floats, y: Floats | Integers) -> None:
    model = train(Dataset(X=X, y=y), PlsOptions(n_components=10))
    predict(from_plain(to_plain(model)), Dataset(X=X[:1]))
