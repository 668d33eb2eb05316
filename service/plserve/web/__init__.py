"""The page at `/` and the API's documentation at `/docs`. Neither holds data or needs a key."""

from plserve.web.routes import ROUTES

__all__ = ["ROUTES"]
