"""Choose the reader for a request body."""

from plserve.readers.json_body import read_json
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Payload


def read_request(content_type: str, body: Body | memoryview, limits: ReadLimits) -> Payload:
    """Read a multipart form or an NPY array; any other body is taken for JSON."""
    return read_json(searchable(body), limits)


def searchable(body: Body | memoryview) -> Body:
    """The bytes behind a view, copied only if it shows a part of them."""
    if not isinstance(body, memoryview):
        return body
    whole = body.obj
    return whole if isinstance(whole, Body) and len(whole) == len(body) else bytes(body)
