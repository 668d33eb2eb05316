"""Wilson's (1927) 95% score interval of a share."""

import math

Z_95 = 1.959964


def wilson_interval(share: float, n: float) -> list[float]:
    """[lower, upper] for a share of n independent trials."""
    spread = Z_95**2 / n
    middle, half = share + spread / 2, math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    lower, upper = (middle - half) / (1 + spread), (middle + half) / (1 + spread)
    return [lower if share > 0 else 0.0, upper if share < 1 else 1.0]  # free of rounding error


def effective_trials(share: float, interval: list[float]) -> float:
    """The n for which `wilson_interval` gives this interval."""
    lower, upper = interval
    spread = (share**2 + (1 - share) ** 2) / (lower * upper + (1 - lower) * (1 - upper)) - 1
    return Z_95**2 / spread
