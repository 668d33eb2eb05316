"""Time plserve beside its peers, in one run and on the same work. Run with `make bench`."""
