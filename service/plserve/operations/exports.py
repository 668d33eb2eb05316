"""Export and import models, with a checksum that shows any change on the way."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from plserve.errors import TooLarge
from plserve.operations import access
from plserve.operations.context import Context
from plserve.runtime.admission import BYTES_PER_WRITTEN_NUMBER
from plserve.schemas.data_fields import Columns
from plserve.schemas.replies import Described, Origin, Provenance
from plserve.schemas.requests import Naming
from plserve.store import Key, Record
from plserve.store.files.model_files import footprint
from plserve.writers import to_json
from plserve_models.errors import UnusableInput
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.numerics.arrays import Floats
from plserve_models.options import parse

_MOST_DESCRIPTION_BYTES = 2**18
_CHECKED = ("model_id", "created_at", "columns", "provenance", "model")


class ModelImport(Naming):
    """An export, with any new alias or description."""

    model_config = ConfigDict(strict=False)

    model: dict[str, Any] = Field(description="The model's numbers and names, as exported.")
    model_id: str = Field(description="The ID that it had; it gets a new one.")
    created_at: str = Field(description="When it was made there.")
    provenance: Provenance = Field(description="Where it came from.")
    columns: Columns | None = Field(default=None, description="As exported.")
    checksum: str | None = Field(
        default=None, description="As exported. Without it, the original's SHA-256 is not cited."
    )


def export(context: Context, ref: str, caller: Key) -> dict[str, Any]:
    record = context.store.models.record(ref)
    model = context.store.models.load(record["model_id"], retired_too=True).model
    if model.predictor.holds_samples:
        access.require(caller, "train")
    plain = to_plain(model)
    context.memory.claim(footprint(plain) * BYTES_PER_WRITTEN_NUMBER // 8)
    exported = {field.name: record[field.name] for field in fields(Described)} | {"model": plain}
    return exported | {"checksum": _checksum(exported)}


def import_model(context: Context, exported: Mapping[str, Any]) -> Record:
    given = parse(ModelImport, exported, "an export")
    provenance = given.provenance
    # However often a model has moved, its origin stays the place of its training.
    origin = provenance.imported_from or Origin(
        model_id=given.model_id,
        created_at=given.created_at,
        created_by=provenance.created_by,
        model_sha256=provenance.model_sha256,
        software=provenance.software,
    )
    if len(to_json([origin, provenance.data_sha256, given.columns])) > _MOST_DESCRIPTION_BYTES:
        raise TooLarge("`provenance` and `columns` are longer than in any export.")
    if not re.fullmatch("([0-9a-f]{64})?", provenance.data_sha256 or ""):
        raise UnusableInput("`provenance.data_sha256` is not a SHA-256.", field="provenance")
    model = from_plain(given.model)
    if given.checksum is None:
        origin = replace(origin, model_sha256=None)
    elif given.checksum != _checksum(exported):
        raise UnusableInput(
            "This export does not match its `checksum`, so it was changed after it was written. "
            "Export the model again, and send the file as it is.",
            code="invalid_model",
            field="checksum",
        )
    context.work().check()
    return context.store.models.save(
        model,
        context.actor,
        data_sha256=provenance.data_sha256,
        alias=given.alias,
        description=given.description,
        columns=given.columns,
        imported_from=vars(origin),
    )


def _checksum(exported: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for piece in _canonical([exported.get(name) for name in _CHECKED]):
        digest.update(piece)
    return digest.hexdigest()


def _canonical(value: Any) -> Iterator[bytes]:
    """Bytes that depend on the values alone, and not on how a JSON tool orders or spells them."""
    if isinstance(value, str):
        yield b"text %d %b" % (len(value), value.encode(errors="surrogatepass"))
    elif isinstance(value, dict):
        yield b"object "
        yield from _canonical([[name, value[name]] for name in sorted(value)])
    elif (numbers := _as_numbers(value)) is not None:
        yield b"numbers %a " % (numbers.shape,)
        # JSON has null for all that is not finite, and some tools drop the sign of -0.0.
        yield np.where(np.isfinite(numbers), numbers + 0.0, np.inf).astype("<f8").tobytes()
    else:
        yield b"list %d " % len(value)
        for entry in value:
            yield from _canonical(entry)


def _as_numbers(value: Any) -> Floats | None:
    """A number, a null or rectangular lists of them, as an array; None for anything else."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str):  # NumPy would read "007" as 7
        return None
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        return None
