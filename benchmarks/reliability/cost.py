"""The estimate that limits work and orders the queues, beside measured processor time."""

import time

from benchmarks.reliability.footprint import Case
from plserve_models import training
from plserve_models.numerics.threads import cores, share_among
from plserve_models.numerics.work import Work
from plserve_models.training import comparison, warming
from plserve_models.training.cost import seconds_needed

_FIVE = {"cv": {"folds": 5}}
_RBF = {"engine": "svm", "kernel": "rbf"}
CASES = {
    "PLS, wide": Case(150, 30_000),
    "PLS, tall": Case(200_000, 60),
    "PLS, permutations": Case(100, 1000, {"permutations": 300}, classes=2),
    "PLS, tall permutations": Case(5000, 200, {"permutations": 200}),
    "PLS, 8 responses": Case(300, 400, {"permutations": 100}, responses=8),
    "PLS, balanced": Case(80, 1000, {"permutations": 20, "class_weight": "balanced"}, classes=3),
    "PLS, nested": Case(80, 700, {"nested": True}),
    "PLS, steps per fold": Case(120, 2000, {"preprocess": [{"step": "msc"}]}),
    "PLS, nested steps": Case(80, 700, {"nested": True, "preprocess": [{"step": "msc"}]}),
    "Sparse PLS, nested permutations": Case(
        200, 500, {"keep": "auto", "nested": True, "permutations": 20} | _FIVE
    ),
    "Perceptron, wide": Case(80, 3000, {"engine": "perceptron", "permutations": 30}, classes=2),
    "Perceptron, tall": Case(3000, 30, {"engine": "perceptron"}, classes=3),
    "SVM, linear": Case(100, 2000, {"engine": "svm", "permutations": 10}, classes=2),
    "SVM, linear, tall": Case(30_000, 30, {"engine": "svm"} | _FIVE, classes=2),
    "SVM, RBF": Case(1200, 100, _RBF | _FIVE, classes=3),
    "PCA": Case(1500, 3000, {"engine": "pca"}),
    "/compare, classes": Case(62, 2000, classes=2, compare=True),
    "/compare, classes, tall": Case(300, 20, classes=2, compare=True),
    "/compare, quantities": Case(150, 700, compare=True),
}


def measure(case):
    """Estimated and measured seconds, on one thread."""
    data, options = case.data(), case.parsed()
    run = comparison.compare if case.compare else training.train
    started = time.process_time()
    run(data, options, work=Work(fan_out=None))
    measured = time.process_time() - started
    return seconds_needed(data, options, tested=False), measured


def cost():
    share_among(cores())
    warming.warm_up()
    warming.compile_the_rest()
    measure(Case(30, 10, _RBF, classes=2))  # loads scikit-learn
    yield "Case", "n x p", "Estimated, s", "Measured, s", "Ratio"
    for name, case in CASES.items():
        estimated, measured = measure(case)
        figures = (f"{each:.2f}" for each in (estimated, measured, estimated / measured))
        yield name, f"{case.n:,} x {case.p:,}", *figures
