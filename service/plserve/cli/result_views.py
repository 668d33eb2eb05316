"""Predictions and other results, for people."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from plserve.cli import metrics_view, summary_view
from plserve.cli.text import facts, percent, printable, sections, shown, table
from plserve.numerals import DIGITS_WITHOUT_INTERVAL, digits_across, digits_for
from plserve.schemas.data_fields import Preview
from plserve.schemas.replies import ModelComponents, ModelEvaluation, ModelPrediction
from plserve_models.errors import listed
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Comparison, Features, Samples, Summary

MOST_FEATURES = 25
MOST_SCORES = 6


def prediction(result: ModelPrediction) -> str:
    columns: list[Any] = [("Sample", result.sample_ids), ("Label", result.labels)]
    if result.probabilities is not None:
        # Under a threshold, the label need not be the most probable class.
        rows = zip(result.probabilities, result.labels or (), strict=True)
        classes = result.classes or []
        own = [None if label is None else row[classes.index(label)] for row, label in rows]
        columns.append(("Probability", map(percent, own)))
    if result.labels is None and result.values is not None:
        for place, name in enumerate(result.target_names or ()):
            parts = ((name, result.values), ("Lower", result.lower), ("Upper", result.upper))
            given = [(title, part[:, place]) for title, part in parts if part is not None]
            digits = _interval_digits(*(values for _, values in given))
            columns += [(title, values, digits) for title, values in given]
    columns.append(("Replicates", result.replicates))
    columns += _numbered("SD", result.replicate_sd if result.labels is None else None)
    columns += [("T2", result.t2), ("Q", result.q)]
    columns += [("Status", result.status), ("Flags", result.flags)]
    limits = vars(result.limits).items() if result.limits else ()
    closing = {
        "Model": result.model_id,
        "Limits": [f"{name.upper()} {shown(limit)}" for name, limit in limits if limit is not None],
    }
    return sections(table(columns, digits=5), _reasons(result), facts(closing))


def _interval_digits(values: Floats, *ends: Floats) -> int:
    """Enough digits to tell the ends of the narrowest interval from its value."""
    if not ends:
        return DIGITS_WITHOUT_INTERVAL
    return digits_for(np.fmax.reduce(np.abs(values)), np.fmin.reduce(ends[1] - ends[0]), 5)


def _reasons(result: ModelPrediction) -> str:
    """Each reason once, after the samples that it applies to."""
    samples: dict[str, list[str]] = defaultdict(list)
    for sample, reasons in zip(result.sample_ids, result.reasons, strict=True):
        for reason in reasons:
            samples[reason].append(sample)
    return "\n".join(printable(f"{listed(ids, 5)}: {reason}") for reason, ids in samples.items())


def verdicts(result: ModelPrediction) -> str:
    counts = Counter(result.status)
    tally = _tally(counts["ok"], counts["review"], counts["rejected"])
    return f"{tally}. The whole batch has shifted." if _shifted(result) else f"{tally}."


def passes(result: ModelPrediction) -> bool:
    """Whether every sample is `ok` and the batch has not shifted."""
    return set(result.status) == {"ok"} and not _shifted(result)


def _shifted(result: ModelPrediction) -> bool:
    return any(warning.code == "batch_shift" for warning in result.warnings)


def _tally(ok: int, review: int, rejected: int) -> str:
    return f"{ok} ok, {review} to review, {rejected} rejected"


def components(result: ModelComponents) -> str:
    scores = _numbered("Score", result.scores)[:MOST_SCORES]
    return sections(
        summary_view.variance(result.explained_variance),
        table([("Sample", result.sample_ids), *scores])
        if result.sample_ids
        else "The scores of the training samples need a key with the role `read`.",
        "For loadings, coefficients and VIP, add --json.",
    )


def evaluation(result: ModelEvaluation, model: Summary) -> str:
    return sections(
        metrics_view.metrics({"Test set": result.metrics}, model.classes, model.target_names),
        metrics_view.confusion("Samples by class", result.metrics, model.classes),
        metrics_view.checks(result.checks, model.target_names),
        metrics_view.intervals("Test set", result.metrics, model),
        facts(
            {
                "Model": result.model_id,
                "Misclassified": None if model.classes is None else result.misclassified or "none",
                "Verdicts": _tally(**vars(result.status_counts)),
            }
        ),
    )


def comparison(result: Comparison) -> str:
    figure = shown if result.statistic == "rmse" else percent
    found = [candidate.metrics for candidate in result.results]
    differences = [candidate.difference_from_best for candidate in result.results]
    if result.classes:
        figures = [
            ("Accuracy", [percent(metrics.accuracy) for metrics in found]),
            ("Balanced", [percent(metrics.balanced_accuracy) for metrics in found]),
        ]
    else:
        figures = [
            ("RMSE", [shown(_listed(metrics.rmse)) for metrics in found]),
            ("R2", [shown(_listed(metrics.r2)) for metrics in found]),
        ]
    intervals = [
        f"{figure(gap.lower)} to {figure(gap.upper)}" if gap.lower is not None else None
        for gap in differences
    ]
    return table(
        [
            ("Candidate", [candidate.name for candidate in result.results]),
            *figures,
            (f"Gap to the best {result.statistic}", [figure(gap.mean) for gap in differences]),
            ("95% interval", intervals),
        ]
    )


def samples(result: Samples) -> str:
    labelled = result.observed_labels is not None
    parts = (
        ("Observed", result.observed_labels, result.observed),
        ("Fitted", result.fitted_labels, result.fitted),
        ("Held out", result.held_out_labels, result.held_out),
    )
    columns: list[Any] = [("Sample", result.sample_ids), ("Role", result.roles)]
    for title, labels, values in parts:
        numbers = [] if labelled else _numbered(title, values)
        columns += [(title, labels), *((*each, digits_across(each[1], 4)) for each in numbers)]
    return table([*columns, ("Held-out T2", result.held_out_t2), ("Held-out Q", result.held_out_q)])


def features(result: Features) -> str:
    columns: list[tuple[str, Any]] = [
        ("Feature", result.feature_names),
        ("Label", result.labels),
        ("VIP", result.vip),
        *_numbered("Coefficient", result.coefficients),
        *_numbered("Standard error", result.coefficient_se),
        ("Adjusted p", result.p_adjusted),
        ("Fold change", result.fold_change),
        ("AUC", result.auc),
    ]
    first = [(title, values[:MOST_FEATURES]) for title, values in columns if values is not None]
    count = len(result.feature_names)
    rest = f"For all {count:,}, add --json or -o FILE." if count > MOST_FEATURES else None
    return sections(table(first), rest)


def preview(found: Preview) -> str:
    spectra, grouped = found.spectra, (found.n_groups or found.n_samples) < found.n_samples
    groups = f" in {found.n_groups:,} groups" if grouped else ""
    layout = {
        "Files": found.n_files if found.n_files > 1 else None,
        "Data": f"{found.n_samples:,} samples{groups}, {found.n_features:,} features",
        "Axis": spectra
        and f"{spectra.span[0]:.7g} to {spectra.span[1]:.7g} {spectra.unit or ''}".strip(),
        "Signal": spectra and spectra.signal,
        "Signals offered": found.signals if len(found.signals) > 1 else None,
        "Samples in": found.orientation,
        "Sheet": found.sheet,
        "First IDs": found.sample_ids,
        "Labels above the header": found.labels,
    }
    return sections(facts(layout), summary_view.columns(found.columns))


def _numbered(title: str, matrix: Floats | None) -> Sequence[tuple[str, Floats]]:
    columns = [] if matrix is None else list(matrix.T)
    return [
        (f"{title} {number}" if len(columns) > 1 else title, column)
        for number, column in enumerate(columns, 1)
    ]


def _listed(values: Floats | None) -> list[float] | None:
    return None if values is None else list(values.tolist())
