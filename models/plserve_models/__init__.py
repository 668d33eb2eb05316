"""The mathematics of plserve: arrays in, frozen values out.

Start at `training.train`, `model.prediction.predict` and `training.comparison.compare`.
None is imported here, so that the command line can read `options` without loading NumPy.
"""

import os

# OpenBLAS's idle threads spin for about 100 ms, on cores that our own threads and the service need.
# This makes it about 3 ms, provided that NumPy has not been imported yet.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "23")
