"""What a search found, in the user's terms: its members, and options that train a single model."""

from collections.abc import Sequence

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.engines.auto.candidates import WHOLE, Region, covariates
from plserve_models.engines.auto.screening import MOST_COMPONENTS
from plserve_models.engines.auto.search import Search, Single
from plserve_models.numerics.arrays import picked
from plserve_models.options import AutoOptions, PlsOptions
from plserve_models.preprocessing.regions import Select
from plserve_models.results import Member


def members_of(found: Search, responses: Sequence[str]) -> list[Member]:
    """The members, heaviest first. `responses` names the goals."""
    members = []
    for place, name in enumerate(responses):
        own = [choice for choice in found.choices if choice.goal == place]
        response = name if len(responses) > 1 else None
        listed = [
            Member(
                weight=choice.weight / len(responses),
                kind="pls" if choice.candidate.kernel is None else "kernel",
                preprocess=[step.model_dump() for step in choice.candidate.steps],
                scale=choice.candidate.scale,
                region=_ends(choice.candidate.region, found.axis),
                n_components=choice.count,
                root=choice.candidate.root,
                response=response,
            )
            for choice in own
        ]
        if (rest := 1 - sum(choice.weight for choice in own)) > 1e-9:
            listed.append(Member(weight=rest / len(responses), kind="mean", response=response))
        members += sorted(listed, key=lambda member: -member.weight)
    return members


def single_options(single: Single, found: Search, options: AutoOptions) -> PlsOptions:
    """Options of the `pls` engine that give one of the search's models."""
    candidate, steps = single.candidate, [*options.preprocess, *single.candidate.steps]
    if candidate.region != WHOLE:
        steps.append(_selection(candidate.region, found.axis))
    # The search's own steps may pass the most that a request may hold.
    return options.as_pls().model_copy(
        update={
            "preprocess": steps,
            "scale": candidate.scale,
            "n_components": single.count or "auto",
            "max_components": MOST_COMPONENTS,
            "scale_y": single.count is None,
        }
    )


def _ends(region: Region, axis: Axis) -> list[float] | None:
    if region == WHOLE:
        return None
    positions = axis.positions[region.points(axis)]
    return [float(positions.min()), float(positions.max())]


def _selection(region: Region, axis: Axis) -> Select:
    """A `select` step for the region: a range if that matches it exactly, else a list of names."""
    ends = _ends(region, axis)
    assert ends is not None
    between = np.count_nonzero((axis.positions >= ends[0]) & (axis.positions <= ends[1]))
    if axis.numeric and between == len(region.points(axis)):
        return Select(step="select", keep=[ends, *picked(axis.names, covariates(axis))])
    return Select(step="select", keep=[*picked(axis.names, region.columns(axis))])
