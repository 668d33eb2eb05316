"""After `warm_up`, ordinary calls find their loops compiled, and do not stall a service."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import gc
import numba
import numpy as np
from plserve_models.training import warming
from plserve_models.data.dataset import Dataset
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.options import train_options
from plserve_models.model.prediction import predict
from plserve_models.training import train

def loaded():
    loops = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    ours = [loop for loop in loops if loop.__module__.startswith("plserve_models")]
    return {f"{loop.__name__}{types}" for loop in ours for types in loop.signatures}

warming.warm_up()
warming.compile_the_rest()
before = loaded()
assert before
for n, p in [(30, 60), (9000, 8)]:
    X = np.random.default_rng(0).normal(size=(n, p))
    two, three = (np.array(list(names))[np.arange(n) % len(names)] for names in ("ab", "abc"))
    cases = [(y, {}) for y in (two, three, X[:, 0], X[:, :2])] + [(None, {"engine": "pca"})]
    if n < p:
        cases += [(y, {"engine": name}) for y in (two, three) for name in ("perceptron", "svm")]
        cases += [(three, {"engine": "svm", "kernel": "rbf"}), (X[:, 0], {"cv": None})]
    for y, options in cases:
        model = from_plain(to_plain(train(Dataset(X=X, y=y), train_options(options))))
        for rows in (X[:1], X[:5]):
            predict(model, Dataset(X=rows))
print(*sorted(loaded() - before), sep="\\n", end="")
"""


@pytest.mark.slow
def test_training_and_predicting_with_each_engine_load_no_further_loop():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == ""


@pytest.mark.slow
def test_the_rest_is_compiled_until_that_has_once_come_to_its_end(tmp_path):
    def start(instead_of_the_rest):
        script = (
            "from plserve_models.training import warming\n"
            "warming._train_and_predict = lambda *_: None\n"
            f"warming.compile_the_rest = lambda: print('compiling', {instead_of_the_rest})\n"
            "warming.warm_up()"
        )
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return b"compiling" in subprocess.check_output(
            [sys.executable, "-c", script], env=variables
        )

    interrupted, finished = "None", "warming._compiled_last()"
    assert [start(interrupted), start(finished), start(interrupted)] == [True, True, False]
