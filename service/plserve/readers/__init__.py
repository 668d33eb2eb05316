"""Turn request bodies into a `Dataset`, whichever way the data were sent.

Start at `request.read_request`; `oip` and `mlflow` read those protocols' bodies. Everything here
may take as long as the body is large, so keep large bodies off the event loop. Names are loaded
on first use, so that `schema` can be imported without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plserve.readers.bodies.mlflow import read_invocation
    from plserve.readers.bodies.oip import InferRequest, read_infer
    from plserve.readers.bodies.request import read_request
    from plserve.readers.limits import ReadLimits
    from plserve.readers.payload import Expected, Payload
    from plserve.schemas.data_fields import Columns, Preview

__all__ = [
    "Columns",
    "Expected",
    "InferRequest",
    "Payload",
    "Preview",
    "ReadLimits",
    "read_infer",
    "read_invocation",
    "read_request",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("schema", "limits", "payload", "request", "oip", "mlflow"):
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                return globals().setdefault(name, value)
    raise AttributeError(name)
