"""The report's section on `auto`: what it gained, and which of its members carry the weight."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report.parts import (
    Figure,
    Part,
    Plot,
    ReportTable,
    axes,
    bars,
    line,
    named_ticks,
    spectral_axis,
)
from plserve.report.subject import MOST_RESPONSES, Subject
from plserve.report.wording import first_of
from plserve_models.data.axis import Axis
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Equation, Member, Metrics
from plserve_models.results.members import KINDS, kind_of, region_of, steps_in_words, steps_of

_MOST_ROWS = 12
_FEWEST_SLOTS = 5
"""Fewer bars than this keep their thickness, and do not swell to fill the plot."""
_WEIGHT = "Weight in the blend (%)"


def parts(subject: Subject) -> list[Part]:
    summary = subject.summary
    if not summary.members:
        return []
    blends = _by_response(subject, summary.members)
    cut = first_of(len(blends), len({member.response for member in summary.members}), "responses")
    has_regions = any(member.region for member in summary.members)
    found: list[Part] = []
    blended = summary.validation and summary.validation.metrics
    if blended and summary.baseline and summary.baseline.metrics:
        found.append(_gain(subject, blended, summary.baseline.metrics))
    found.append(
        Figure(
            "Weight by preprocessing",
            f"The steps that the search added to yours. Similar steps share the weight.{cut}",
            [_preprocessings(members, name) for name, members in blends.items()],
            width="half" if has_regions else "full",
        )
    )
    if has_regions:
        found.append(
            Figure(
                "Weight along the spectrum",
                f"The summed weight of the members that use each position.{cut}",
                [_regions(subject, members, name) for name, members in blends.items()],
            )
        )
    found.append(_members(blends, len(summary.members)))
    if equation := subject.features.equation:
        found.append(_equation(equation))
    return found


def _by_response(subject: Subject, members: Sequence[Member]) -> dict[str, list[Member]]:
    """Each blend under the name of its response, or under "" if there is only one."""
    if members[0].response is None:
        return {"": list(members)}
    names = zip(subject.response_tags, subject.summary.target_names or [], strict=False)
    return {tag: [each for each in members if each.response == name] for tag, name in names}


def _percentages(members: Sequence[Member]) -> Floats:
    weights = np.array([member.weight for member in members])
    return np.asarray(100 * weights / weights.sum())


def _gain(subject: Subject, blend: Metrics, plain: Metrics) -> ReportTable:
    title = "Gain over plain PLS"
    caption = "Both were tuned without the samples that they predict, on the same folds."
    if subject.class_names:
        rows = [
            [name, percent(each.accuracy), percent(each.balanced_accuracy), fraction(each.auc)]
            for name, each in (("This blend", blend), ("Plain PLS", plain))
        ]
        return ReportTable(title, caption, ["Model", "Accuracy", "Balanced accuracy", "AUC"], rows)
    assert blend.rmse is not None and plain.rmse is not None
    assert blend.r2 is not None and plain.r2 is not None
    names = subject.response_names
    figures = zip(names[:MOST_RESPONSES], blend.rmse, plain.rmse, blend.r2, plain.r2, strict=False)
    rows = [
        [name, number(own), number(base), _change(own, base), fraction(q2), fraction(base_q2)]
        for name, own, base, q2, base_q2 in figures
    ]
    header = ["Target", "RMSE", "RMSE of plain PLS", "Change", "Q²", "Q² of plain PLS"]
    return ReportTable(title, caption + first_of(len(rows), len(names), "responses"), header, rows)


def _change(error: float, base: float) -> str:
    return f"{error / base - 1:+.0%}" if base > 0 else ""


def _preprocessings(members: Sequence[Member], name: str) -> Plot:
    weights: dict[str, Floats] = defaultdict(lambda: np.zeros(len(KINDS)))
    for member, weight in zip(members, _percentages(members), strict=True):
        label = steps_of(member) or "no features"
        weights[label][list(KINDS).index(member.kind)] += weight
    labels = sorted(weights, key=lambda label: -weights[label].sum())
    by_kind = np.array([weights[label] for label in labels]).T
    data = [
        bars(shares, np.arange(len(labels)), "%{x:.1f}%", orientation="h", name=kind, series=series)
        for series, (kind, shares) in enumerate(zip(KINDS.values(), by_kind, strict=True))
        if shares.any()
    ]
    spare = 0.5 + max(0, _FEWEST_SLOTS - len(labels)) / 2
    down = named_ticks(labels) | {"range": [len(labels) - 1 + spare, -spare]}
    layout = axes(_WEIGHT, "Preprocessing", y=down, barmode="stack", showlegend=len(data) > 1)
    return Plot(data, layout | {"legend": {"traceorder": "normal"}}, name)


def _regions(subject: Subject, members: Sequence[Member], name: str) -> Plot:
    axis = Axis(subject.components.feature_names or [])
    stretches, across = [np.arange(1.0, subject.summary.n_features + 1)], None
    if axis.numeric:
        stretches = [np.sort(axis.positions[part.columns]) for part in axis.stretches]
        across = spectral_axis(axis)
    ends = np.array([member.region or (-np.inf, np.inf) for member in members])
    weights = _percentages(members) * [member.kind != "mean" for member in members]
    data = []
    for x in stretches:
        y = ((x[:, None] >= ends[:, 0]) & (x[:, None] <= ends[:, 1])) @ weights
        # A staircase needs only the points beside each change.
        changes = np.abs(np.diff(y)) > 1e-9
        corners = np.r_[True, changes] | np.r_[changes, True]
        data.append(line(x[corners], y[corners], "%{y:.0f}% at %{x}", fill="tozeroy", series=0))
    layout = axes("Feature, in the order sent", _WEIGHT, x=across, y={"range": [0, 103]})
    return Plot(data, layout | {"showlegend": False}, name)


def _members(blends: dict[str, list[Member]], total: int) -> ReportTable:
    most, several = max(2, _MOST_ROWS // len(blends)), "" not in blends
    rows = [
        [
            *[name] * several,
            kind_of(member),
            steps_of(member),
            member.scale or "",
            region_of(member),
            str(member.n_components or ""),
            percent(weight / 100),
        ]
        for name, members in blends.items()
        for member, weight in zip(members[:most], _percentages(members), strict=False)
    ]
    header = ["Model", "Preprocessing", "Scaling", "Region", "Components", "Weight"]
    cut = f" The heaviest {len(rows)} of {total} are shown." if len(rows) < total else ""
    return ReportTable(
        "Members",
        f"The prediction is their weighted mean.{cut} Scores, T² and Q are those of the best "
        "PLS member that uses every feature.",
        [*["Target"] * several, *header],
        rows,
    )


def _equation(equation: Equation) -> ReportTable:
    return ReportTable(
        "Equation",
        "For each term, put the sample through your own steps and then through these, multiply "
        "each feature by its coefficient, and add up. The prediction is the sum of the terms and "
        "of equation_intercept. In a term with a logarithm, negative values count as 0. "
        "The columns are in the model's feature table: "
        "plserve models features MODEL -o equation.csv",
        ["Column of coefficients", "Steps"],
        [[f"equation_{term.name}", steps_in_words(term.preprocess)] for term in equation.terms],
    )
