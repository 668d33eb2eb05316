"""A marker panel, and the confidence intervals of a classifier, for people."""

from plserve.cli.text import percent, sections, shown, table, titled
from plserve_models.results import Metrics, Panel, Summary


def panel(found: Panel | None) -> str | None:
    if found is None:
        return None
    shares = found.frequency and map(percent, found.frequency)
    features = table(
        [("Feature", found.features), ("Label", found.labels), ("Folds that chose it", shares)]
    )
    chosen = titled(f"Panel: {len(found.features)} of {found.n_candidates:,} features", features)
    if not (curve := found.curve):
        return chosen
    sizes = [
        ("Size", [point.size for point in curve]),
        ("Q2", [point.q2 for point in curve]),
        ("AUC", None if curve[0].auc is None else [point.auc for point in curve]),
        ("Used", ["*" if point.size == len(found.features) else "" for point in curve]),
    ]
    return sections(chosen, titled("Panel sizes, held out", table(sizes)))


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
