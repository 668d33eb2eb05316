"""The Python client.

Arguments become data fields (`values`, `frames`), then a body (`bodies`), which `connection`
sends. `decoding` turns the reply into the dataclass that declares it.
"""

from plserve.client.client import Client
from plserve.client.decoding import as_json, to_csv
from plserve.client.errors import ServiceError, Unreachable
from plserve_models.errors import PlserveError

__all__ = ["Client", "PlserveError", "ServiceError", "Unreachable", "as_json", "to_csv"]
