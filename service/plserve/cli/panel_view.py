"""A marker panel for people."""

from plserve.cli.text import percent, sections, table, titled
from plserve_models.results import Panel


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
