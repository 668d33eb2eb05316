"""Write predictions as the Open Inference Protocol and MLflow shape them."""

import math
import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plserve.writers.json_reply import label_text, to_json, with_null_rows
from plserve_models.errors import UnusableInput, quoted
from plserve_models.results import Prediction, Summary

if TYPE_CHECKING:
    from plserve.readers.bodies.oip import InferRequest

_NUMERIC = ("probabilities", "values", "lower", "upper", "scores", "t2", "q")


def model_tensors(summary: Summary, has_q: bool) -> dict[str, list[dict[str, Any]]]:
    """The `inputs` and `outputs` of a model's metadata; -1 stands for any length."""
    shapes: dict[str, list[int]] = {}
    if summary.classes:
        shapes["labels"] = []
        if summary.validation:
            shapes["probabilities"] = [len(summary.classes)]
        shapes["values"] = [len(summary.classes) if len(summary.classes) > 2 else 1]
    elif summary.target_names:
        bounds = ["lower", "upper"] if summary.validation else []
        shapes |= {name: [len(summary.target_names)] for name in ["values", *bounds]}
    shapes |= {"scores": [summary.n_components or -1], "t2": [], "q": [], "flags": [], "status": []}
    if not has_q:
        del shapes["q"]
    return {
        "inputs": [{"name": "X", "datatype": "FP64", "shape": [-1, summary.n_features]}],
        "outputs": [_described(name, [-1, *shape]) for name, shape in shapes.items()],
    }


def infer_reply(
    prediction: Prediction,
    request: "InferRequest",
    model_name: str,
    model_version: str,
    recorded: bool,
) -> tuple[bytes, int | None]:
    """The body and, if binary tensors follow its JSON, the length of that JSON."""
    tensors = _tensors(prediction)
    outputs, blobs = [], []
    for name, binary in (request.outputs or dict.fromkeys(tensors, request.binary)).items():
        if name not in tensors:
            raise UnusableInput(
                f"This model has no output {quoted(name)}. Ask for {', '.join(tensors)}.",
                field="outputs",
            )
        values = tensors[name]
        output = _described(name, [len(values)] if isinstance(values, list) else [*values.shape])
        if binary:
            blobs.append(_binary(values))
            output["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            output["data"] = values if isinstance(values, list) else _entries(values.ravel())
        outputs.append(output)
    reply: dict[str, Any] = {"model_name": model_name, "model_version": model_version}
    if request.id is not None:
        reply["id"] = request.id
    parameters: dict[str, object] = {"recorded": recorded} if request.data.sample_ids else {}
    if prediction.warnings:
        parameters["warnings"] = " ".join(warning.message for warning in prediction.warnings)
    if parameters:
        reply["parameters"] = parameters
    header = to_json(reply | {"outputs": outputs})
    return b"".join([header, *blobs]), len(header) if blobs else None


def invocation_reply(prediction: Prediction, recorded: bool) -> bytes:
    """The predictions, each with its verdict."""
    verdicts = {"status": prediction.status, "flags": prediction.flags, "recorded": recorded}
    return to_json({"predictions": _predictions(prediction)} | verdicts)


def _predictions(prediction: Prediction) -> object:
    """Labels, or else values, or else a PCA's scores; null for a rejected row."""
    if prediction.labels is not None:
        return prediction.labels
    values = prediction.values
    if values is not None and values.shape[1] == 1:
        return values[:, 0]
    rows = prediction.scores if values is None else values
    return None if rows is None else with_null_rows(rows)


def _entries(values: NDArray[Any]) -> NDArray[Any] | list[float | str]:
    """A tensor's JSON data. Null is not allowed there, so NaN is "NaN", as in Protocol Buffers."""
    if np.isfinite(values).all():
        return values
    return [value if math.isfinite(value) else "NaN" for value in values.tolist()]


def _tensors(prediction: Prediction) -> dict[str, list[str] | NDArray[Any]]:
    """The output tensors by name. Labels are always text, so that a rejected row can have ''."""
    tensors: dict[str, list[str] | NDArray[Any]] = {}
    if prediction.labels is not None:
        spelled = {label: label_text(label) for label in set(prediction.labels)} | {None: ""}
        tensors["labels"] = [spelled[label] for label in prediction.labels]
    tensors |= {name: v for name in _NUMERIC if (v := getattr(prediction, name)) is not None}
    tensors["flags"] = list(map(";".join, prediction.flags))
    tensors["status"] = list(prediction.status)
    return tensors


def _described(name: str, shape: list[int]) -> dict[str, Any]:
    return {"name": name, "datatype": "FP64" if name in _NUMERIC else "BYTES", "shape": shape}


def _binary(values: list[str] | NDArray[Any]) -> bytes:
    if not isinstance(values, list):
        return values.astype("<f8", copy=False).tobytes()
    encoded = {text: text.encode() for text in set(values)}
    framed = {text: struct.pack("<I", len(data)) + data for text, data in encoded.items()}
    return b"".join(map(framed.__getitem__, values))
