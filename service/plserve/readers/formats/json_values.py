"""Decode the JSON beside a matrix: options, names, labels and weights."""

import codecs
import re
from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
import orjson

from plserve.errors import Malformed, TooLarge
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body
from plserve.schemas.data_fields import DataFields
from plserve_models.errors import UnusableInput, quoted

_DECODERS = {
    name: msgspec.json.Decoder(field.annotation)
    for name, field in DataFields.model_fields.items()
    if name != "X"
}
ANNOTATIONS = frozenset(_DECODERS)
"""The data fields that describe the rows and columns of `X`."""

OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
MAX_OPTION_BYTES = 2**23
_ANY = msgspec.json.Decoder()
_MAX_DEPTH = 32
_R_GAPS = frozenset(("NA", "NaN"))
_BYTES_PER_VALUE = 100


def claim_values(text: Body, limits: ReadLimits) -> None:
    """Reserve what `text` would take as Python objects."""
    if len(text) > 2**16:
        values = count_bytes(text, b",[{")
        limits.claim_cells(values, "The JSON", _BYTES_PER_VALUE)
        limits.reserve(4 * len(text))


def read_object(body: Body, limits: ReadLimits) -> dict[str, Any]:
    """Decode a body that holds no samples."""
    claim_values(body, limits)
    try:
        fields = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Malformed(f"The body is not JSON; see character {error.pos + 1}.") from None
    if not isinstance(fields, dict):
        raise Malformed("The body must be a JSON object.")
    return fields


def decode(decoder: msgspec.json.Decoder[Any], text: Body | msgspec.Raw, name: str = "") -> Any:
    """Decode the field `name`, or else a whole body; a fault names its place."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        reason, _, path = str(error).replace("`", "").partition(" - at $")
        if entry := re.fullmatch(r"\[(\d+)\](?:\[(\d+)\])?", path):
            column = f", column {int(entry[2]) + 1}" if entry[2] else ""
            path = f"entry {int(entry[1]) + 1}{column}"
        place = f" at {path.lstrip('.')[:80]}" if path else ""
        raise UnusableInput(
            f"{_what(name)} is not valid{place}. {reason[:200]}.", field=name[:60] or None
        ) from None
    except msgspec.DecodeError as error:
        reason = _reason(str(error), bytes(text) if isinstance(text, msgspec.Raw) else text)
    except UnicodeError:
        reason = "it is not UTF-8"
    except RecursionError:
        reason = "it is nested too deeply"
    raise Malformed(f"{_what(name)} is not valid JSON: {reason}.", field=name[:60] or None)


def _what(name: str) -> str:
    return quoted(name).replace("'", "`") if name else "The body"


def _reason(message: str, text: Body) -> str:
    """msgspec's reason, naming the field: its byte position is wrong once `X` is cut out."""
    reason, _, byte = message.removeprefix("JSON is malformed: ").partition(" (byte ")
    if not byte:
        return "it ends too soon" if "truncated" in reason else reason
    at = int(byte.rstrip(")"))
    if re.match(rb"NaN|-?Infinity", text[at : at + 9]):
        reason = "it has NaN or Infinity, where a missing value must be null"
    elif "surrogate" in reason or "hex escape" in reason:
        reason = "a \\u escape is incomplete or a lone surrogate"
    key_end = text.rfind(b'":', 0, at)
    key = text[text.rfind(b'"', 0, max(key_end, 0)) + 1 : key_end][:80].decode(errors="replace")
    return f"{reason}, after the name {quoted(key)}" if key_end > 0 else f"{reason}, near its start"


def plain_value(name: str, text: Body | msgspec.Raw) -> Any:
    """Decode an option. Refuse one that is too long, too deep or beyond 64-bit integers."""
    if len(text) > MAX_OPTION_BYTES:
        raise TooLarge(
            f"The field {quoted(name)} is over the limit of {MAX_OPTION_BYTES // 2**20} MB for an "
            "option.",
            field=name[:60],
        )
    value = decode(_ANY, text, name)
    if type(value) is str:
        return value
    level = [value]
    for _ in range(_MAX_DEPTH):
        _check_whole_numbers(name, level)
        level = [
            entry
            for item in level
            if isinstance(item, list | dict)
            for entry in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return value
    raise Malformed(f"The field {quoted(name)} is nested too deeply.", field=name[:60])


def annotations(texts: Mapping[str, Body | msgspec.Raw]) -> dict[str, Any]:
    """Decode data fields other than `X` into the arguments of `Dataset`."""
    if not texts:
        return {}
    decoded = {name: decode(_DECODERS[name], _listed(text), name) for name, text in texts.items()}
    values = {name: value for name, value in decoded.items() if value is not None}
    for name in values.keys() & {"feature_names", "sample_ids", "exclude_samples"}:
        values[name] = list(map(str, values[name]))
    if "y" in values:
        values["y"] = _even_rows(_with_gaps(values["y"]))
    for name in values.keys() & {"y", "groups"}:
        _check_whole_numbers(name, values[name])
    return values


def _listed(text: Body | msgspec.Raw) -> Body | msgspec.Raw:
    """R sends a list of one entry as that entry, and NULL as an empty object."""
    if bytes(memoryview(text)[:2]) == b"{}":
        return b"null"
    return text if memoryview(text)[0] in b"[{n" else b"[%b]" % bytes(text)


def _with_gaps(y: list[Any]) -> list[Any]:
    """R writes a missing number as "NA". Among labels of text, that is a label."""
    kinds = set(map(type, y))
    if list in kinds:
        return [
            [None if cell in _R_GAPS else cell for cell in row] if type(row) is list else row
            for row in y
        ]
    if str in kinds and kinds & {int, float}:
        return [None if cell in _R_GAPS else cell for cell in y]
    return y


def _check_whole_numbers(name: str, values: list[Any]) -> None:
    if any(type(value) is int and not -(2**63) <= value < 2**64 for value in values):
        raise UnusableInput(
            f"{quoted(name)} holds a whole number too large for 64 bits. Send it as text.",
            field=name[:60],
        )


def _even_rows(y: list[Any]) -> list[Any]:
    """Check that rows of several responses are of one length; a null row lacks them all."""
    width = next((len(row) for row in y if type(row) is list), None)
    if width is None:
        return y
    for number, row in enumerate(y, 1):
        if row is not None and (type(row) is not list or len(row) != width or not width):
            raise UnusableInput(
                f"Row {number} of `y` does not match the others. Give every sample one label or "
                "number, or every sample a list of the same length.",
                code="ragged_rows",
                field="y",
            )
    if width == 1:
        return [row and row[0] for row in y]
    if not set(map(type, chain.from_iterable(filter(None, y)))) <= {int, float, type(None)}:
        number, column = next(
            (number, column)
            for number, row in enumerate(y, 1)
            for column, cell in enumerate(row or (), 1)
            if isinstance(cell, str | bool)
        )
        raise UnusableInput(
            f"The cell at row {number}, column {column} of `y` is not a number. Several responses "
            "must all be numbers; for classes, send one label per sample.",
            field="y",
        )
    unknown = [None] * width
    return [unknown if row is None else row for row in y]
