"""The upgrade of a summary. It needs no other part of the model, so a database can use it too."""

from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from plserve_models.results import Summary
from plserve_models.results.verdict import NOT_VALIDATED, judged


def upgraded_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary of format 1 with its groups, its RMSECV and its verdict, as built-in values."""
    if (validation := summary["validation"]) is not None:
        added = {"n_groups": _groups(summary), "rmsecv": _rmsecv(summary)}
        summary = summary | {"validation": validation | added}
    if len(classes := summary["classes"] or []) == 2:
        summary = summary | {"positive_class": classes[1]}
    summary = summary | dict.fromkeys(["members", "baseline", "recipe", "parent_id", "adjustment"])
    summary = summary | {"tuned": _tuned(summary)}
    unjudged = TypeAdapter(Summary).validate_python(
        summary | {"verdict": NOT_VALIDATED}, context={}
    )
    return summary | {"verdict": asdict(judged(unjudged).verdict)}


def _tuned(summary: dict[str, Any]) -> list[str] | None:
    """Format 1 shows a search only by the nested validation that it got without asking."""
    options = summary["options"]
    if summary["nested"] is None or options.get("nested"):
        return None
    return [name for name in ("n_components", "keep", "C", "gamma") if options.get(name)]


def _groups(summary: dict[str, Any]) -> int | None:
    """Format 1 kept the number of groups only as the folds of leave-one-out."""
    n_folds: int = summary["validation"]["n_folds"]
    grouped = summary["options"]["cv"]["folds"] == "loo" and n_folds < summary["n_samples"]
    return n_folds if grouped else None


def _rmsecv(summary: dict[str, Any]) -> list[list[float]] | None:
    """Format 1 did not keep the sum of the weights, so a weighted model gets none."""
    validation = summary["validation"]
    if validation["press"] is None:
        return None
    errors = np.sqrt(np.asarray(validation["press"], dtype=np.float64) / summary["n_samples"])
    in_use = errors[min(summary["n_components"], len(errors) - 1)]
    unweighted = np.allclose(in_use, validation["metrics"]["rmse"], rtol=1e-6, atol=0)
    return errors.tolist() if unweighted else None
