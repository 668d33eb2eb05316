"""How well a model predicts, for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from plserve.cli.text import percent, record_table, shown, table, titled
from plserve.schemas.labels import CHECK_SPANS
from plserve_models.options import Label
from plserve_models.results import Checks, Metrics, Summary

_SHARES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
_PER_RESPONSE = {"rmse": "RMSE", "r2": "R2", "bias": "Bias", "sep": "SEP", "rpd": "RPD"}


def metrics(
    assessments: Mapping[str, Metrics | None],
    classes: Sequence[Label] | None,
    target_names: Sequence[str] | None,
) -> str | None:
    """A row for each assessment and, in regression, each response."""
    present = {name: found for name, found in assessments.items() if found}
    if not present:
        return None
    if classes:
        shares: list[tuple[str, Any]] = [
            (title, [percent(getattr(found, name)) for found in present.values()])
            for name, title in _SHARES.items()
        ]
        return table(
            [("Predictions", present), *shares, ("AUC", [m.auc for m in present.values()])]
        )
    targets = target_names or ()
    figures = [
        (title, [float(value) for found in present.values() for value in getattr(found, name)])
        for name, title in _PER_RESPONSE.items()
    ]
    rows = [name for name in present for _ in targets]
    return table([("Predictions", rows), ("Target", [*targets] * len(present)), *figures])


def confusion(title: str, found: Metrics | None, classes: Sequence[Label] | None) -> str | None:
    if not classes or found is None or found.confusion is None:
        return None
    counts = [
        (f"As {label}", given) for label, given in zip(classes, found.confusion.T, strict=True)
    ]
    rates = [
        (name, map(percent, values))
        for name, values in (("Sensitivity", found.sensitivity), ("Specificity", found.specificity))
        if values is not None
    ]
    return titled(title, table([("Class", map(str, classes)), *counts, *rates]))


def checks(found: Sequence[Checks] | None, targets: Sequence[str] | None) -> str | None:
    rows = [
        {
            "target": target,
            "check": name,
            "value": check.value,
            "passes": None if check.limit is None else CHECK_SPANS[name] + shown(check.limit, 3),
            "result": {True: "pass", False: "fail", None: "not tested"}[check.passed],
        }
        for target, each in zip(targets or (), found or (), strict=False)
        for name, check in vars(each).items()
        if check.value is not None
    ]
    return titled("ISO 12099 checks", record_table(rows, rows[0])) if rows else None


def intervals(basis: str, metrics: Metrics | None, model: Summary) -> str | None:
    if metrics is None or (ends := metrics.intervals) is None:
        return None
    shares: list[tuple[str, float | None, list[float] | None]] = [
        ("Accuracy", metrics.accuracy, ends.accuracy)
    ]
    if model.classes and model.positive_class is not None and metrics.sensitivity is not None:
        positive = model.classes.index(model.positive_class)
        shares += [
            ("Sensitivity", metrics.sensitivity[positive], ends.sensitivity),
            ("Specificity", metrics.sensitivity[1 - positive], ends.specificity),
        ]
    rows = [[name, *map(percent, [value, *pair])] for name, value, pair in shares if pair]
    if ends.auc:
        rows.insert(0, ["AUC", *(shown(value, 3) for value in [metrics.auc, *ends.auc])])
    columns = zip(("Figure", "Value", "From", "To"), zip(*rows, strict=True), strict=True)
    return titled(f"{basis}, with 95% intervals", table(list(columns)))
