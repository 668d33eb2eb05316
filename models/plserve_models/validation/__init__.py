"""Folds and permutations, and the metrics, limits and intervals that held-out rows give."""
