"""Time plserve beside its peers, in one run and on the same work. Run with `make bench`."""

from plserve.runtime import tuning

# Before NumPy is imported, as in the server. It holds for both sides of a race.
tuning.shorten_blas_spin()
