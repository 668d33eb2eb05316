"""Split a multipart body into its parts, and decode form fields by their declared types."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, cast, get_args, get_origin

from python_multipart.multipart import MultipartParser, MultipartState, parse_options_header

from plserve.errors import Malformed, TooLarge
from plserve.readers.formats import json_values
from plserve.readers.formats.charsets import declared_charset, in_utf8
from plserve.readers.limits import MAX_FILES, ReadLimits, too_many_files
from plserve.readers.payload import Body
from plserve.schemas.data_fields import DataFields
from plserve.schemas.requests import Naming, TableFields, alternatives
from plserve_models.errors import UnusableInput, quoted
from plserve_models.options import ENGINE_OPTIONS, CompareOptions

_MAX_FIELDS = 5000


class Part(NamedTuple):
    content: memoryview
    filename: str


class _Form:
    """Collects what the parser finds. Given the whole body at once, it copies nothing."""

    def __init__(self, boundary: bytes, body: Body) -> None:
        self.dispositions: list[bytes] = []
        self.types: list[str] = []
        self.contents: list[list[memoryview]] = []
        self._header, self._files = b"", 0
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": self._name,
                "on_header_value": self._value,
                "on_part_data": self._data,
            },
        )
        parser.write(cast(bytes, body))
        if parser.state != MultipartState.END:
            raise ValueError

    def _begin(self) -> None:
        if len(self.contents) - self._files == _MAX_FIELDS:
            raise TooLarge(
                f"The form has over {_MAX_FIELDS:,} parts. Send long lists as JSON text."
            )
        self.contents.append([])
        self.types.append("")

    def _name(self, data: bytes, start: int, end: int) -> None:
        self._header = data[start:end].lower()

    def _value(self, data: bytes, start: int, end: int) -> None:
        if self._header == b"content-disposition":
            self.dispositions.append(bytes(data[start:end]))
            self._files += b"filename" in self.dispositions[-1]
            if self._files > MAX_FILES + 3:  # `samples`, `variables` and `test` may come besides.
                raise too_many_files()
        elif self._header == b"content-type":
            self.types[-1] = data[start:end].decode("latin-1")

    def _data(self, data: bytes, start: int, end: int) -> None:
        self.contents[-1].append(memoryview(data)[start:end])


def split_form(content_type: str, body: Body) -> dict[str, list[Part]]:
    """The parts by name, as views of the body. A text file's charset is the default `encoding`."""
    named: dict[str, list[Part]] = {}
    charset = None
    try:
        form = _Form(parse_options_header(content_type)[1][b"boundary"], body)
        for disposition, kind, pieces in zip(
            form.dispositions, form.types, form.contents, strict=True
        ):
            declared = parse_options_header(disposition)[1]
            content = pieces[0] if len(pieces) == 1 else memoryview(b"".join(pieces))
            if b"filename" not in declared and len(content) <= json_values.MAX_OPTION_BYTES:
                content = memoryview(in_utf8(kind, content, ReadLimits()))
            elif kind.lower().startswith("text/") and declared[b"name"] == b"file":
                charset = declared_charset(kind)
            if content or declared.get(b"filename"):  # A browser sends its empty inputs too.
                part = Part(content, declared.get(b"filename", b"").decode(errors="replace"))
                named.setdefault(declared[b"name"].decode(errors="replace"), []).append(part)
    except (KeyError, ValueError, TypeError):
        raise Malformed(
            "The multipart body is cut short, has a part with no name, or does not match the "
            "boundary in Content-Type. Let your HTTP client build it and set that header."
        ) from None
    if charset:
        named.setdefault("encoding", [Part(memoryview(charset.encode()), "")])
    return named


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
    """Decode JSON. A name such as pls or [Fe] is not JSON, and stays text."""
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
            for member in alternatives(field.annotation):
                own.add(get_origin(member) or member)
                if get_origin(member) is list:
                    entries.update(alternatives(get_args(member)[0]))
    return declared
