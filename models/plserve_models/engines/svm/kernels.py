"""The kernels, as functions of the inner products of rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from plserve_models.arrays import Floats

LARGEST_KERNEL_VALUE = 1e100


@dataclass(frozen=True)
class Kernel:
    """x.z, (gamma x.z + 1)^degree, or exp(-gamma |x - z|^2)."""

    name: Literal["linear", "poly", "rbf"]
    gamma: float
    degree: int

    def of(self, products: Floats, left: Floats, right: Floats) -> Floats:
        """The kernel of two sets of rows, from their products and their squared lengths."""
        if self.name == "linear":
            return products
        with np.errstate(over="ignore"):
            if self.name == "poly":
                return self._polynomial(products)
            exponents = products - left[:, None] / 2
            exponents -= right / 2
            exponents *= 2 * self.gamma
        # Below -700 the result is as good as 0, and far slower to compute.
        return np.exp(exponents.clip(-700, 0, out=exponents), out=exponents)

    def _polynomial(self, products: Floats) -> Floats:
        base = products * self.gamma
        base += 1
        # A wild sample gets a huge value, never an infinite one.
        largest = (2 * LARGEST_KERNEL_VALUE) ** (1 / self.degree)
        base.clip(-largest, largest, out=base)
        power = base.copy() if self.degree > 2 else base
        for _ in range(self.degree - 1):
            power *= base
        return power

    def spread(self, size: float) -> float:
        """How far a row's kernel with itself exceeds that with an unrelated row.

        `size` is the mean squared length of the rows.
        """
        if self.name == "linear":
            return size
        if self.name == "rbf":
            return float(-np.expm1(-2 * self.gamma * size))
        return float(np.expm1(min(self.degree * np.log1p(self.gamma * size), 700)))
