"""A trained model, and its plain form of arrays and built-in values for files and exports."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache, cached_property
from types import GenericAlias
from typing import Annotated, Any, Generic, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from plserve_models import pipeline
from plserve_models.arrays import Axes, Floats, divide
from plserve_models.calibration import Calibration
from plserve_models.engines import ENGINES
from plserve_models.errors import UnusableInput, quoted
from plserve_models.options import ENGINE_OPTIONS, gives_estimates, train_options
from plserve_models.predictor import EngineFit, Predictor
from plserve_models.records import FeatureRecord, Observations, Placement
from plserve_models.results import Limits, PrincipalComponents, Summary

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Model(Generic[EngineFit]):
    """All that predictions, components and reports need. It never changes once made."""

    summary: Summary
    feature_names: list[str] | None
    """As callers send them."""
    predictor: Predictor[EngineFit]
    calibration: Calibration | None
    trained_range: Annotated[Floats | None, Axes("ends m", optional=True)]
    """The least and the greatest of each response, for regression."""
    shown_variance: Annotated[Floats, Axes("shown")]
    """The fraction of X's variance in each component of the placements."""
    pca: PrincipalComponents
    observations: Observations
    fitted: Placement
    held_out: Placement | None
    features: FeatureRecord
    permutation_draws: Annotated[Floats | None, Axes("_", optional=True)]

    @cached_property
    def accepted_range(self) -> tuple[Floats, Floats] | None:
        """The trained range and a fifth of its width each way, beyond which a flag goes up."""
        if self.trained_range is None:
            return None
        low, high = self.trained_range
        return low - (high - low) / 5, high + (high - low) / 5

    @cached_property
    def limits(self) -> Limits:
        """Of T2 and Q; neither is set in a model that was not validated."""
        return self.calibration.limits if self.calibration else Limits(None, None)

    @cached_property
    def estimates(self) -> bool:
        return gives_estimates(self.summary.engine)

    def in_original_units(self) -> tuple[Floats | None, Floats | None]:
        """The p x m coefficients and m intercepts of a linear model, for X after `preprocess`."""
        scaling, hyperplane = self.predictor.scaling, self.predictor.fit.hyperplane
        if hyperplane is None:
            return None, None
        coefficients = hyperplane.coefficients * scaling.multiplier[:, None] + 0.0  # never -0.0
        return coefficients, hyperplane.intercept - scaling.center @ coefficients

    def plane(self) -> Floats | None:
        """n x 2: the samples after `preprocess`, where that leaves exactly two features."""
        scaling, center = self.predictor.scaling, self.predictor.subspace.center
        if len(scaling.center) != 2:
            return None
        # Two principal components span the whole plane, so they give the samples back.
        Z = self.pca.scores @ self.pca.loadings.T + (0 if center is None else center)
        return scaling.center + divide(Z, scaling.multiplier)


def to_plain(model: Model) -> dict[str, Any]:
    """The model as dicts, lists, built-in values and numeric arrays. It holds no classes, so no
    refactoring or library upgrade can orphan it."""
    return {"format": FORMAT, **_plain(model)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple):
        return list(value) if value and type(value[0]) is str else [_plain(item) for item in value]
    return value


def from_plain(plain: Any) -> Model:
    """Rebuild a model from its plain form, with arrays or nested lists, and check all of it."""
    if not isinstance(plain, dict) or type(plain.get("format")) is not int:
        raise _invalid("it has no `format` number")
    if plain["format"] != FORMAT:
        raise _invalid(f"it has format {quoted(plain['format'])}, and this version reads {FORMAT}")
    summary = plain.get("summary")
    engine = summary.get("engine") if isinstance(summary, dict) else None
    if not isinstance(engine, str) or engine not in ENGINES:
        raise _invalid("`summary.engine` names no engine")
    lengths: dict[str, int] = {"ends": 2}
    body = {name: value for name, value in plain.items() if name != "format"}
    try:
        (model,) = _reader(engine).validate_python([body], context=lengths)
        _check_parts_agree(model, lengths)
        _check_sizes(model)
        options = model.summary.options | train_options(model.summary.options).model_dump()
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = quoted(".".join(map(str, fault["loc"][1:])), 100)
        raise _invalid(f"at {place}: {fault['msg'].removeprefix('Value error, ')[:200]}") from None
    except (ValueError, UnusableInput) as error:
        raise _invalid(str(error).removesuffix(".")) from None
    return replace(model, summary=replace(model.summary, options=options))


@cache
def _reader(engine: str) -> TypeAdapter[list[Model]]:
    # Dataclasses take their configuration from the type around them.
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    kind: Any = GenericAlias(list, cast(Any, Model)[ENGINES[engine].fit_type])
    return TypeAdapter(kind, config=config)


def _check_parts_agree(model: Model, lengths: dict[str, int]) -> None:
    """Check what no single part can: `Axes` has seen to the shapes of the arrays."""
    summary, predictor, calibration = model.summary, model.predictor, model.calibration
    pipeline.check(predictor.stages, summary.n_features, lengths["p"])
    predicts, classes = ENGINE_OPTIONS[summary.engine].predicts, summary.classes
    regression, m = summary.task == "regression", lengths.get("m", 0)
    n_classes = len(classes or ())
    with np.errstate(all="ignore"):
        at_centre = predictor.fit.values(np.zeros((1, lengths["p"])))
    rules = {
        "no array may be empty": min(lengths.values()) > 0,
        "`options` must be the engine's": train_options(summary.options).engine == summary.engine,
        "`feature_names` must name every feature": model.feature_names is None
        or len(model.feature_names) == summary.n_features,
        "`task` must suit the engine": (summary.task is None) == (predicts == "nothing")
        and not (regression and predicts == "decisions"),
        "`classes` must be distinct and suit the task": (classes is not None)
        == (summary.task == "classification")
        and n_classes == len(set(classes or ())) == lengths.get("K", n_classes),
        "`classes` must suit the responses": classes is None
        or (n_classes > 1 and m == (n_classes if n_classes > 2 else 1)),
        "`target_names` must name every target": len(summary.target_names or ())
        == (1 if classes else m),
        "the fit must give a finite value per response": (at_centre is None and not m)
        or (at_centre is not None and at_centre.shape == (1, m) and np.isfinite(at_centre).all()),
        "every sample must have its values": (model.fitted.values is not None)
        == (model.observations.values is not None)
        == (m > 0),
        "`trained_range` must suit the task": (model.trained_range is not None) == regression,
        "`n_samples` must count the fitted samples": summary.n_samples
        == model.observations.fitted.sum()
        == lengths.get("fitted", summary.n_samples),
        "`n_components` must count the components": summary.n_components in (None, lengths["A"])
        and lengths["shown"] >= lengths["A"],
        "validation, calibration and held-out results must come together": (calibration is None)
        == (summary.validation is None)
        == (model.held_out is None),
        "`calibration` must suit the task": calibration is None
        or (
            (calibration.sharpness is None) == (classes is None)
            and (calibration.half_widths is not None) == regression
        ),
    }
    for rule, holds in rules.items():
        if not holds:
            raise ValueError(rule)


def _check_sizes(model: Model) -> None:
    """Work out once what is derived from the stored numbers, since finite ones can overflow."""
    subspace, rows, Y = (
        model.predictor.subspace,
        model.observations.fitted,
        model.observations.values,
    )
    scores = model.fitted.scores[rows, : len(subspace)]
    try:
        with np.errstate(all="raise", under="ignore"):
            model.predictor.fit.component_fields(subspace, scores, None if Y is None else Y[rows])
            model.in_original_units()
            model.plane()
            np.dot(subspace.explained, subspace.loadings**2)
            np.square(model.pca.loadings)
    except FloatingPointError:
        raise ValueError("its numbers are too large or too small to compute with") from None


def _invalid(cause: str) -> UnusableInput:
    return UnusableInput(
        f"This is not a usable plserve model: {cause}. Send an export as it was written.",
        code="invalid_model",
    )
