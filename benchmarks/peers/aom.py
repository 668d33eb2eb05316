"""Fit nirs4all-aom's AOMRidgeBlender at its defaults, in that library's own environment.

python aom.py TASK.npz      # holds X and y; prints the CPU seconds of the fit
"""

import sys
import time

import numpy as np
from aom_nirs.ridge import AOMRidgeBlender

if __name__ == "__main__":
    task = np.load(sys.argv[1])
    X, y = task["X"], task["y"]
    start = time.process_time()
    AOMRidgeBlender().fit(X, y)
    print(time.process_time() - start)
