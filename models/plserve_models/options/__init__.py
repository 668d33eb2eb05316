"""Every modelling option, declared once with its default, bounds and description.

OpenAPI, form fields, the command line and the web form derive from these classes, so this package
imports no NumPy.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from plserve_models.errors import UnusableInput
from plserve_models.options.base import CentredScale, Label, Lenient, Options, Scale, Task
from plserve_models.options.common import (
    AnyStep,
    CommonOptions,
    CompareOptions,
    CrossValidation,
    SensitivityAim,
    SpecificityAim,
    SupervisedOptions,
    TargetOptions,
    ThresholdRule,
)
from plserve_models.options.engines import (
    ENGINE_OPTIONS,
    AutoOptions,
    PcaOptions,
    PerceptronOptions,
    PlsOptions,
    PredictorOptions,
    SvmOptions,
    TrainOptions,
    gives_estimates,
)
from plserve_models.options.faults import explained

_Parsed = TypeVar("_Parsed", bound=BaseModel)


def parse(kind: type[_Parsed], fields: Mapping[str, Any], owner: str = "this call") -> _Parsed:
    """Check `fields` against an options class; a fault names the option and never its value."""
    try:
        return kind.model_validate(dict(fields))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        raise explained(faults, fields, owner) from None


def train_options(fields: Mapping[str, Any]) -> TrainOptions:
    """Check `fields` against the options of the engine that they name."""
    engine = "pls" if fields.get("engine") is None else fields["engine"]
    if not isinstance(engine, str) or engine not in ENGINE_OPTIONS:
        raise UnusableInput(
            f"`engine` must be one of {', '.join(ENGINE_OPTIONS)}.",
            code="invalid_option",
            field="engine",
        )
    kind = ENGINE_OPTIONS[engine]
    # `pca` lacks some general options, but `"permutations": 0` asks nothing of it.
    idle = {
        name
        for name, field in SupervisedOptions.model_fields.items()
        if name not in kind.model_fields and fields.get(name) in (None, False, field.default)
    }
    asked = {name: value for name, value in fields.items() if name not in idle}
    return parse(kind, asked, f"the {engine} engine")
