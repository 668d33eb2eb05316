"""Array types, compiled loops, threads, and the `Work` argument of long computations."""
