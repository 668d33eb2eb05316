"""plserve: partial least squares as a service for labs. `Client` calls it from Python."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plserve.client import Client, PlserveError, ServiceError, Unreachable, as_json, to_csv

__all__ = ["Client", "PlserveError", "ServiceError", "Unreachable", "as_json", "to_csv"]


def __getattr__(name: str) -> object:
    """Load the client on first use: the server and `plserve --help` have no need of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from plserve import client

    return getattr(client, name)
