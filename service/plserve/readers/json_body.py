"""Read a JSON request.

The matrices are read where they lie and cut out, so that the general decoder, which lets no other
thread run, sees only the small remainder.
"""

import codecs
import re
import secrets
from collections.abc import Mapping

import msgspec

from plserve.errors import Malformed, TooLarge
from plserve.readers import json_values
from plserve.readers.json_matrix import read_matrix
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Payload
from plserve_models.arrays import Floats
from plserve_models.dataset import Dataset
from plserve_models.errors import UnusableInput, quoted

_MATRIX_KEY = re.compile(rb'"X"(?<!\\"X")\s*+:\s*+(?=\[)')
# Stands where a matrix was cut out. No caller can know it, so none can send it.
_PLACEHOLDER = b'"%b%%d"' % secrets.token_hex(8).encode()
_MAX_FIELDS = 200
_MAX_BYTES_PER_NAME = 1000


def read_json(body: Body, limits: ReadLimits) -> Payload:
    """Split a JSON object into its data, its test set and its other fields."""
    rest, matrices = _cut_out_matrices(body, limits)
    if not rest.lstrip().startswith(b"{"):
        raise Malformed(
            'The body must be a JSON object, such as {"X": [[1, 2]]}. Send a table as the form '
            "field `file`, as in `curl -F file=@table.csv`."
        )
    json_values.claim_values(rest, limits)
    texts = json_values.decode(json_values.OBJECT, rest)
    test = texts.pop("test", None)
    payload = _payload(texts, matrices, limits)
    payload.content = [body]
    if test is not None and bytes(test) != b"null":
        texts = json_values.decode(json_values.OBJECT, test, "test")
        payload.test = _payload(texts, matrices, limits)
        for name in payload.test.fields:
            raise UnusableInput(
                f"{quoted(name)} is not a field of `test`. Remove it or correct its spelling.",
                code="unknown_option",
                field="test",
            )
        if payload.test.data is None:
            raise UnusableInput("`X` is required in `test`.", code="missing_field", field="test")
    return payload


def _cut_out_matrices(body: Body, limits: ReadLimits) -> tuple[bytes, dict[bytes, Floats]]:
    view = memoryview(body)
    at = len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0
    pieces: list[bytes | memoryview] = []
    matrices: dict[bytes, Floats] = {}
    while key := _MATRIX_KEY.search(body, at):
        if len(matrices) == 2:
            raise UnusableInput("`X` is given more than once. Send one matrix.", field="X")
        placeholder = _PLACEHOLDER % len(matrices)
        pieces += view[at : key.end()], placeholder
        matrices[placeholder], at = read_matrix(body, key.end(), "X", limits)
    return b"".join([*pieces, view[at:]]), matrices


def _payload(
    texts: dict[str, msgspec.Raw], matrices: Mapping[bytes, Floats], limits: ReadLimits
) -> Payload:
    if len(texts) > _MAX_FIELDS:
        raise TooLarge(f"The body has more than {_MAX_FIELDS} fields. Send the data as `X`.")
    X = _matrix(bytes(texts.pop("X", b"null")), matrices, limits)
    described = {name: texts.pop(name) for name in texts.keys() & json_values.ANNOTATIONS}
    fields = {name: json_values.plain_value(name, text) for name, text in texts.items()}
    if X is not None:
        _check_sizes(described, X)
        return Payload(fields=fields, data=Dataset(X=X, **json_values.annotations(described)))
    for name, text in described.items():
        if bytes(text) != b"null":
            raise UnusableInput(f"`X` is required with `{name}`.", code="missing_field", field="X")
    return Payload(fields=fields)


def _matrix(text: bytes, matrices: Mapping[bytes, Floats], limits: ReadLimits) -> Floats | None:
    if text in matrices or text == b"null":
        return matrices.get(text)
    if not text.startswith(b"["):
        raise UnusableInput("`X` must be a list of rows, such as [[1, 2], [3, 4]].", field="X")
    return read_matrix(text, 0, "X", limits)[0]  # Its key was spelled with an escape.


def _check_sizes(texts: Mapping[str, msgspec.Raw], X: Floats) -> None:
    """Refuse, unread, a field far longer than any that could describe `X`."""
    for name, text in texts.items():
        if len(text) > json_values.MAX_OPTION_BYTES + _MAX_BYTES_PER_NAME * max(X.shape):
            raise TooLarge(
                f"`{name}` is far too long for an `X` of {len(X):,} x {X.shape[1]:,}.", field=name
            )
