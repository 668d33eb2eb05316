"""The perceptron engine: one hyperplane for two classes, else one for each against the rest."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.engines import refitting
from plserve_models.engines.base import Cost, EngineResult, Fit, Hyperplane, Shape
from plserve_models.engines.perceptron import epochs, rule
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.numerics.arrays import LARGEST_VALUE, Axes, Floats, Integers
from plserve_models.numerics.work import Work
from plserve_models.options import PerceptronOptions
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.results import Convergence, Notice
from plserve_models.validation.batched.plan import Folding
from plserve_models.validation.subspace import Subspace
from plserve_models.validation.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class PerceptronFit(Fit):
    """The hyperplanes, and how training came to them."""

    dual_coefficients: Annotated[Floats, Axes("fitted m")]
    mistakes_per_epoch: Annotated[Integers, Axes("epochs", whole=True)]

    def __post_init__(self) -> None:
        if self.hyperplane is None:
            raise ValueError("a perceptron needs a hyperplane")

    def component_fields(
        self, subspace: Subspace, scores: Floats, Y: Floats | None
    ) -> dict[str, Any]:
        return {} if Y is None else {"dual_coefficients": self.dual_coefficients}

    def plot_fields(self) -> dict[str, Any]:
        return {"mistakes_per_epoch": self.mistakes_per_epoch}


class Perceptron(refitting.RefittedClassifier[PerceptronOptions]):
    """The perceptron has nothing to tune, so cross-validation only measures its accuracy."""

    fit_type = PerceptronFit

    def refitter(self, training_set: TrainingSet, options: PerceptronOptions) -> "_Refitter":
        return _Refitter(options)

    def fit(
        self, data: Scaled, targets: Targets, options: PerceptronOptions, work: Work
    ) -> EngineResult:
        steps = (2 * targets.Y.T - 1) * data.weights
        start = _start(options, data.Z, data.weights, len(steps))
        perceptrons = _train(data.Z, steps, start, options, work)
        weights, biases = perceptrons.hyperplanes()
        rate = options.learning_rate
        fit = PerceptronFit(
            hyperplane=Hyperplane(np.ascontiguousarray(rate * weights), rate * biases),
            dual_coefficients=np.ascontiguousarray(
                (rate * perceptrons.progress.updates * data.weights).T
            ),
            mistakes_per_epoch=perceptrons.mistakes_per_epoch,
        )
        converged = bool(perceptrons.progress.converged.all())
        margin, bound = (
            _margin_and_bound(perceptrons, weights, biases) if converged else (None, None)
        )
        mistakes = perceptrons.mistakes_per_epoch
        return EngineResult(
            fit=fit,
            convergence=Convergence(converged, len(mistakes), int(mistakes.sum()), margin, bound),
            notices=[] if converged else [_not_converged(perceptrons, targets, options)],
        )

    def memory_needed(
        self, n: int, p: int, m: int, options: PerceptronOptions, folding: Folding
    ) -> int:
        batch = 10 * max(
            n * m, min(refitting.BATCH_ENTRIES, n * n * m * (options.permutations + 1))
        )
        at_once = n * p + min(n, p) ** 2 + batch + options.max_epochs
        return 8 * (at_once + 2 * folding.repeats * n * m)

    def cost(self, shape: Shape, options: PerceptronOptions) -> Cost:
        n, p, side = shape.n, shape.p, min(shape.n, shape.p)
        # Wide data are soon separated. Tall data may never be.
        passes = min(options.max_epochs, 200) if n <= p else options.max_epochs
        draw = shape.m * passes * n * (1e-8 + 1e-10 * side)
        fold = draw + n * p * (5e-9 + 3e-11 * side)
        return Cost(fit=fold, fold=fold, draw=draw)

    def warm_up(self) -> None:
        rule.train(np.eye(2), np.ones((1, 2)), 1)
        epochs.sketch_of(np.eye(2))
        refitting.has_constant(np.eye(2), np.arange(2))


@dataclass(frozen=True)
class _Refitter(refitting.Refitter[PerceptronOptions]):
    options: PerceptronOptions

    @property
    def shares_unscaled_rows(self) -> bool:
        # A starting weight must be dropped in the folds where its feature is constant.
        return self.options.initial is None

    def settled(self, candidate: int) -> PerceptronOptions:
        return self.options

    def seconds(self, n: int, p: int) -> float:
        passes = min(self.options.max_epochs, 10 if n <= p else 1000)
        return passes * n * (min(n, p) + 50) * 1e-10

    def held_out(self, batch: refitting.FitBatch, work: Work) -> Floats:
        steps = np.einsum("fdn,dnm->fdmn", batch.weights, batch.signs, order="C")
        start = _start(self.options, batch.Z, batch.weights[0, 0], steps.shape[2])
        perceptrons = _train(batch.Z, steps.reshape(-1, len(batch.Z)), start, self.options, work)
        folds, rows = np.nonzero(~batch.training)
        values = perceptrons.values().reshape(steps.shape)[folds, :, :, rows]
        return self.options.learning_rate * values.swapaxes(0, 1)[None]


def _train(
    Z: Floats, steps: Floats, start: Floats | None, options: PerceptronOptions, work: Work
) -> rule.TrainedPerceptrons:
    return rule.train(
        Z,
        steps,
        options.max_epochs,
        sweep=options.algorithm == "dual_sweep",
        seed=options.seed if options.shuffle else None,
        start=start,
        work=work,
    )


def _start(options: PerceptronOptions, Z: Floats, weights: Floats, columns: int) -> Floats | None:
    """The p + 1 starting weights and bias: `initial` divided by the learning rate.

    Training runs at a rate of 1, which keeps ties exact, and the result is scaled afterwards.
    """
    if options.initial is None:
        return None
    start: Floats = np.array([*options.initial.weights, options.initial.bias])
    if options.algorithm != "primal" or columns > 1:
        fault = "needs the `primal` algorithm and two classes. Remove it"
    elif len(start) - 1 != Z.shape[1]:
        fault = (
            f"has {counted(len(start) - 1, 'weight')}, but `preprocess` leaves "
            f"{counted(Z.shape[1], 'feature')}. Give one weight for each"
        )
    elif np.abs(start).max() > LARGEST_VALUE:
        fault = f"holds a value beyond {LARGEST_VALUE:g}. Correct it"
    else:
        start[:-1] *= Z.any(axis=0, where=weights[:, None] > 0)
        return start / options.learning_rate
    raise UnusableInput(f"`initial` {fault}.", code="invalid_option", field="initial")


def _margin_and_bound(
    perceptrons: rule.TrainedPerceptrons, weights: Floats, biases: Floats
) -> tuple[float | None, float | None]:
    """The least margin of the hyperplanes, and the sum of their mistake bounds.

    Novikoff's (1962) bound is (R / gamma)^2, for rows of length at most R and the margin gamma. It
    is extended here to sample weights and to a start other than 0.
    """
    X, sizes = perceptrons.X, np.abs(perceptrons.progress.steps.T)
    planes = np.vstack([weights, biases])
    with np.errstate(all="ignore"):
        planes /= np.hypot.reduce(planes, axis=0)
        gamma = ((X @ planes[:-1] + planes[-1]) * np.sign(perceptrons.progress.steps.T)).min(axis=0)
        margin = (gamma / np.hypot.reduce(planes[:-1], axis=0, initial=0.0)).min()
        radius = np.sqrt(np.vecdot(X, X).max() + 1)
        gaps = planes * radius / gamma - perceptrons.start[:, None] / (sizes.max() * radius)
        bound = np.square(gaps).sum() * sizes.max() / sizes.min()
    return (
        float(margin) if np.isfinite(margin) else None,
        float(bound) if np.isfinite(bound) else None,
    )


def _not_converged(
    perceptrons: rule.TrainedPerceptrons, targets: Targets, options: PerceptronOptions
) -> Notice:
    which = "the classes"
    if targets.classes is not None and len(perceptrons.progress.converged) > 1:
        stuck = [targets.classes[code] for code in np.flatnonzero(~perceptrons.progress.converged)]
        which = f"{listed(stuck)} from the other classes"
    scaling = '"standard" as the `scale`, ' if options.scale == "none" else ""
    return Notice(
        "not_converged",
        f"The perceptron did not separate {which} in {counted(options.max_epochs, 'epoch')}, so it "
        f"uses its averaged weights. Try {scaling}a larger `max_epochs`, or the `svm` engine if "
        "the classes overlap.",
    )
