"""What the page and the report call the options and fields, whose names would puzzle a chemist.

A message puts each such name in backticks, and must read well with the label in its place.
"""

import re
from collections.abc import Mapping
from functools import cache

from plserve.schemas.requests import TableFields
from plserve_models.options import ENGINE_OPTIONS, CompareOptions

_LABELS = {
    "alias": "Name (alias)",
    "average": "Average replicates",
    "batch_column": "Batches",
    "confidence": "Interval coverage",
    "cv": "Cross-validation",
    "exclude_samples": "Exclude samples",
    "group_column": "Groups",
    "id_column": "Sample IDs",
    "ignore": "Columns to leave out",
    "linear": "Linear members only",
    "max_components": "Most components",
    "model_id": "Model",
    "n_components": "Components",
    "nested": "Nested validation",
    "orientation": "Samples are in",
    "panel": "Panel size",
    "preprocess": "Preprocessing",
    "primary": "The same samples on the first instrument",
    "record": "Keep in the history",
    "samples": "Sample sheet",
    "scale": "Scaling",
    "scale_y": "Scale the responses",
    "test": "Test set",
    "threshold": "Cut-off",
    "variables": "Feature labels",
    "weight_column": "Weights",
}
UPLOAD_FIELDS = {
    "X": "file",
    "feature_names": "file",
    "y": "target",
    "target_names": "target",
    "sample_ids": "id_column",
    "groups": "group_column",
    "batches": "batch_column",
    "sample_weight": "weight_column",
}
"""For each array of a JSON request, the field of an upload that gives it."""


def label(name: str) -> str:
    return _LABELS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


@cache
def labels() -> dict[str, str]:
    """The label of every option and field, by its name."""
    declared = (*ENGINE_OPTIONS.values(), CompareOptions, TableFields)
    names = [*_LABELS, *(name for fields in declared for name in fields.model_fields)]
    return {name: label(name) for name in names}


def with_labels(message: str) -> str:
    """The message with labels in place of names, as `prose` in the page's `words.js` gives it."""

    def in_quotes(said: re.Match[str]) -> str:
        return f"“{labels().get(UPLOAD_FIELDS.get(said[1], said[1]), said[1])}”"

    return re.sub(r"`([^`]+)`", in_quotes, message)


def in_words(value: object) -> str:
    """An option's value without JSON, such as "log (base: 2), snv"."""
    match value:
        case None:
            return "not set"
        case []:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.10g}"
        case [*items]:
            return ", ".join(map(in_words, items))
        case {"step": step, **own}:
            return f"{step} ({in_words(own)})" if own else str(step)
        case Mapping():
            return ", ".join(f"{label(name).lower()}: {in_words(v)}" for name, v in value.items())
    return str(value)


CHECK_SPANS = {"bias": "0 ± ", "slope": "1 ± ", "sep": "up to "}
"""What stands before the limit of an ISO 12099 check, to give the values that pass."""
