"""Advance all folds together, with matrix-matrix products on one shared copy of X.

A recurrence (PLS, or the principal components that calibrate T2 and Q) is written once against a
`Space`. A `FoldView` ties a space to a block of folds, and `plan` picks the cheapest kind by shape.
"""
