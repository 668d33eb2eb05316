"""The HTTP API.

A request passes the observer, the guard and its endpoint, whose handler in `routes` calls an
operation and writes the result.
"""

from plserve.api.app import create_app

__all__ = ["create_app"]
