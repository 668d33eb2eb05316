"""The shapes of the Open Inference Protocol and of MLflow's scoring formats, for OpenAPI."""

from dataclasses import dataclass
from typing import Any

from plserve_models.options import Label
from plserve_models.results import Flag, Status


@dataclass(frozen=True)
class Live:
    live: bool
    """Always true."""


@dataclass(frozen=True)
class Ready:
    ready: bool
    """Always true; otherwise the reply is an error."""


@dataclass(frozen=True)
class ModelReady(Ready):
    name: str
    """The model, as it was named."""


@dataclass(frozen=True)
class ServerMetadata:
    name: str
    """The program."""
    version: str
    """Its version."""
    extensions: list[str]
    """The extensions of the protocol that it supports."""


@dataclass(frozen=True, kw_only=True)
class TensorMetadata:
    name: str
    """For an output, a field of /predict's reply."""
    datatype: str
    """Such as FP64 or BYTES."""
    shape: list[int]
    """A length per axis; in metadata, -1 stands for any number of samples."""


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    name: str
    """The model, as it was named."""
    versions: list[str]
    """The model's real ID."""
    platform: str
    """The program."""
    inputs: list[TensorMetadata]
    """One tensor, with the features in the order of training."""
    outputs: list[TensorMetadata]
    """What the model can give."""


@dataclass(frozen=True, kw_only=True)
class Tensor(TensorMetadata):
    data: list[Any] | None = None
    """The entries, row after row, unless they follow the JSON in binary."""
    parameters: dict[str, Any] | None = None
    """`binary_data_size`, for binary entries."""


@dataclass(frozen=True, kw_only=True)
class RequestedOutput:
    name: str
    """One of the outputs in the model's metadata."""
    parameters: dict[str, Any] | None = None
    """`binary_data` asks for binary entries."""


@dataclass(frozen=True, kw_only=True)
class InferenceRequest:
    inputs: list[Tensor]
    """One numeric tensor, with a row per sample. A BYTES tensor `sample_ids` may go beside it."""
    outputs: list[RequestedOutput] | None = None
    """By default all."""
    id: str | None = None
    """Given back in the reply."""
    parameters: dict[str, Any] | None = None
    """`binary_data_output` asks for binary entries in all outputs."""


@dataclass(frozen=True, kw_only=True)
class InferenceReply:
    model_name: str
    """The model, as it was named."""
    model_version: str
    """The model's real ID."""
    outputs: list[Tensor]
    """Named as the fields of /predict's reply. A rejected sample's numbers are "NaN"."""
    id: str | None = None
    """As sent."""
    parameters: dict[str, Any] | None = None
    """Any `warnings`, and for samples with IDs whether they were `recorded`."""


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """Samples in one of MLflow's formats."""

    dataframe_split: dict[str, Any] | None = None
    """`columns`, and `data` with a row per sample."""
    dataframe_records: list[dict[str, float | None]] | None = None
    """An object per sample, with a value per feature name."""
    instances: list[Any] | None = None
    """A row per sample."""
    inputs: list[Any] | dict[str, Any] | None = None
    """A row per sample, alone or under one name; or a column per feature name."""


@dataclass(frozen=True)
class InvocationReply:
    predictions: list[Label | list[float | None] | None]
    """Per sample its label or its values; null for a rejected sample."""
    status: list[Status]
    """Per sample its verdict, as /predict gives it."""
    flags: list[list[Flag]]
    """Per sample, why it is not `ok`."""
    recorded: bool
    """Whether the samples that have an ID are in the record of predictions."""
