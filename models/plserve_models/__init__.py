"""The mathematics of plserve: arrays in, frozen values out.

Start at `training.train`, `prediction.predict` and `comparison.compare`. Nothing is imported
here, so that the command line can read `options` without loading NumPy.
"""
