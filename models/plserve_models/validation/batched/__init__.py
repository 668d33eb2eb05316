"""Fit all folds together, with matrix-matrix products on one shared copy of X.

Each algorithm (NIPALS, SIMPLS, Lanczos) is written once against a `Space`. A `FoldView` builds the
space for a block of folds, and `plan` picks the cheapest kind for the shape of the data.

Axes: F folds, D draws of a permutation test, A components, m responses, and L coordinates of a
score vector (n or p, by the space). docs/architecture.md has a glossary and a worked example.
"""
