"""Gaussian kernels on principal components, for kernel PLS (Rosipal and Trejo 2001, JMLR 2:97)."""

import numpy as np

from plserve_models.engines.auto.candidates import KernelShape
from plserve_models.numerics.arrays import Floats
from plserve_models.validation.subspace import Subspace

_JITTER = 1e-8


def projection(principal: Subspace, shape: KernelShape) -> Floats:
    """The p x r map from scaled rows to principal scores u, sized for a kernel exp(-|u - v|²)."""
    variances = principal.score_variance ** (1 - shape.whitening)
    factors = shape.gamma / (2 * variances.sum()) * variances / principal.score_variance
    return np.asarray(principal.rotations.T * np.sqrt(factors))


def gaussian(points: Floats, centres: Floats) -> Floats:
    """n x c values of exp(-|u - v|²), for n x r points u and c x r centres v."""
    exponents = (2 * points) @ centres.T
    exponents -= np.vecdot(points, points)[:, None]
    exponents -= np.vecdot(centres, centres)
    return np.asarray(np.exp(exponents, out=exponents))


def whitener(centres: Floats) -> Floats:
    """The c x c matrix W for which the rows of `gaussian` times W have the kernel as dot products.

    That is exact for the centres. For other points it is Nyström's approximation
    (Williams and Seeger 2001, NIPS 13:682).
    """
    kernel = gaussian(centres, centres) + _JITTER * np.eye(len(centres))
    return np.linalg.inv(np.linalg.cholesky(kernel)).T
