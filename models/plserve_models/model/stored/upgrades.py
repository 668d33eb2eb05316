"""The chain of upgrades that leads from each released format to the current one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from plserve_models.model.stored.sample_checks import add_sample_checks
from plserve_models.model.stored.summaries import upgraded_summary

Plain: TypeAlias = dict[str, Any]
"""A model's plain form. Arrays are NumPy's in a file, and nested lists in an export."""

Change: TypeAlias = Callable[[Plain], Plain]
"""One step of an upgrade. It returns the top-level parts to replace, and changes nothing."""


def _steps_along_columns(plain: Plain) -> Plain:
    """Format 1 knew no axis: a step ran over all columns, in their order and one unit apart."""
    predictor, no_axis = plain["predictor"], {"spectrum": None, "positions": None, "breaks": None}
    return {"predictor": predictor | {"stages": [stage | no_axis for stage in predictor["stages"]]}}


def _without_study_notes(plain: Plain) -> Plain:
    """Format 1 kept no batches or labels, and of each feature only its means and adjusted p."""
    unknown = dict.fromkeys(["p_value", "fold_change", "auc", "boxes"])
    return {
        "observations": plain["observations"] | {"batches": None},
        "features": plain["features"] | unknown | {"logarithmic": False},
        "variables": None,
        "procedure": None,
    }


_UPGRADES: Sequence[Sequence[Change]] = [
    # From format 1 to 2.
    [
        _steps_along_columns,
        add_sample_checks,
        _without_study_notes,
        lambda _plain: {"declared_axis": None},
        lambda plain: {"predictor": plain["predictor"] | {"blend": None, "correction": None}},
        lambda plain: {"summary": upgraded_summary(plain["summary"])},
    ],
]

FORMAT = len(_UPGRADES) + 1


def upgraded(plain: Plain) -> Plain:
    """The same model in the current format. It gives the same numbers as it always did."""
    for changes in _UPGRADES[plain["format"] - 1 :]:
        for change in changes:
            plain = plain | change(plain)
    return plain | {"format": FORMAT}
