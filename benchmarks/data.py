"""Seeded data for the benchmarks."""

import numpy as np

from plserve_models.arrays import Floats


def latent(n: int, p: int, m: int = 1, seed: int = 0) -> tuple[Floats, Floats]:
    """n x p features and n x m responses that share 25 factors of falling size, plus noise."""
    random = np.random.default_rng([seed, n, p])
    factors = random.standard_normal((n, 25)) * 0.8 ** np.arange(25)
    X = factors @ random.standard_normal((25, p))
    X += 0.5 * random.standard_normal((n, p))
    X += random.uniform(10, 20, p)
    return X, factors @ random.standard_normal((25, m)) + 0.3 * random.standard_normal((n, m))


def dealt_folds(n: int, count: int | None) -> list[int]:
    """Fold IDs that both sides can be given; None leaves one out."""
    return (np.arange(n) % (count or n)).tolist()
