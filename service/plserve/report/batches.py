"""The report's section on batches: scores coloured by batch, and the classes in each batch."""

from dataclasses import replace

import numpy as np

from plserve.report.clouds import cloud
from plserve.report.parts import GREY, Figure, Json, Part, ReportTable, axes
from plserve.report.scores import projections
from plserve.report.subject import MOST_STYLES, Series, Subject
from plserve.report.wording import abbreviated, first_of
from plserve_models.numerics.arrays import Integers

_MOST_CLASSES = 6


def parts(subject: Subject) -> list[Part]:
    if not (batches := subject.batches):
        return []
    # Shorter names first, so that batch 2 comes before batch 10.
    names = sorted(filter(None, set(batches)), key=lambda name: (len(name), name))
    places = {name: place for place, name in enumerate(names[:MOST_STYLES])}
    codes = np.array([places.get(batch or "", len(places)) for batch in batches])
    tags = [*abbreviated(names[:MOST_STYLES]), "Others" if names[MOST_STYLES:] else "No batch"]
    figure = _scores(subject, codes, tags)
    if not subject.class_names:
        return [replace(figure, width="full")]
    return [figure, _counts(subject, codes, tags)]


def _scores(subject: Subject, codes: Integers, tags: list[str]) -> Figure:
    styles: list[Json] = [{"series": place} for place in range(len(tags) - 1)]
    styles.append({"marker": {"color": GREY}})
    series = [
        Series(tag, np.flatnonzero((codes == place) & subject.in_fit), style)
        for place, (tag, style) in enumerate(zip(tags, styles, strict=True))
    ]
    series += [each for each in subject.series if not each.fitted]
    views = []
    for projection in reversed(projections(subject)):
        points, titles = projection.plane(projection.scores)
        layout = axes(*titles, showlegend=True, legend={"title": {"text": "Batch"}})
        views.append(replace(cloud(subject, points, layout, series=series), name=projection.kind))
    return Figure("Scores by batch", "Batches that lie apart differ in their measurements.", views)


def _counts(subject: Subject, codes: Integers, tags: list[str]) -> ReportTable:
    classes = subject.class_phrases[:_MOST_CLASSES]
    counts = [
        np.bincount(codes[subject.class_codes == place], minlength=len(tags))
        for place in range(len(classes))
    ]
    return ReportTable(
        "Samples by batch and class",
        "The classes should have about the same shares in every batch."
        + first_of(len(classes), len(subject.class_names), "classes"),
        ["Batch", *classes],
        [
            [tag, *(f"{count:,}" for count in row)]
            for tag, row in zip(tags, np.transpose(counts), strict=True)
            if row.any()
        ],
        width="half",
    )
