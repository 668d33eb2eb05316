"""The mathematics of plserve: arrays in, frozen values out.

Start at `training.train`, `model.prediction.predict` and `training.comparison.compare`.
None is imported here, so that the command line can read `options` without loading NumPy.
"""
