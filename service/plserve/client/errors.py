"""What the client raises.

PlserveError                 `detail`, `code`, `field`
├── UnusableInput            the arguments cannot be sent
├── Cancelled                someone cancelled the job
├── ServiceError             the service said no: adds `status` and `request_id`
└── Unreachable              no answer came
"""

from collections.abc import Mapping
from typing import Any, Self

from plserve.errors import StoreCorrupt, StoreUnavailable
from plserve_models.errors import PlserveError


class ServiceError(PlserveError):
    """The service refused a call or a job failed. The message is the service's own."""

    status: int = 0
    """The HTTP status."""
    request_id: str | None = None
    """Finds the call in the service's log."""

    @classmethod
    def from_problem(cls, problem: Mapping[str, Any], request_id: str | None = None) -> Self:
        error = cls(problem["detail"], code=problem["code"], field=problem.get("field"))
        error.status, error.request_id = problem.get("status", 500), request_id
        return error


class Unreachable(PlserveError):
    """The service could not be reached, or the connection broke before it answered."""

    code = "unreachable"


def is_transient(error: PlserveError) -> bool:
    """Whether the same call may well succeed later."""
    if error.code == StoreCorrupt.code:
        return False
    if isinstance(error, ServiceError):
        return error.status in (429, 502, 503, 504)
    return isinstance(error, Unreachable | StoreUnavailable)
