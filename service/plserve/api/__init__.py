"""The HTTP API: a FastAPI app whose routes call an operation and write its result."""

from plserve.api.app import create_app

__all__ = ["create_app"]
