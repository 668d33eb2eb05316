"""A model's summary for people."""

from itertools import accumulate

from plserve.cli import blend_view, metrics_view, panel_view
from plserve.cli.text import facts, percent, sections, shown, table, titled
from plserve.schemas.data_fields import Columns
from plserve.schemas.replies import ModelRecord
from plserve_models.results import ExplainedVariance, PermutationTest, Summary
from plserve_models.results.verdict import sternest_metrics


def summary(record: ModelRecord) -> str:
    validation = record.validation
    held_out = validation.metrics if validation else None
    chose = record.nested and not record.members
    assessments = {
        "Fitted (flatters)": record.training.metrics,
        "Held out (made the choices)" if chose else "Held out": held_out,
        "Nested": record.nested.metrics if record.nested else None,
        "Plain PLS, held out": record.baseline.metrics if record.baseline else None,
    }
    basis = "Nested predictions" if record.nested else "Held-out samples"
    closing = {
        "Permutation test": record.permutation and permutation(record.permutation),
        "Suspect samples": validation.suspect_samples if validation else None,
    }
    return sections(
        _identity(record),
        columns(record.columns) if record.columns else None,
        panel_view.panel(record.panel),
        _adjustment(record),
        press(record),
        blend_view.members(record) or variance(record.explained_variance),
        metrics_view.metrics(assessments, record.classes, record.target_names),
        metrics_view.confusion(f"{basis} by class", sternest_metrics(record), record.classes),
        metrics_view.intervals(basis, sternest_metrics(record), record),
        facts(closing),
        blend_view.equation(record),
        blend_view.recipe(record),
    )


def _adjustment(record: ModelRecord) -> str | None:
    if (found := record.adjustment) is None:
        return None
    tried = {method: errors for method, errors in vars(found.rmse).items() if errors is not None}
    methods = [method + " (in use)" * (method == found.method) for method in tried]
    errors = (
        (name, [shown(float(each[at])) for each in tried.values()])
        for at, name in enumerate(record.target_names or ())
    )
    title = f"Held-out RMSE of {found.n_standards} standards, against `{found.against}`"
    return titled(title, table([("Method", methods), *errors]))


def columns(used: Columns) -> str:
    ignored = used.ignored[:20]
    more = used.n_ignored - len(ignored)
    span = used.first_feature and f"{used.first_feature} ... {used.last_feature}"
    parts = facts(
        {
            "Sample IDs": "none; rows are numbered" if used.id is None else used.id or "(unnamed)",
            "Sample columns": used.sample_columns,
            "Target": used.target,
            "Groups": used.group,
            "Batches": used.batch,
            "Weights": used.weight,
            "Features": span,
            "Ignored": [*ignored, f"and {more} more"] if more else ignored,
        }
    )
    return titled("Columns used", parts)


def press(model: Summary) -> str | None:
    found = model.validation
    if found is None or found.press is None:
        return None
    counts = range(len(found.press))
    names = model.target_names or ()
    several = found.press.shape[1] > 1 and not model.classes
    per_response = zip(names, found.press.T, strict=False) if several else ()
    own_units = () if model.classes or found.rmsecv is None else found.rmsecv.T
    return titled(
        f"Cross-validation, {found.n_folds} folds",
        table(
            [
                ("Components", counts),
                *([(f"PRESS {n}", c) for n, c in per_response] or [("PRESS", found.press.sum(1))]),
                *((f"RMSECV {n}", c) for n, c in zip(names, own_units, strict=False)),
                ("Root mean PRESS (standardised)", found.root_mean_press),
                ("Q2", found.q2),
                ("van der Voet p", found.van_der_voet_p),
                ("Used", ["*" if count == model.n_components else "" for count in counts]),
            ]
        ),
    )


def variance(explained: ExplainedVariance | None) -> str | None:
    if explained is None:
        return None
    shares = [
        (heading, map(percent, values))
        for name, part in (("X", explained.x), ("Y", explained.y))
        if part is not None
        for heading, values in ((name, part), (f"{name} cumulative", accumulate(part)))
    ]
    components = range(1, len(explained.x) + 1)
    return titled("Explained variance", table([("Component", components), *shares]))


def permutation(test: PermutationTest) -> str:
    return (
        f"p = {shown(test.p_value, 3)} over {test.n:,} shuffles "
        f"({test.statistic} = {shown(test.observed, 3)})"
    )


def _identity(record: ModelRecord) -> str:
    steps = [step["step"] for step in record.options.get("preprocess", ())]
    scale = record.options.get("scale")
    ending, verdict = record.perceptron, record.verdict
    outcome = "converged" if ending and ending.converged else "did not converge"
    return facts(
        {
            "Model": record.model_id,
            "Verdict": verdict.headline + (f" ({verdict.level})" if verdict.level else ""),
            "Adjusted from": record.parent_id,
            "Aliases": record.aliases,
            "Description": record.description,
            "Created": f"{record.created_at} by {record.provenance.created_by}",
            "Retired": record.retired_at,
            "Engine": [record.engine, record.task] if record.task else record.engine,
            "Data": f"{record.n_samples:,} samples, {record.n_features:,} features",
            "Classes": record.classes,
            "Positive class": None if record.positive_class is None else str(record.positive_class),
            "Threshold": record.threshold
            and f"probability {shown(record.threshold.probability, 3)}",
            "Preprocessing": [*steps, f"{scale} scaling" if scale else "chosen by the search"],
            "Components": None if record.members else record.n_components,
            "Perceptron": ending and f"{outcome}; {ending.epochs} epochs, {ending.updates} updates",
        }
    )
