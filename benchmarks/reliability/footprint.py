"""Peak memory beside its estimate, and how long work goes on once cancelled. Linux only."""

import ctypes
import multiprocessing
import re
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.data import latent
from plserve_models import training
from plserve_models.data.dataset import Dataset
from plserve_models.errors import Cancelled
from plserve_models.numerics.work import Work
from plserve_models.options import CompareOptions, parse, train_options
from plserve_models.training import comparison, resources

MB = 2**20


@dataclass(frozen=True)
class Case:
    n: int
    p: int
    options: dict = field(default_factory=dict)
    classes: int = 0
    responses: int = 1
    compare: bool = False

    def data(self):
        X, Y = latent(self.n, self.p, self.responses)
        if self.options.get("engine") == "pca":
            return Dataset(X=X)
        if self.classes:
            return Dataset(X=X, y=Y[:, 0].argsort().argsort() * self.classes // self.n)
        return Dataset(X=X, y=Y)

    def parsed(self):
        fields = self.options | ({"task": "classification"} if self.classes else {})
        return parse(CompareOptions, fields) if self.compare else train_options(fields)


def _steps(*names):
    return {"preprocess": [{"step": name} for name in names]}


_FIVE = {"cv": {"folds": 5}}
_PERCEPTRON = {"engine": "perceptron", "max_epochs": 10}
_SVM = {"engine": "svm", "C": 1}
CASES = {
    "usual": Case(62, 2000, classes=2),
    "wide": Case(200, 20_000),
    "very wide": Case(20, 400_000),
    "tall": Case(100_000, 100),
    "very tall": Case(500_000, 4),
    "square": Case(2000, 2000),
    "leave-one-out of 2,000": Case(2000, 200, {"cv": {"folds": "loo"}}),
    "50 classes": Case(5000, 200, classes=50),
    "50 classes, wide": Case(200, 5000, _FIVE, classes=50),
    "30 classes, leave-one-out": Case(200, 10_000, {"max_components": 3}, classes=30),
    "200 responses": Case(2000, 300, responses=200),
    "100 responses, wide": Case(60, 20_000, _FIVE, responses=100),
    "100 components": Case(300, 4000, {"max_components": 100}),
    "100 components, tall": Case(20_000, 120, {"n_components": 100}),
    "30 repeats": Case(10_000, 50, {"cv": {"folds": 5, "repeats": 30}}, classes=3),
    "permutations": Case(62, 2000, {"permutations": 2000}, classes=2),
    "permutations, tall": Case(20_000, 50, {"permutations": 50}),
    "permutations, 10 classes": Case(2000, 100, {"permutations": 300}, classes=10),
    "permutations, 600 samples": Case(600, 1000, {"permutations": 300}),
    "nested": Case(100, 30_000, _FIVE | {"nested": True}),
    "sparse": Case(100, 10_000, {"keep": 50}),
    "sparse, small": Case(62, 2000, {"keep": "auto"}, classes=2),
    "sparse, tall": Case(20_000, 100, {"keep": 10}),
    "steps per row": Case(100, 50_000, _FIVE | _steps("normalize", "savgol", "snv")),
    "steps per fold": Case(100, 50_000, _FIVE | _steps("impute", "pqn", "msc")),
    "PCA, small": Case(62, 2000, {"engine": "pca"}),
    "PCA, wide": Case(200, 20_000, {"engine": "pca"}),
    "PCA, tall": Case(100_000, 50, {"engine": "pca", "n_components": 30}),
    "perceptron, wide": Case(100, 50_000, _PERCEPTRON | _FIVE | {"scale": "standard"}, 2),
    "perceptron, tall": Case(100_000, 50, _PERCEPTRON, classes=5),
    "perceptron, dual": Case(5000, 200, _PERCEPTRON | {"algorithm": "dual"}, classes=2),
    "perceptron, permutations": Case(500, 50, _PERCEPTRON | {"permutations": 300}, classes=2),
    "perceptron, steps per fold": Case(100, 50_000, _PERCEPTRON | _FIVE | _steps("pqn"), 2),
    "SVM, wide": Case(100, 50_000, {"engine": "svm"} | _FIVE, classes=2),
    "SVM, tall": Case(50_000, 50, _SVM | _FIVE, classes=2),
    "SVM, tall, 5 classes": Case(30_000, 10, _SVM | _FIVE, classes=5),
    "SVM, RBF": Case(3000, 50, _SVM | _FIVE | {"kernel": "rbf", "gamma": 0.02}, classes=3),
    "auto": Case(150, 1500, {"engine": "auto"}, classes=3),
    "comparison": Case(60, 20_000, {"cv": {"folds": 2}}, classes=2, compare=True),
}
"""Each presses on another term of the estimate."""

LARGEST = {
    "wide": Case(500, 100_000),
    "tall": Case(500_000, 100),
    "PCA": Case(5000, 10_000, {"engine": "pca"}),
    "steps per fold": Case(500, 100_000, _steps("impute", "pqn")),
    "sparse": Case(500, 100_000, {"keep": 50}),
    "perceptron": Case(500_000, 100, {"engine": "perceptron"}, classes=2),
    "SVM, linear": Case(500_000, 100, {"engine": "svm"}, classes=2),
    "SVM, RBF": Case(8000, 100, {"engine": "svm", "kernel": "rbf"}, classes=2),
}


@dataclass(frozen=True)
class Footprint:
    peak: int
    """Resident bytes beyond those of the data and the loaded code."""
    estimate: int
    seconds: float
    finished: bool
    longest_deaf: float
    """The longest that any thread went without asking whether the work was cancelled."""


def measure(case, most_seconds=600):
    """Run a case in a fresh process, and cancel it after `most_seconds`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.warm"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_measure_here, case, most_seconds).result()


def _measure_here(case, most_seconds):
    data, options = case.data(), case.parsed()
    before = _reset_peak()
    watch = _Watch(most_seconds)
    finished = False
    with suppress(Cancelled):
        run = comparison.compare if case.compare else training.train
        run(data, options, work=Work(cancelled=watch.is_over))
        finished = True
    watch.is_over()
    peak, seconds = _status("VmHWM") - before, time.perf_counter() - watch.started
    estimate = resources.memory_needed(data, options)
    return Footprint(peak, estimate, seconds, finished, watch.longest)


class _Watch:
    def __init__(self, most_seconds):
        self.started = self._latest = time.perf_counter()
        self.longest = 0.0
        self._deadline = self.started + most_seconds
        self._caller, self._own = threading.get_ident(), threading.local()

    def is_over(self):
        now = time.perf_counter()
        # The calling thread only waits while others compute.
        waits = threading.get_ident() == self._caller
        since = self._latest if waits else getattr(self._own, "asked", now)
        self.longest = max(self.longest, now - since)
        self._latest = self._own.asked = now
        return now > self._deadline


def _reset_peak():
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _status(name):
    return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def _rows(cases, most_seconds):
    yield "Case", "n x p", "Matrix, MB", "Peak, MB", "Reserved, MB", "Run, s", "Slowest to stop, s"
    for name, case in cases.items():
        found = measure(case, most_seconds)
        sizes = np.array([8 * case.n * case.p, found.peak, found.estimate]) / MB
        yield (
            name,
            f"{case.n:,} x {case.p:,}",
            *(f"{size:,.0f}" for size in sizes),
            f"{found.seconds:.1f}{'' if found.finished else ' (cancelled)'}",
            f"{found.longest_deaf:.1f}",
        )


def memory():
    return _rows(CASES, 20)


def largest():
    return _rows(LARGEST, 12)


def growth():
    """Ten times one size, with the others held."""
    yield "Ten times the", "From", "Time", "Memory"
    pairs = {
        ("samples", "10,000 x 100"): [Case(n, 100) for n in (10_000, 100_000)],
        ("features", "100 x 5,000"): [Case(100, p) for p in (5000, 50_000)],
        ("classes", "5, on 5,000 x 200"): [Case(5000, 200, classes=k) for k in (5, 50)],
        ("folds", "10, on 1,000 x 1,000"): [
            Case(1000, 1000, {"cv": {"folds": folds}}) for folds in (10, 100)
        ],
    }
    for names, cases in pairs.items():
        small, large = map(measure, cases)
        yield *names, f"{large.seconds / small.seconds:.1f}x", f"{large.peak / small.peak:.1f}x"
