"""The kernels, as functions of the inner products of rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from plserve_models.numerics.arrays import Floats, blocks
from plserve_models.numerics.threads import large_product
from plserve_models.numerics.work import Work

LARGEST_KERNEL_VALUE = 1e100
CACHED_ENTRIES = 2**18

_PRODUCTS_BETWEEN_CHECKS = 4_000_000_000


def row_products(left: Floats, right: Floats, work: Work) -> Floats:
    """`left` times `right` transposed, in blocks between which the work can be cancelled."""
    products = np.empty((len(left), len(right)))
    for some in blocks(len(left), _PRODUCTS_BETWEEN_CHECKS // (right.size + 400 * len(right))):
        work.check()
        with large_product(2 * len(left[some]) * right.size):
            np.matmul(left[some], right.T, out=products[some])
    return products


@dataclass(frozen=True)
class Kernel:
    """x.z, (gamma x.z + 1)^degree, or exp(-gamma |x - z|^2)."""

    name: Literal["linear", "poly", "rbf"]
    gamma: float
    degree: int

    @np.errstate(over="ignore")
    def of(self, products: Floats, left: Floats, right: Floats, work: Work) -> Floats:
        """The kernel of two sets of rows, from their products and their squared lengths."""
        if self.name == "linear":
            return products
        kernel = np.empty(products.shape)
        for some in blocks(len(left), CACHED_ENTRIES // max(len(right), 1)):
            work.check()
            if self.name == "poly":
                self._polynomial(products[some], kernel[some])
            else:
                self._radial(products[some], left[some], right, kernel[some])
        return kernel

    def _radial(self, products: Floats, left: Floats, right: Floats, out: Floats) -> None:
        np.subtract(products, left[:, None] / 2, out=out)
        out -= right / 2
        out *= 2 * self.gamma
        # Below -700 the result is as good as 0, and far slower to compute.
        np.exp(out.clip(-700, 0, out=out), out=out)

    def _polynomial(self, products: Floats, out: Floats) -> None:
        base = products * self.gamma
        base += 1
        # A wild sample gets a huge value, never an infinite one.
        largest = (2 * LARGEST_KERNEL_VALUE) ** (1 / self.degree)
        out[:] = base.clip(-largest, largest, out=base)
        for _ in range(self.degree - 1):
            out *= base

    def spread(self, size: float) -> float:
        """K(x, x) - K(x, z) for orthogonal rows of squared length `size`: the scale for C."""
        if self.name == "linear":
            return size
        if self.name == "rbf":
            return float(-np.expm1(-2 * self.gamma * size))
        return float(np.expm1(min(self.degree * np.log1p(self.gamma * size), 700)))
