"""Cross-validated T2 and Q for PCA: each fold finds its components by the Lanczos method."""

import numpy as np

from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.validation.batched.basis import Basis
from plserve_models.validation.batched.distances import HeldOutRows, blank_distances
from plserve_models.validation.batched.plan import Folding, Workload, plan
from plserve_models.validation.batched.plan import memory_needed as memory_of_blocks
from plserve_models.validation.batched.views import FoldView
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import Distances
from plserve_models.validation.training_set import TrainingSet


def lanczos_steps(count: int) -> int:
    """Lanczos steps after which `count` well-separated eigenvalues have converged."""
    return 2 * count + 20


def memory_needed(n: int, p: int, count: int, folding: Folding) -> int:
    """Bytes that finding and validating `count` components takes, beside the copies of X."""
    load = Workload(components=min(lanczos_steps(count), n, p))
    return memory_of_blocks(n, p, load, folding, final_fits=1)


def held_out_distances(
    training_set: TrainingSet, folds: Folds, final_scores: Floats, used: int, work: Work
) -> Distances:
    """Validate as many components as the n x A `final_scores` have, and align signs with them.

    T2 and Q refer to the first `used` components.
    """
    n, count = final_scores.shape
    steps = min(lanczos_steps(count), *training_set.chain.X.shape)
    start = np.random.default_rng(0).standard_normal((1, 1, n))
    distances = blank_distances(folds.repeats, n, count)
    planned = plan(training_set, folds, Workload(components=steps))
    for index, block in enumerate(planned):
        work.check(index / len(planned))
        for view, _columns in block.views(training_set, folds):
            scores, duals, images, lengths = _lanczos(view, start, steps, count, work)
            agreement = np.vecdot(view.responses(final_scores.T[None]).duals, scores)[:, 0]
            held = HeldOutRows.of(view, scores, duals, images)
            held.write(distances, block.repeat, used, np.copysign(lengths, agreement))
    return distances


def _lanczos(
    view: FoldView, start: Floats, steps: int, count: int, work: Work
) -> tuple[Floats, Floats, Floats, Floats]:
    """The `count` leading eigenvectors of ZZ'Ω, by Lanczos with full reorthogonalisation.

    Returns the unit scores, their duals and images (each F x 1 x A x L), and F x A singular values.
    """
    space = view.space
    image = space.kernel(view.responses(start).duals[:, :, 0])
    basis = Basis(image.shape[:2], steps, image.shape[-1])
    images = np.empty_like(basis.vectors)
    for step in range(steps):
        work.check()
        basis.extend(space, image)
        image = images[:, :, step] = space.kernel(basis.last_dual)
    values, vectors = np.linalg.eigh(basis.duals @ images.swapaxes(-1, -2))
    leading = vectors.swapaxes(-1, -2)[:, :, ::-1][:, :, :count].copy()
    lengths = np.sqrt(np.maximum(values[:, 0, ::-1][:, :count], 0))
    return leading @ basis.vectors, leading @ basis.duals, leading @ images, lengths
