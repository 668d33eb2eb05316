"""Choose the reader for a request body."""

from typing import Any

from plserve.readers.bodies.json_body import read_json
from plserve.readers.bodies.json_boxes import reshaped
from plserve.readers.bodies.upload import read_form
from plserve.readers.formats.charsets import in_utf8
from plserve.readers.formats.json_values import read_object
from plserve.readers.formats.numpy_files import read_npy
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Payload


def read_request(content_type: str, body: Body, limits: ReadLimits) -> Payload:
    """Read a multipart form or an NPY array; any other body is taken for JSON."""
    kind = media_type(content_type)
    if kind == "multipart/form-data":
        return read_form(content_type, body, limits)
    if kind == "application/x-npy":
        return Payload(data=read_npy(memoryview(body), limits), content=[body])
    return read_json(in_utf8(content_type, body, limits), limits)


def read_fields(content_type: str, body: Body, limits: ReadLimits) -> dict[str, Any]:
    """Read a JSON body that holds no samples."""
    fields = read_object(in_utf8(content_type, body, limits), limits)
    return reshaped(fields, owners=())


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
