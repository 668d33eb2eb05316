"""The service's exceptions. They know no status codes: `plserve.api.problems` maps them.

PlserveError
├── UnusableInput, Cancelled                  (from `plserve_models.errors`)
├── Malformed, TooLarge, UnsupportedFormat    the request
├── Unauthorized, Forbidden                   the caller
├── NotFound, Conflict, Retired               what the request names
└── Busy, StoreUnavailable, StoreCorrupt, DiskFull, ModelCorrupt, StoreMismatch
"""

from plserve_models.errors import PlserveError


class Malformed(PlserveError):
    """The body cannot be parsed."""

    code = "malformed"


class TooLarge(PlserveError):
    """The input is over a stated limit."""

    code = "too_large"


class UnsupportedFormat(PlserveError):
    """The body or file is of a kind that this call does not read."""

    code = "unsupported_format"


class Unauthorized(PlserveError):
    """The key is absent, unknown or revoked."""

    code = "unauthorized"


class Forbidden(PlserveError):
    """The key's role, the host or the origin is not allowed."""

    code = "forbidden"


class NotFound(PlserveError):
    """No model, alias, job or key has that name."""

    code = "not_found"


class Conflict(PlserveError):
    """The request conflicts with what is stored, such as an alias that is taken."""

    code = "conflict"


class Retired(PlserveError):
    """The model is retired."""

    code = "model_retired"


class Busy(PlserveError):
    """The queue or the memory budget is full for now."""

    code = "busy"


class StoreUnavailable(PlserveError):
    """The database or the volume cannot be reached for now."""

    code = "store_unavailable"


class StoreCorrupt(StoreUnavailable):
    """The database is damaged, and waiting will not mend it."""

    code = "store_corrupt"


class DiskFull(PlserveError):
    """There is no room to store the result."""

    code = "disk_full"


class ModelCorrupt(PlserveError):
    """A model file is absent or fails its checksum."""

    code = "model_corrupt"


class StoreMismatch(PlserveError):
    """The database and the data folder do not belong together."""

    code = "store_mismatch"
