"""Turn what pydantic finds wrong with options into one message for the person who sent them."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import ErrorDetails

from plserve_models.errors import UnusableInput, quoted

_EXAMPLES = {
    "cv": '{"folds": 5} or {"folds": "loo"}',
    "preprocess": '{"step": "snv"}',
    "initial": '{"weights": [0, 0], "bias": 0}',
}


def explained(faults: list[ErrorDetails], fields: Mapping[str, Any], owner: str) -> UnusableInput:
    place = _place(faults[0]["loc"], fields)
    field = str(faults[0]["loc"][0])[:60] if faults[0]["loc"] else None
    if faults[0]["type"] == "extra_forbidden":
        detail = f"{quoted(place)} is not an option of {owner}. Remove it or correct its spelling."
        return UnusableInput(detail, code="unknown_option", field=field)
    if faults[0]["type"] == "missing":
        detail = f"`{faults[0]['loc'][-1]}` is required{f' in `{place}`' if place else ''}."
        return UnusableInput(detail, code="missing_field", field=field)
    # A union reports one fault for each of its members.
    reasons = dict.fromkeys(
        reason(fault) for fault in faults[:8] if _place(fault["loc"], fields) == place
    )
    detail = f"`{place[:120] or 'options'}` is not valid: {', or '.join(reasons)}."
    return UnusableInput(detail, code="invalid_option", field=field)


def reason(fault: ErrorDetails) -> str:
    """What is wrong with a value, without the value."""
    if fault["type"] == "union_tag_invalid":
        return f"the step must be one of {fault['ctx']['expected_tags']}"
    if fault["type"] == "union_tag_not_found":
        return 'should name its step, as in {"step": "snv"}'
    if fault["type"] in ("model_type", "model_attributes_type"):
        example = _EXAMPLES.get(str(fault["loc"][0])) if fault["loc"] else None
        return "should be an object" + (f", such as {example}" if example else "")
    return fault["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _place(location: tuple[int | str, ...], value: Any) -> str:
    """Spell a fault's location as `preprocess[0].base`, without pydantic's union labels."""
    place = ""
    for key in location:
        if isinstance(value, Mapping) and key in value:
            place, value = f"{place}.{key}", value[key]
        elif isinstance(value, list) and isinstance(key, int):
            place, value = f"{place}[{key}]", value[key]
    return place.removeprefix(".")
