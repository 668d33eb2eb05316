"""Fit nirs4all-aom's AOMRidgeBlender at its defaults, in that library's own environment.

python aom.py TASK.npz      # holds X, y and X_test; prints the fit's seconds and the predictions
"""

import json
import sys
import time

import numpy as np
from aom_nirs.ridge import AOMRidgeBlender

if __name__ == "__main__":
    task = np.load(sys.argv[1])
    X, y = task["X"], task["y"]
    start, cpu_start = time.perf_counter(), time.process_time()
    model = AOMRidgeBlender().fit(X, y)
    seconds = {"wall": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
    print(json.dumps(seconds | {"values": np.ravel(model.predict(task["X_test"])).tolist()}))
