"""The members of a blend in words, as the report and the command line show them."""

from collections.abc import Mapping, Sequence
from typing import Any

from plserve_models.results.summary import Member

KINDS = {"pls": "PLS", "kernel": "Kernel PLS", "mean": "Mean of y"}
_FILTERS = {0: "smoothing", 1: "1st derivative", 2: "2nd derivative"}


def kind_of(member: Member) -> str:
    return KINDS[member.kind] + " of sqrt(y)" * member.root


def steps_of(member: Member) -> str:
    """Such as "snv, 1st derivative (15 points)". Empty for the mean, which uses no features."""
    return "" if member.kind == "mean" else steps_in_words(member.preprocess)


def steps_in_words(steps: Sequence[Mapping[str, Any]]) -> str:
    return ", ".join(map(_step, steps)) or "none"


def region_of(member: Member) -> str:
    if member.region is None:
        return "" if member.kind == "mean" else "all"
    return "-".join(f"{end:g}" for end in member.region)


def _step(step: Mapping[str, Any]) -> str:
    if step.get("step") == "savgol":
        return f"{_FILTERS.get(step.get('derivative', 0), 'savgol')} ({step.get('window')} points)"
    if step.get("step") == "log" and (offset := step.get("offset")):
        return f"log (offset {offset:g})"
    return str(step.get("step"))
