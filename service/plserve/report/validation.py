"""The report's section on PRESS, explained variance and the permutation test."""

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report.parts import (
    PALE,
    Figure,
    Part,
    Plot,
    ReportTable,
    axes,
    bars,
    in_use,
    line,
    markers,
    rule,
    whole_ticks,
)
from plserve.report.subject import Subject
from plserve.report.wording import STATISTICS
from plserve_models.numerics.arrays import Floats
from plserve_models.results import ExplainedVariance, PermutationTest, Validation

_RULES = {"min_press": "least PRESS", "van_der_voet": "van der Voet", "one_sigma": "one sigma"}
_STANDARDISED = "Root mean PRESS (standardised)"
_MOST_ROWS = 31
_MOST_FIT_ROWS = 10


def parts(subject: Subject) -> list[Part]:
    summary, draws = subject.summary, subject.plot_data.permutation_draws
    validation, used = summary.validation, summary.n_components
    figures: list[Part] = []
    tables: list[Part] = []
    if validation and validation.root_mean_press is not None and used:
        # Classes have no units, and the errors of their 0/1 indicators would only confuse.
        names = [] if summary.classes or validation.rmsecv is None else subject.response_tags
        figures.append(_press_curve(validation, validation.root_mean_press, used, names))
        tables.append(_press_table(validation, validation.root_mean_press, used, names))
    if explained := summary.explained_variance:
        figures.append(_variance(explained))
        # In a blend, the lead member's figures would pass for those of the whole.
        if explained.y is not None and not summary.members:
            q2 = None if validation is None or validation.q2 is None else validation.q2[1:]
            figures[:0] = _fit_and_prediction(explained.x, explained.y, q2)
    if summary.permutation and draws is not None:
        tables.append(_permutations(summary.permutation, draws))
    return figures + tables


def _press_curve(validation: Validation, errors: Floats, used: int, names: list[str]) -> Figure:
    title, units = _STANDARDISED, "standard deviations of the target"
    if validation.rmsecv is not None and len(names) == 1:
        errors, title, units = validation.rmsecv[:, 0], "RMSECV", f"the units of {names[0]}"
    hover = "%{x} components: %{y:.4g}"
    counts = np.arange(len(errors))
    curve = line(counts, errors, hover, mode="lines+markers", series=0, showlegend=False)
    across = whole_ticks(counts[-1]) | {"range": [-0.5, len(errors) - 0.5]}
    layout = axes("Components", title, x=across, y={"rangemode": "tozero"}, showlegend=True)
    return Figure(
        "PRESS curve",
        f"Held-out error in {units}; 0 components is always guessing the mean.",
        [Plot([curve, in_use(used, errors[used : used + 1], hover)], layout)],
        shows="held-out",
    )


def _press_table(
    validation: Validation, errors: Floats, used: int, names: list[str]
) -> ReportTable:
    picks = {name: getattr(validation.chosen, rule, None) for rule, name in _RULES.items()}
    counts = [c for c in range(len(errors)) if c < _MOST_ROWS or c in (used, *picks.values())]
    press, q2, p = validation.press, validation.q2, validation.van_der_voet_p
    one_response = press is not None and press.shape[1] == 1
    own_units = () if validation.rmsecv is None else zip(names, validation.rmsecv.T, strict=False)
    columns = {
        "PRESS": (press[:, 0] if press is not None and one_response else None, number),
        **{f"RMSECV, {name}": (column, number) for name, column in own_units},
        _STANDARDISED: (errors, fraction),
        "Q²": (q2, fraction),
        "van der Voet p": (p, fraction),
    }
    spelt = {
        name: [spell(values[count]) for count in counts]
        for name, (values, spell) in columns.items()
        if values is not None
    }
    rules = [", ".join(name for name, pick in picks.items() if pick == count) for count in counts]
    cut = " More components are listed only if chosen." if len(counts) < len(errors) else ""
    return ReportTable(
        "PRESS table",
        f"The marked row is in use; p over 0.10 means not clearly worse than the best.{cut}",
        ["Components", *spelt, "Picked by"],
        list(zip(map(str, counts), *spelt.values(), rules, strict=True)),
        marked=counts.index(used) if used in counts else None,
    )


def _variance(explained: ExplainedVariance) -> Figure:
    blocks = {"X, the features": explained.x, "Y, the target": explained.y}
    counts = np.arange(len(explained.x)) + 1
    hover = "%{y:.1f}%; %{customdata:.1f}% up to component %{x}"
    data = [
        bars(counts, 100 * shares, hover, customdata=100 * np.cumsum(shares), series=series)
        | {"name": f"{name} ({percent(shares.sum())} in all)"}
        for series, (name, shares) in enumerate(blocks.items())
        if shares is not None
    ]
    layout = axes("Component", "Variance explained (%)", x=whole_ticks(len(explained.x)))
    return Figure(
        "Explained variance",
        "The share that each component describes in the training data, not in new samples.",
        [Plot(data, layout | {"showlegend": True})],
    )


def _fit_and_prediction(x: Floats, y: Floats, q2: Floats | None) -> list[Part]:
    """R2X, R2Y and Q2 for each number of components, up to the one in use."""
    curves = {"R²X (training)": np.cumsum(x), "R²Y (training)": np.cumsum(y)}
    if q2 is not None:
        curves["Q² (held-out)"] = q2[np.minimum(np.arange(len(x)), len(q2) - 1)]
    data = [
        bars(np.arange(len(x)) + 1, values, "%{y:.3f} with %{x}", name=name, series=series)
        for series, (name, values) in enumerate(curves.items())
    ]
    lowest = max(-1.0, min(0.0, *(1.1 * values.min() for values in curves.values())))
    up = {"range": [lowest, 1], "zeroline": True}
    layout = axes("Components", "Cumulative share", x=whole_ticks(len(x)), y=up)
    counts = range(len(x))[-_MOST_FIT_ROWS:]
    return [
        Figure(
            "R²X, R²Y and Q²" if q2 is not None else "R²X and R²Y",
            "R²Y grows with every component, even for noise. A Q² far below it means overfitting.",
            [Plot(data, layout | {"showlegend": True})],
            shows="training" if q2 is None else "training and held-out",
        ),
        ReportTable(
            "Fit and prediction",
            "The shares of the features (X) and of the target (Y) that the components describe, "
            "and of the target that they predict. The marked row is in use.",
            ["Components", *curves],
            [[str(a + 1), *(fraction(values[a]) for values in curves.values())] for a in counts],
            width="half",
            marked=len(counts) - 1,
        ),
    ]


def _permutations(test: PermutationTest, draws: Floats) -> Figure:
    draws = draws[np.isfinite(draws)]
    counts, edges = np.histogram(draws, bins=50, range=_span(np.r_[draws, test.observed]))
    middles, hover = (edges[:-1] + edges[1:]) / 2, "%{y} shuffles near %{x:.3f}"
    shuffles = bars(middles, counts, hover, name=f"{test.n:,} shuffles of the target")
    shuffles["width"] = edges[1] - edges[0]
    shuffles["marker"] = {"color": PALE, "line": {"color": "white", "width": 0.5}}
    name = f"Real target (p = {number(test.p_value, 2)})"
    real = markers([test.observed], [0], "%{x:.3f}", name=name, series=1, cliponaxis=False)
    real["marker"] = {"size": 12, "symbol": "diamond"}
    across, up = f"Cross-validated {STATISTICS[test.statistic]}", {"rangemode": "nonnegative"}
    layout = axes(across, "Shuffles", y=up, showlegend=True, shapes=[rule("x", test.observed)])
    return Figure(
        "Permutation test",
        "What chance alone achieves; a real effect stands clear to the right of the bars.",
        [Plot([shuffles, real], layout)],
        width="full",
        shows="held-out",
    )


def _span(values: Floats) -> tuple[float, float]:
    """A range wide enough to cut into bins, even when all values agree."""
    margin = 0.01 * max(1.0, float(np.abs(values).max()))
    return values.min() - margin, values.max() + margin
