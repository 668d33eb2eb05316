"""The JSON schemas from which the page builds its forms, so that no option is declared twice."""

from typing import Any, TypeAlias

from pydantic import BaseModel

from plserve.schemas.data_fields import DataFields
from plserve.schemas.history import Recording
from plserve.schemas.labels import UPLOAD_FIELDS, labels
from plserve.schemas.requests import Averaging, TableFields
from plserve_models.options import ENGINE_OPTIONS, CompareOptions, SupervisedOptions
from plserve_models.options.adjustment import AdjustOptions

Schema: TypeAlias = dict[str, Any]


def form_schemas() -> Schema:
    """Each form's fields by name, with every reference written out, and their labels."""
    engines = {name: _fields(options) for name, options in ENGINE_OPTIONS.items()}
    compare = _fields(CompareOptions)
    compare["candidates"] = {
        "description": compare["candidates"]["description"],
        "type": "array",
        "items": {
            "discriminator": {"propertyName": "engine"},
            "oneOf": [
                _candidate(options, engines[name])
                for name, options in ENGINE_OPTIONS.items()
                if issubclass(options, SupervisedOptions)
            ],
        },
    }
    return {
        "engines": {
            name: {"description": options.__doc__, "properties": engines[name]}
            for name, options in ENGINE_OPTIONS.items()
        },
        "compare": compare,
        "table": _fields(TableFields) | {"exclude_samples": _fields(DataFields)["exclude_samples"]},
        "predict": _fields(Averaging) | _fields(Recording),
        "adjust": _fields(AdjustOptions),
        "labels": labels(),
        "uploadFields": UPLOAD_FIELDS,
    }


def _candidate(options: type[BaseModel], fields: Schema) -> Schema:
    """An engine's own options: the comparison sets the shared ones for all candidates."""
    shared = SupervisedOptions.model_fields.keys() - {"panel", "preprocess"}
    own = {name: field for name, field in fields.items() if name not in shared}
    return {"description": options.__doc__, "properties": own}


def _fields(options: type[BaseModel]) -> Schema:
    schema = options.model_json_schema()
    fields: Schema = _written_out(schema["properties"], schema.get("$defs", {}))
    for name, declared in options.model_fields.items():
        if declared.default_factory:
            fields[name]["default"] = declared.get_default(call_default_factory=True).model_dump()
    return fields


def _written_out(schema: Any, definitions: Schema) -> Any:
    if isinstance(schema, list):
        return [_written_out(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    return {key: _written_out(value, definitions) for key, value in schema.items() if key != "$ref"}
