"""Partial least squares: regression, discriminant analysis and their sparse forms."""

from dataclasses import replace
from functools import partial

from plserve_models.data.targets import Targets
from plserve_models.engines.base import (
    Cost,
    Engine,
    EngineResult,
    Findings,
    Shape,
    Tuning,
    rank_notices,
)
from plserve_models.engines.pls import fit as final
from plserve_models.engines.pls.nesting import nested_by_pairs
from plserve_models.engines.pls.permutation import best_q2, cells_of_draws
from plserve_models.engines.pls.selection import PressCurve, choose
from plserve_models.engines.pls.settings import PlsSettings, keeps_to_try, most_components
from plserve_models.engines.pls.validation import CrossValidated, cells_kept, cross_validate
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.results import Notice
from plserve_models.validation.batched import plan
from plserve_models.validation.batched.plan import Folding, Workload
from plserve_models.validation.folds import Folds
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.subspace import SHOWN_COMPONENTS
from plserve_models.validation.training_set import TrainingSet

_UNVALIDATED_COMPONENTS = 2


class Pls(Engine[PlsOptions]):
    """PLS, for which one pass over the folds gives the PRESS of every number of components."""

    fit_type = final.PlsFit
    statistic = "q2"

    def tune(
        self, training_set: TrainingSet, folds: Folds, options: PlsOptions, work: Work
    ) -> Tuning[PlsOptions]:
        n, p = training_set.chain.X.shape
        extracted = _with_spares(most_components(options, n, p), n, p)
        candidates = [PlsSettings.of(options, extracted, keep) for keep in keeps_to_try(options, p)]
        tried = work.in_turn().map(partial(cross_validate, training_set, folds), candidates)
        curve, count = choose(tried, options)
        settled = {"n_components": count, "keep": curve.validated.settings.keep}
        findings = partial(_findings, curve, options)
        return Tuning(options.model_copy(update=settled), findings, curve.validated.scatter)

    def nested_in_same_folds(
        self, training_set: TrainingSet, folds: Folds, options: PlsOptions, work: Work
    ) -> Floats | None:
        return nested_by_pairs(training_set, folds, options, work)

    def untuned(self, data: Scaled, options: PlsOptions) -> PlsOptions:
        count = min(_UNVALIDATED_COMPONENTS, options.max_components)
        settled = {"n_components": count, "keep": None}
        return options.model_copy(
            update={
                name: value for name, value in settled.items() if getattr(options, name) == "auto"
            }
        )

    def fit(self, data: Scaled, targets: Targets, options: PlsOptions, work: Work) -> EngineResult:
        assert options.n_components != "auto" and options.keep != "auto"
        settings = PlsSettings.of(
            options, _with_spares(options.n_components, *data.Z.shape), options.keep
        )
        result = final.fit(data, targets.Y, settings, options.n_components, work)
        return replace(
            result,
            notices=rank_notices(options.n_components, result.n_components or 0),
        )

    def memory_needed(self, n: int, p: int, m: int, options: PlsOptions, folding: Folding) -> int:
        count = _with_spares(most_components(options, n, p), n, p)
        load = Workload(components=count, responses=m, sparse=options.keep is not None)
        held_out = n * folding.repeats * (4 * count + 4 * m)
        # A search holds the fits of its best `keep`, and those of the one before, beside the next.
        kept = (1 + 2 * options.searches) * cells_kept(n, p, load, folding)
        draws = cells_of_draws(n, p, replace(load, draws=options.permutations + 1), folding)
        pairs = len(keeps_to_try(options, p)) * folding.folds * (count + 2) * n * m
        pairs = 2 * min(pairs, plan.BLOCK_CELLS) * options.nests  # The values of `nested_by_pairs`.
        fitting = plan.memory_needed(n, p, load, folding, final_fits=2)
        return fitting + 8 * (held_out + kept + draws + pairs)

    def cost(self, shape: Shape, options: PlsOptions) -> Cost:
        n, p, m = shape.n, shape.p, shape.m
        count, keeps = most_components(options, n, p), keeps_to_try(options, p)
        # Draws share a Gram or covariance matrix of this side. Sparse ones go back to the features.
        side = min(n, p)
        dense = count * side * (6e-11 * side + 5e-10 * (count + 10 * m))
        dense += n * m * (2e-8 + 1e-10 * p * (n > p))
        sparse = count * p * (2.5e-10 * side + 5e-9 * m)
        draw = len(keeps) * dense + sum(keep is not None for keep in keeps) * sparse
        products = 1e-4 + 2e-10 * (count + m) * n * p
        fold = len(keeps) * products + draw
        return Cost(fit=products, fold=fold, draw=fold if options.class_weight else draw)

    def null_statistics(
        self,
        training_set: TrainingSet,
        folds: Folds,
        shuffles: Shuffles,
        options: PlsOptions,
        work: Work,
    ) -> Floats:
        return best_q2(training_set, folds, shuffles, options, work)


def _with_spares(count: int, n: int, p: int) -> int:
    """How many components to extract: `count`, or more if plots show more."""
    return max(1, min(max(count, SHOWN_COMPONENTS), n - 1, p))


def _findings(
    curve: PressCurve[CrossValidated], asked: PlsOptions, result: EngineResult, work: Work
) -> Findings:
    assert isinstance(result, final.PlsResult) and result.n_components
    validated, count = curve.validated, result.n_components
    if asked.n_components != "auto" and count < curve.most:
        curve = replace(curve, most=count)
    return Findings(
        values=validated.estimates(count),
        validation=curve.summary(),
        distances=validated.distances(count, result.y_directions),
        coefficient_se=validated.coefficient_se(count, work),
        notices=_search_notices(curve, asked) if asked.n_components == "auto" else [],
    )


def _search_notices(curve: PressCurve[CrossValidated], asked: PlsOptions) -> list[Notice]:
    training_set, folds = curve.validated.training_set, curve.validated.folds
    n, p = training_set.chain.X.shape
    if curve.min_press == asked.max_components < min(n - 1, p):
        message = (
            f"PRESS is least at {curve.min_press} components, the most that were tried. "
            "Raise `max_components` to see whether more do better."
        )
        return [Notice("best_is_largest", message)]
    # The default limit exceeds the shape of many small tables, which is no news.
    wanted = asked.max_components
    if "max_components" not in asked.model_fields_set:
        wanted = min(wanted, p, folds.most_training_rows - 1)
    return rank_notices(wanted, curve.most)
