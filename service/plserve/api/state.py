"""What the middleware learns about a request, for the layers inside it."""

from dataclasses import dataclass

from starlette.types import Scope

from plserve.store import Key


@dataclass(slots=True)
class RequestState:
    request_id: str
    arrived: float
    """By `time.perf_counter`."""
    headers: dict[bytes, bytes]
    """By lower-case name. A look-up here is far quicker than in Starlette's list."""
    log_fields: dict[str, object]
    """Added to the request's log line: names that the service made, never the caller's data."""
    caller: Key | None = None
    """Set by the guard; None on a path that needs no key."""


def state_of(scope: Scope) -> RequestState:
    state: RequestState = scope["state"]["plserve"]
    return state
