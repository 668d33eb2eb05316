"""Choose the reader for a request body."""

from plserve.readers.json_body import read_json
from plserve.readers.limits import ReadLimits
from plserve.readers.numpy_files import read_npy
from plserve.readers.payload import Body, Payload
from plserve.readers.upload import read_form


def read_request(content_type: str, body: Body, limits: ReadLimits) -> Payload:
    """Read a multipart form or an NPY array; any other body is taken for JSON."""
    kind = media_type(content_type)
    if kind == "multipart/form-data":
        return read_form(content_type, body, limits)
    if kind == "application/x-npy":
        return Payload(data=read_npy(memoryview(body), limits), content=[body])
    return read_json(body, limits)


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
