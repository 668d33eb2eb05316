"""Time plserve beside its peers, in one run and on the same work. Run with `make bench`."""

# Before NumPy, as in the service, so that its setting for idle BLAS threads holds for both sides.
import plserve_models  # noqa: F401
