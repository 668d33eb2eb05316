"""Look inside a stored model, retired or not, and carry it to another service."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pydantic import ConfigDict, Field

from plserve.admission import BYTES_PER_WRITTEN_NUMBER
from plserve.errors import TooLarge
from plserve.fields import Naming
from plserve.operations import access
from plserve.operations.context import Context
from plserve.readers import Columns
from plserve.replies import Described, Origin, Provenance
from plserve.store import Key, Loaded, Record
from plserve.store.model_files import footprint
from plserve.writers import to_json
from plserve_models import inspection
from plserve_models.errors import UnusableInput
from plserve_models.options import parse
from plserve_models.results import Features, Samples, Summary
from plserve_models.stored import from_plain, to_plain
from plserve_models.subspace import SHOWN_COMPONENTS

_MOST_DESCRIPTION_BYTES = 2**18


class ModelImport(Naming):
    """An export, with any new alias or description."""

    model_config = ConfigDict(strict=False)

    model: dict[str, Any] = Field(description="The model's numbers and names, as exported.")
    model_id: str = Field(description="The ID that it had; it gets a new one.")
    created_at: str = Field(description="When it was made there.")
    provenance: Provenance = Field(description="Where it came from.")
    columns: Columns | None = Field(default=None, description="As exported.")


def samples(context: Context, ref: str, thin_to: int | None) -> tuple[Loaded, Samples]:
    loaded = _viewed(context, ref)
    if thin_to:
        from plserve.report import thinned_samples

        return loaded, thinned_samples(loaded.model, thin_to)
    return loaded, inspection.samples(loaded.model)


def features(context: Context, ref: str) -> tuple[Loaded, Features]:
    loaded = _viewed(context, ref)
    return loaded, inspection.features(loaded.model)


def report(context: Context, ref: str) -> str:
    from plserve.report import render  # slow, and of no use at start-up

    loaded = _viewed(context, ref)
    return render(loaded.model, context.store.models.record(loaded.model_id))


def export(context: Context, ref: str, caller: Key) -> dict[str, Any]:
    record = context.store.models.record(ref)
    model = context.store.models.load(record["model_id"], retired_too=True).model
    if model.predictor.fit.holds_samples:
        access.require(caller, "train")
    plain = to_plain(model)
    context.memory.claim(footprint(plain) * BYTES_PER_WRITTEN_NUMBER // 8)
    return {field.name: record[field.name] for field in fields(Described)} | {"model": plain}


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


def reply_widths(summary: Summary) -> tuple[int, int]:
    """How many scores and how many outputs a reply holds for each sample."""
    components = summary.n_components or SHOWN_COMPONENTS
    return components, len(summary.classes or summary.target_names or ())


def claim_view(context: Context, loaded: Loaded) -> None:
    """Reserve memory for a reply with a few numbers per component for each sample and feature."""
    summary = loaded.model.summary
    numbers = 4 * (sum(reply_widths(summary)) + 2)
    rows = summary.n_samples + summary.n_features
    context.memory.claim(rows * numbers * BYTES_PER_WRITTEN_NUMBER)


def _viewed(context: Context, ref: str) -> Loaded:
    loaded = context.store.models.load(ref, retired_too=True)
    claim_view(context, loaded)
    return loaded
