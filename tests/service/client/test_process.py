"""Importing the library and using the client leave the user's process as it was."""

import os
import subprocess
import sys

PROGRAM = """
import gc, logging, os, signal, sys, warnings

environment = dict(os.environ)
import plserve, plserve_models
assert dict(os.environ) == environment

# What these libraries do to a process on import is their own affair.
import httpx, joblib, numba, numpy as np, pandas as pd, polars
import scipy.linalg, scipy.sparse, scipy.special
from threadpoolctl import threadpool_info

def state():
    root = logging.getLogger()
    return {
        "environment": dict(os.environ),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "blas": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "logging": (root.level, list(root.handlers), warnings.showwarning),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "warnings": list(warnings.filters),
        "numpy": (np.geterr(), np.get_printoptions()),
        "switch interval": sys.getswitchinterval(),
    }

before, switched = state(), []
gc.disable = lambda: switched.append("gc")  # Even for a moment: other threads would feel it.

import plserve_models.model.prediction, plserve_models.training.comparison

frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("abcy"))
with plserve.Client(sys.argv[1]) as lab:
    model = lab.train(frame, target="y")
    assert len(plserve.to_csv(lab.predict(model.model_id, frame)).splitlines()) == 21

after = state()
changed = [name for name in before if before[name] != after[name]]
assert not changed and not switched, (changed, switched)
"""


def test_the_library_and_the_client_change_nothing_in_the_process(server):
    environment = {n: v for n, v in os.environ.items() if not n.startswith("OPENBLAS_")}
    command = [sys.executable, "-c", PROGRAM, server.url]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
