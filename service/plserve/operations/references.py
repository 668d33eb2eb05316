"""Check the reference method's values against a model, and store them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plserve.operations.context import Context
from plserve.operations.prediction import expected_table
from plserve.readers.references import References
from plserve.schemas.history import ReferenceFields
from plserve.schemas.replies import ReferenceReceipt
from plserve.store.history import Reference
from plserve_models.data.names import positions
from plserve_models.data.targets import Observed, class_codes, quantities
from plserve_models.errors import UnusableInput, counted, listed, quoted
from plserve_models.options import Label, parse
from plserve_models.results import Summary

if TYPE_CHECKING:
    from plserve.readers.tables.references import Labelled


def add_references(context: Context, sent: References) -> ReferenceReceipt:
    asked = parse(ReferenceFields, sent.fields)
    loaded = context.store.models.load(asked.model_id)
    summary = loaded.model.summary
    if summary.target_names is None:
        raise UnusableInput(
            f"A `{summary.engine}` model predicts nothing, so it has no reference values.",
            field="model_id",
        )
    values = _by_sample(sent.read(expected_table(context, loaded, labelled=True)), summary)
    unmatched = context.store.reference_values.add(
        loaded.model_id, asked.instrument, values, context.actor
    )
    return ReferenceReceipt(
        model_id=loaded.model_id, matched=len(values) - len(unmatched), unmatched=unmatched
    )


def _by_sample(sent: "Labelled", summary: Summary) -> dict[str, Reference]:
    """Each sample's reference as the model has its targets. Rows without a value are skipped."""
    excluded = summary.options["exclude_labels"]
    observed = Observed.read(sent.y, excluded)
    references: Sequence[Reference | None]
    if summary.classes:
        references = _labels(observed, summary.classes, excluded)
    else:
        references = _quantities(observed, sent.target_names, summary.target_names or [])
    values: dict[str, Reference] = {}
    for row, (sample_id, value) in enumerate(zip(sent.sample_ids, references, strict=True), 1):
        if value is None:
            continue
        if not sample_id:
            raise UnusableInput(
                f"Sample {row} has a reference value but no ID. Add it.", field="sample_ids"
            )
        if values.setdefault(sample_id, value) != value:
            raise UnusableInput(
                f"{quoted(sample_id)} has two different reference values. Send one for each "
                "sample, such as the mean of its determinations.",
                field="sample_ids",
            )
    if not values:
        raise UnusableInput("No sample has a reference value.", code="invalid_target", field="y")
    return values


def _labels(observed: Observed, classes: list[Label], excluded: list[Label]) -> list[Label | None]:
    known = observed.known & ~observed.matching(excluded)[0]
    codes = iter(class_codes(observed, known, classes).tolist())
    return [classes[next(codes)] if is_known else None for is_known in known]


def _quantities(
    observed: Observed, sent: list[str] | None, names: list[str]
) -> list[list[float | None] | None]:
    """By name if every column bears that of a target, and otherwise all targets by position."""
    Y = quantities(observed)
    places = positions(sent, names) if sent and len(sent) == Y.shape[1] else [None]
    if None not in places:
        Y, given = np.full((len(Y), len(names)), np.nan), Y
        Y[:, np.array(places, dtype=np.intp)] = given
    elif Y.shape[1] != len(names) or any(place is not None for place in places):
        raise UnusableInput(
            f"`y` must hold the model's {counted(len(names), 'target')}: {listed(names)}. To "
            "send only some, give their names.",
            code="invalid_target",
            field="y",
        )
    rows = [[None if math.isnan(value) else value for value in row] for row in Y.tolist()]
    return [row if any(value is not None for value in row) else None for row in rows]
