"""Read a JSON request: its samples, its test set and its other fields."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import msgspec

from plserve.errors import Malformed, TooLarge
from plserve.readers.bodies.json_boxes import reshaped
from plserve.readers.bodies.json_frames import JsonFrame, read_records
from plserve.readers.bodies.json_samples import Fault, read_samples, with_faults
from plserve.readers.formats import json_values
from plserve.readers.formats.json_splicing import cut_out
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected, Payload, blaming
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, quoted
from plserve_models.numerics.arrays import Floats
from plserve_models.options import Options, parse

_Matrix: TypeAlias = tuple[Floats, Sequence[Fault]]
_RECORDS = re.compile(rb"\s*+\[\s*+\{")
_MATRIX_KEY = re.compile(rb'"X"(?<!\\"X")\s*+:\s*+(?=\[(?!\s*+\{))')
_MAX_FIELDS = 200
_MAX_BYTES_PER_NAME = 1000


@dataclass(kw_only=True, eq=False)
class _Faulty(Payload):
    """A matrix with text in some cells. Training refuses it; a model rejects those samples."""

    samples: Dataset
    faults: Sequence[Fault]

    def read(self, expected: Expected | None = None) -> tuple[Dataset, None]:
        return with_faults(self.samples, self.faults, "X", expected), None


def read_json(body: Body, limits: ReadLimits) -> Payload:
    """Split a JSON object into its data, its test set and its other fields."""
    rest, matrices = _cut_out_matrices(body, limits)
    if _RECORDS.match(rest):
        rest = b'{"X":%b}' % rest
    if not rest.lstrip().startswith(b"{"):
        raise Malformed(
            'The body must be a JSON object, such as {"X": [[1, 2]]}. Send a table as the form '
            "field `file`, as in `curl -F file=@table.csv`."
        )
    json_values.claim_values(rest, limits)
    texts = json_values.decode(json_values.OBJECT, rest)
    test, primary = texts.pop("test", None), texts.pop("primary", None)
    payload = _payload(texts, matrices, limits)
    payload.content = [body]
    if test is not None and bytes(test) != b"null":
        texts = json_values.decode(json_values.OBJECT, test, "test")
        given_X = texts.get("X", b"null")
        payload.test = _payload(texts, matrices, limits)
        if isinstance(payload, JsonFrame) and isinstance(payload.test, JsonFrame):
            payload.test.table = payload.table
        for name in payload.test.fields:
            raise UnusableInput(
                f"{quoted(name)} is not a field of `test`. Remove it or correct its spelling.",
                code="unknown_option",
                field="test",
            )
        if bytes(given_X) == b"null":
            raise UnusableInput("`X` is required in `test`.", code="missing_field", field="test")
    if primary is not None and bytes(primary) != b"null":
        payload.fields["primary"] = _primary(primary, matrices, limits)
    return payload


def _primary(text: msgspec.Raw, matrices: Mapping[bytes, _Matrix], limits: ReadLimits) -> Payload:
    """The samples from the first instrument: what `X` may be, or an object with an `X`."""
    with blaming("primary", "field"):
        boxed = bytes(text).startswith(b"{")
        texts = json_values.decode(json_values.OBJECT, text, "primary") if boxed else {"X": text}
        if bytes(texts.get("X", b"null")) == b"null":
            raise UnusableInput("`X` is required.", code="missing_field")
        payload = _payload(texts, matrices, limits)
        parse(Options, payload.fields)
    return payload


def _cut_out_matrices(body: Body, limits: ReadLimits) -> tuple[bytes, dict[bytes, _Matrix]]:
    """The body without its matrices, and those by the JSON text that stands in their place."""
    count = itertools.count(1)

    def matrix(start: int) -> tuple[_Matrix, int]:
        if next(count) > 2:  # The second may be the test set's.
            raise UnusableInput("`X` is given more than once. Send one matrix.", field="X")
        X, faults, end = read_samples(body, start, "X", limits)
        return (X, faults), end

    rest, matrices = cut_out(body, _MATRIX_KEY, matrix)
    return rest, {f'"{placeholder}"'.encode(): found for placeholder, found in matrices.items()}


def _payload(
    texts: dict[str, msgspec.Raw], matrices: Mapping[bytes, _Matrix], limits: ReadLimits
) -> Payload:
    if len(texts) > _MAX_FIELDS:
        raise TooLarge(f"The body has more than {_MAX_FIELDS} fields. Send the data as `X`.")
    sent = bytes(texts.pop("X", b"null"))
    described = {name: texts.pop(name) for name in texts.keys() & json_values.ANNOTATIONS}
    fields = reshaped({name: json_values.plain_value(name, text) for name, text in texts.items()})
    if sent not in matrices and _RECORDS.match(sent):
        return _frame(read_records(sent, "X", limits), described, fields)
    if sent != b"null":
        X, faults = matrices.get(sent) or _matrix(sent, limits)
        _check_sizes(described, *X.shape)
        data = Dataset(X=X, **json_values.annotations(described))
        if faults:
            return _Faulty(fields=fields, samples=data, faults=faults)
        return Payload(fields=fields, data=data)
    for name, text in described.items():
        if bytes(text) != b"null":
            raise UnusableInput(f"`X` is required with `{name}`.", code="missing_field", field="X")
    return Payload(fields=fields)


def _frame(
    frame: JsonFrame, described: Mapping[str, msgspec.Raw], fields: dict[str, Any]
) -> JsonFrame:
    _check_sizes(described, len(frame.rows), len(frame.names))
    table = {name: fields.pop(name) for name in TableFields.model_fields if name in fields}
    frame.table, frame.fields = parse(TableFields, table), fields
    frame.given = json_values.annotations(described)
    if "feature_names" in frame.given:
        raise UnusableInput(
            "The records in `X` name their own features. Remove `feature_names`.",
            field="feature_names",
        )
    return frame


def _matrix(text: bytes, limits: ReadLimits) -> _Matrix:
    if not text.startswith(b"["):
        raise UnusableInput("`X` must be a list of rows, such as [[1, 2], [3, 4]].", field="X")
    return read_samples(text, 0, "X", limits)[:2]  # Its key was spelled with an escape.


def _check_sizes(texts: Mapping[str, msgspec.Raw], rows: int, columns: int) -> None:
    """Before decoding, refuse a field that is far too long to describe an `X` of this size."""
    for name, text in texts.items():
        if len(text) > json_values.MAX_OPTION_BYTES + _MAX_BYTES_PER_NAME * max(rows, columns):
            raise TooLarge(
                f"`{name}` is far too long for an `X` of {rows:,} x {columns:,}.", field=name
            )
