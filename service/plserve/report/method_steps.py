"""The sentences of the methods paragraph on preprocessing and scaling."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from plserve.report.subject import Subject
from plserve.report.wording import joined
from plserve_models.errors import counted
from plserve_models.wording import some

_PHRASES = {
    "cpm": "conversion to log₂(1 + counts per million)",
    "snv": "the standard normal variate transformation",
    "normalize": "division of each sample by its {by}",
    "detrend": "detrending with a polynomial of order {order}",
    "remove_baseline": "baseline removal by asymmetric least squares (stiffness {stiffness:g} of "
    "the axis, asymmetry {asymmetry:g})",
    "msc": "multiplicative scatter correction against the mean training spectrum",
    "emsc": "extended multiplicative scatter correction (polynomial of order {order})",
    "pqn": "probabilistic quotient normalisation against the median training sample",
}
_FILLS = {
    "mean": "the feature's training mean",
    "median": "the feature's training median",
    "half_min": "half of the feature's least training amount",
}
_SCALINGS = {
    "standard": "mean-centred and scaled to unit variance",
    "pareto": "mean-centred and Pareto-scaled",
    "center": "mean-centred but not scaled",
    "none": "neither centred nor scaled",
}
_MOST_NAMES = 12


def preprocessing_sentences(subject: Subject) -> Iterator[str]:
    summary, steps = subject.summary, subject.summary.options["preprocess"]
    if any(notice.code == "missing_values" for notice in summary.warnings):
        yield "Missing values were filled with the feature's training mean."
    if steps:
        yield f"The data were preprocessed by {'; then '.join(map(phrase, steps))}."
    sent = summary.panel.n_columns if summary.panel else summary.n_features
    left = summary.panel.n_candidates if summary.panel else len(subject.feature_names)
    if left < sent:
        yield f"This left {counted(left, 'feature')}."
    if scale := summary.options.get("scale"):
        yield f"Features were {_SCALINGS[scale]}."


def phrase(step: Mapping[str, Any]) -> str:
    """A step with all its options. One without a phrase of its own is spelt as it was sent."""
    match name := step["step"]:
        case "log":
            base = "natural" if math.isclose(step["base"], math.e) else f"base-{step['base']:g}"
            offset = f" after adding {step['offset']:g}" if step["offset"] else ""
            return f"the {base} logarithm{offset}"
        case "savgol":
            order = step["derivative"]
            what = f"derivative of order {order}" if order else "smoothing"
            window = f"{step['window']} points, polynomial of order {step['order']}"
            return f"Savitzky-Golay {what} ({window})"
        case "select":
            verb, entries = "selection" if step["keep"] else "removal", step["keep"] or step["drop"]
            names = [e if isinstance(e, str) else f"{e[0]:g} to {e[1]:g}" for e in entries or ()]
            return f"{verb} of {some(names, _MOST_NAMES)}"
        case "impute":
            gaps = "missing values and zeros" if step["zeros"] else "missing values"
            fill = f"filling of {gaps} with {_FILLS[step['by']]}"
            if step["max_missing"] == 1:
                return fill
            return (
                f"removal of features with over {100 * step['max_missing']:g}% {gaps}, and {fill}"
            )
    if name in _PHRASES:
        return _PHRASES[name].format(**step)
    settings = [f"{option} {value}" for option, value in step.items() if option != "step"]
    return f"the {name} step" + f" ({joined(settings)})" * bool(settings)
