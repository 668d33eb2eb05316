"""Split a multipart body into its parts, and decode form fields by their declared types."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from python_multipart.multipart import parse_options_header

from plserve.errors import Malformed, TooLarge
from plserve.fields import Naming, TableFields
from plserve.readers import json_values
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body
from plserve.readers.schema import DataFields
from plserve_models.errors import UnusableInput, quoted
from plserve_models.options import ENGINE_OPTIONS, CompareOptions

_MAX_PARTS = 5000
_MAX_HEADERS = 2**13
_WINDOW = 2**22
_DISPOSITION = re.compile(rb"(?i)\r\ncontent-disposition:([^\r\n]*)")


def split_form(content_type: str, body: Body) -> dict[str, list[memoryview]]:
    """The parts by name, as views of the body; a streaming parser would hand over copies."""
    parts: dict[str, list[memoryview]] = {}
    for count, (start, end) in enumerate(_spans(_parameters(content_type).get(b"boundary"), body)):
        if count == _MAX_PARTS:
            raise TooLarge(f"The form has over {_MAX_PARTS:,} parts. Send long lists as JSON text.")
        blank_line = body.find(b"\r\n\r\n", start, min(end + 2, start + _MAX_HEADERS))
        disposition = _DISPOSITION.search(body, start, max(blank_line, 0))
        declared = _parameters(disposition[1].decode("latin-1")) if disposition else {}
        if b"name" not in declared:
            raise Malformed(f"Part {count + 1} of the form has no name in Content-Disposition.")
        content = memoryview(body)[blank_line + 4 : end]
        if content or declared.get(b"filename"):  # A browser sends its empty inputs too.
            parts.setdefault(declared[b"name"].decode(errors="replace"), []).append(content)
    return parts


def _parameters(header: str) -> dict[bytes, bytes]:
    try:
        return parse_options_header(header)[1]
    except (ValueError, TypeError):
        return {}


def _spans(boundary: bytes | None, body: Body) -> Iterator[tuple[int, int]]:
    """Each part, from the line break after its boundary to the one before the next."""
    delimiter = b"\r\n--" + (boundary or b"")
    at = body.find(delimiter[2:]) - 2 if boundary else -3
    while at >= -2:
        start = at + len(delimiter)
        if body[start : start + 2] == b"--":
            return
        # A window at a time, so that other threads run during the search.
        ends = (
            body.find(delimiter, window, window + _WINDOW + len(delimiter))
            for window in range(start, len(body), _WINDOW)
        )
        if (at := next((end for end in ends if end >= 0), -3)) >= 0:
            yield start, at
    raise Malformed(
        "The multipart body is cut short, or does not match the boundary in Content-Type. "
        "Let your HTTP client set that header."
    )


def decode_field(name: str, parts: Sequence[memoryview], limits: ReadLimits) -> Any:
    """A field's JSON value. A list may be JSON text, one plain entry, or a repeated field."""
    if sum(map(len, parts)) > json_values.MAX_OPTION_BYTES:
        raise TooLarge(
            f"The form field {quoted(name)} is over the limit of "
            f"{json_values.MAX_OPTION_BYTES // 2**20} MB. Send a table as `file`.",
            field=name[:60],
        )
    try:
        texts = [str(part, "utf-8") for part in parts]
    except UnicodeDecodeError:
        raise Malformed(
            f"The form field {quoted(name)} is not UTF-8 text. Send a table as `file`.",
            field=name[:60],
        ) from None
    json_values.claim_values(b"".join(parts), limits)
    own, entries = _declared_types().get(name, ({str}, set()))
    if len(texts) > 1 and list not in own:
        raise UnusableInput(f"The field {quoted(name)} is given more than once.", field=name[:60])
    if list not in own:
        return texts[0] if str in own else _json_or_text(name, texts[0])

    values = []
    for text in texts:
        value = _json_or_text(name, text)
        if isinstance(value, list):
            values += value
        elif len(texts) == 1 and (str in own or value is None):
            return text if str in own else None
        else:
            values.append(value if bool in entries or str not in entries else text)
    return values


def _json_or_text(name: str, text: str) -> Any:
    """Names such as pls and [Fe] are no JSON, and stay text."""
    spelled = {"True": "true", "False": "false", "TRUE": "true", "FALSE": "false"}.get(text, text)
    try:
        return json_values.plain_value(name, spelled.encode())
    except Malformed:
        if text.lstrip().startswith(("{", "[{", '["')):
            raise
        return text


@cache
def _declared_types() -> dict[str, tuple[set[object], set[object]]]:
    """Per field, the types that it may have and those that its entries may have."""
    declared: dict[str, tuple[set[object], set[object]]] = {}
    for model in (*ENGINE_OPTIONS.values(), CompareOptions, TableFields, Naming, DataFields):
        for name, field in model.model_fields.items():
            own, entries = declared.setdefault(name, (set(), set()))
            for member in _members(field.annotation):
                own.add(get_origin(member) or member)
                if get_origin(member) is list:
                    entries.update(_members(get_args(member)[0]))
    return declared


def _members(annotation: Any) -> list[Any]:
    """The types in a union, without their constraints."""
    if get_origin(annotation) in (None, list, dict, Literal):
        return [annotation]
    arguments = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return [member for argument in arguments for member in _members(argument)]
