"""The candidates of a comparison, as checked sets of options. Imports no NumPy."""

from typing import Any

from plserve_models.errors import UnusableInput, listed
from plserve_models.options import (
    ENGINE_OPTIONS,
    CompareOptions,
    PlsOptions,
    PredictorOptions,
    train_options,
)

_FOR_QUANTITIES: list[dict[str, Any]] = [
    {"engine": "pls"},
    {"engine": "pls", "keep": "auto"},
    {"engine": "auto"},
]
_FOR_CLASSES: list[dict[str, Any]] = [
    {"engine": "pls"},
    {"engine": "perceptron"},
    {"engine": "svm", "kernel": "linear"},
    *({"engine": "svm", "kernel": "poly", "degree": degree} for degree in range(1, 5)),
    {"engine": "svm", "kernel": "rbf"},
    {"engine": "auto"},
]
_SAME_FOR_ALL = ("task", "classes", "exclude_labels", "permutations")


def shared_options(options: CompareOptions) -> PlsOptions:
    """Options under which the samples and targets are read, the same for every candidate."""
    fields = options.model_dump(exclude={"candidates", "cv"})
    entries = options.candidates or [{}]
    if all(entry.get("preprocess") is not None for entry in entries):
        fields["preprocess"] = next(iter(candidate_options(options).values())).preprocess
    if any(_predicts(entry) == "decisions" for entry in entries):
        fields["task"] = options.task or "classification"
    return PlsOptions(**fields)


def candidate_options(options: CompareOptions) -> dict[str, PredictorOptions]:
    """Each candidate by a name of its own, with the options that all share filled in."""
    shared = options.model_dump(exclude={"candidates", "cv"})
    defaults = _FOR_QUANTITIES if options.task == "regression" else _FOR_CLASSES
    candidates: dict[str, PredictorOptions] = {}
    for number, entry in enumerate(options.candidates or defaults, start=1):
        try:
            name, candidate = _checked(entry, shared)
        except UnusableInput as error:
            detail = f"In candidate {number}: {error.detail}"
            raise UnusableInput(detail, code=error.code, field="candidates") from None
        while name in candidates:
            name = f"{name} ({number})"
        candidates[name] = candidate
    return candidates


def _checked(entry: dict[str, Any], shared: dict[str, Any]) -> tuple[str, PredictorOptions]:
    # Null is a value of `class_weight` alone; for other shared options it leaves them as they are.
    inherited = shared.keys() - {"class_weight"}
    fields = {
        key: value for key, value in entry.items() if value is not None or key not in inherited
    }
    name = fields.pop("name", None)
    fields.pop("nested", None)  # Every comparison is nested already.
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= 100):
        raise _invalid("`name` must be text of 1 to 100 characters.")
    if _predicts(fields) == "nothing":
        raise _invalid(f"the `{fields['engine']}` engine predicts nothing and cannot be compared.")
    candidate = train_options(shared | fields)
    assert isinstance(candidate, PredictorOptions)
    if candidate.threshold is not None:
        raise _invalid("candidates are compared without a `threshold`. Remove it there.")
    # A model's own `options` may be pasted in, so these are refused only where they would differ.
    plain = PlsOptions(**shared)
    differing = [
        option
        for option in _SAME_FOR_ALL
        if getattr(candidate, option) != getattr(plain, option)
        and (getattr(candidate, option) and getattr(plain, option) is not None)
    ]
    if differing:
        raise _invalid(f"{listed(differing)} cannot be set for one candidate. Remove it there.")
    if candidate.folds_given:
        raise _invalid("fold IDs belong in the `cv` that all candidates share.")
    same = {option: getattr(plain, option) for option in _SAME_FOR_ALL}
    return name or _name(candidate), candidate.model_copy(update=same)


def _predicts(entry: dict[str, Any]) -> str | None:
    """None where no known engine is named."""
    kind = ENGINE_OPTIONS.get(str(entry.get("engine")))
    return kind.predicts if kind else None


def _name(options: PredictorOptions) -> str:
    if options.panel is not None:
        return f"{_name(options.model_copy(update={'panel': None}))}, panel {options.panel}"
    if options.engine == "svm":
        return f"svm {options.kernel}" + (f" {options.degree}" if options.kernel == "poly" else "")
    return "sparse pls" if options.engine == "pls" and options.keep else options.engine


def _invalid(detail: str) -> UnusableInput:
    return UnusableInput(detail, code="invalid_option")
