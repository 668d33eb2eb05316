"""Split a multipart body into its parts, and decode form fields by their declared types."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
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


class _Parts:
    """Collects the parser's events as views of the body."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.by_name: dict[str, list[memoryview]] = {}
        self.count, self.ended = 0, False
        self._header = self._disposition = b""
        self._start = self._length = 0

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header = bytes(data[start:end]).lower()

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        if self._header == b"content-disposition":
            self._disposition = bytes(data[start:end])

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self._start = self._start or start
        self._length += end - start

    def on_part_end(self) -> None:
        self.count += 1
        if self.count > _MAX_PARTS:
            raise TooLarge(f"The form has over {_MAX_PARTS:,} parts. Send long lists as JSON text.")
        declared = parse_options_header(self._disposition)[1]
        name = declared.get(b"name", b"").decode(errors="replace")
        view = memoryview(self.body)[self._start : self._start + self._length]
        if view or declared.get(b"filename"):  # A browser sends its empty inputs too.
            self.by_name.setdefault(name, []).append(view)
        self._disposition, self._start, self._length = b"", 0, 0

    def on_end(self) -> None:
        self.ended = True


def split_form(content_type: str, body: Body) -> dict[str, list[memoryview]]:
    """The parts that are not empty, by name."""
    parts = _Parts(body)
    callbacks: Any = {name: getattr(parts, name) for name in dir(parts) if name.startswith("on_")}
    try:
        if boundary := parse_options_header(content_type)[1].get(b"boundary"):
            MultipartParser(boundary, callbacks).write(body)  # type: ignore[arg-type]
    except (FormParserError, ValueError):
        parts.ended = False
    if not parts.ended:
        raise Malformed(
            "The multipart body is cut short, or does not match the boundary in Content-Type. "
            "Let your HTTP client set that header."
        )
    return parts.by_name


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
