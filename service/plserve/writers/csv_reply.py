"""Write results as flat CSV tables, in which no text can act as a spreadsheet formula."""

import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

from plserve.schemas.replies import RecordedPrediction
from plserve.writers.json_reply import label_text, to_builtin, to_json
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Components, Features, Prediction, Samples

_Column: TypeAlias = tuple[str, Sequence[Any] | Floats | None]
# An apostrophe gets one too, so that taking one off always gives the text back.
_FORMULA_START = r"^[=+\-@\t\r']"
_BATCH_SHIFT = "The whole batch has shifted from the training set (batch_shift)."


def to_csv(
    result: Prediction | Components | Samples | Features,
    model_id: str,
    target_names: Sequence[str] | None = None,
    recorded: bool = False,
) -> bytes:
    """A row per sample or feature. `target_names` names the responses where `result` does not."""
    if isinstance(result, Prediction):
        columns = _prediction(result)
    elif isinstance(result, Components):
        columns = _components(result)
    elif isinstance(result, Samples):
        columns = _samples(result, target_names)
    else:
        columns = _features(result, target_names)
    rows = result.feature_names if isinstance(result, Features) else result.sample_ids
    columns.append(("model_id", [model_id] * len(rows)))
    if isinstance(result, Prediction):
        columns.append(("reasons", _reasons(result)))
        columns.append(("recorded", [label_text(recorded)] * len(rows)))
        names = result.target_names if result.classes is None else result.classes
        columns.append(("replicates", result.replicates))
        columns += _spread("replicate_sd", result.replicate_sd, names)
    elif isinstance(result, Samples):
        columns.append(("batch", result.batches))
    elif isinstance(result, Features):
        columns += [
            ("label", result.labels),
            ("p_value", result.p_value),
            ("fold_change", result.fold_change),
            ("auc", result.auc),
            *((f"note_{title}", notes) for title, notes in (result.notes or {}).items()),
            *_equation(result, result.classes or target_names),
        ]
    return _write(columns)


def records_csv(items: Sequence[object], columns: Sequence[str] = ()) -> bytes:
    """A row per record, such as an audit entry; a nested value becomes JSON text."""
    records = to_builtin(items)
    names = columns or dict.fromkeys(name for record in records for name in record)

    def cell(value: object) -> object:
        return to_json(value).decode() if isinstance(value, list | dict) else value

    return _write((name, [cell(record.get(name)) for record in records]) for name in names)


def history_csv(items: Sequence[RecordedPrediction]) -> bytes:
    """A row per recorded prediction. A list of several numbers gets a column for each."""
    columns: list[_Column] = []
    for name in RecordedPrediction.__dataclass_fields__:
        cells = [getattr(item, name) for item in items]
        if name == "flags":
            cells = list(map(";".join, cells))
        lists = [cell if isinstance(cell, list) else [cell] for cell in cells]
        spread = list(zip_longest(*lists)) or [()]
        names = [f"{name}_{at}" for at in range(1, len(spread) + 1)] if len(spread) > 1 else [name]
        columns += zip(names, spread, strict=True)
    return _write(columns)


def _prediction(result: Prediction) -> list[_Column]:
    columns: list[_Column] = [("sample_id", result.sample_ids)]
    if result.labels is not None:
        columns.append(("label", result.labels))
        columns += _spread("probability", result.probabilities, result.classes, always=True)
    elif result.values is not None:
        names = result.target_names or [f"y{at + 1}" for at in range(result.values.shape[1])]
        for at, name in enumerate(names):
            columns.append((name, result.values[:, at]))
            for end, bound in (("lower", result.lower), ("upper", result.upper)):
                columns.append((f"{name}_{end}", None if bound is None else bound[:, at]))
    else:
        columns += _spread("score", result.scores, always=True)
    blank = [None] * len(result.status)
    return [
        *columns,
        ("t2", blank if result.t2 is None else result.t2),
        ("q", blank if result.q is None else result.q),
        ("status", result.status),
        ("flags", list(map(";".join, result.flags))),
    ]


def _reasons(result: Prediction) -> list[str]:
    """The `reasons` column. CSV has no warnings, so each row with a result notes a batch shift."""
    if all(warning.code != "batch_shift" for warning in result.warnings):
        return list(map(" ".join, result.reasons))
    return [
        " ".join(reasons if status == "rejected" else [*reasons, _BATCH_SHIFT])
        for status, reasons in zip(result.status, result.reasons, strict=True)
    ]


def _components(result: Components) -> list[_Column]:
    return [
        ("sample_id", result.sample_ids),
        *_spread("score", result.scores, always=True),
        *_spread("y_score", result.y_scores, always=True),
        *_spread("pca_score", result.pca.scores if result.pca else None, always=True),
    ]


def _samples(result: Samples, targets: Sequence[str] | None) -> list[_Column]:
    # With labels the responses are class indicators, which the target's name does not describe.
    names = targets if result.fitted_labels is None else None
    return [
        ("sample_id", result.sample_ids),
        ("role", result.roles),
        ("observed_label", result.observed_labels),
        ("fitted_label", result.fitted_labels),
        ("held_out_label", result.held_out_labels),
        *_spread("observed", result.observed, names),
        *_spread("fitted", result.fitted, names),
        *_spread("held_out", result.held_out, names),
        *_spread("score", result.scores, always=True),
        *_spread("held_out_score", result.held_out_scores, always=True),
        ("t2", result.t2),
        ("q", result.q),
        ("held_out_t2", result.held_out_t2),
        ("held_out_q", result.held_out_q),
    ]


def _features(result: Features, targets: Sequence[str] | None) -> list[_Column]:
    names = result.classes or targets
    return [
        ("feature", result.feature_names),
        ("vip", result.vip),
        *_spread("coefficient", result.coefficients, names),
        *_spread("coefficient_se", result.coefficient_se, names),
        ("missing_fraction", result.missing_fraction),
        *_spread("mean", result.class_means, result.classes),
        ("p_adjusted", result.p_adjusted),
    ]


def _equation(result: Features, names: Sequence[object] | None) -> list[_Column]:
    if (equation := result.equation) is None:
        return []
    intercepts = np.tile(equation.intercept, (len(result.feature_names), 1))
    columns = _spread("equation_intercept", intercepts, names)
    for term in equation.terms:
        columns += _spread(f"equation_{term.name}", term.coefficients, names)
        columns.append((f"reference_{term.name}", term.reference))
    return columns


def _spread(
    prefix: str, matrix: Floats | None, names: Sequence[object] | None = None, always: bool = False
) -> list[_Column]:
    """A matrix as CSV columns. Headings get a name or number if there are several, or `always`."""
    if matrix is None:
        return []
    width = matrix.shape[1]
    if width == 1 and not always:
        return [(prefix, matrix[:, 0])]
    suffixes = names if names and len(names) == width else range(1, width + 1)
    return [(f"{prefix}_{label_text(name)}", matrix[:, at]) for at, name in enumerate(suffixes)]


def _write(columns: Iterable[_Column]) -> bytes:
    import polars as pl

    def as_text(values: Sequence[str | None]) -> pl.Series:
        text = pl.Series(values, dtype=pl.String)
        if text.str.contains(_FORMULA_START).any():
            text = text.str.replace(_FORMULA_START, "'$0")
        return text.to_frame().select(pl.when(pl.first() != "").then(pl.first())).to_series()

    def series(values: Sequence[Any] | Floats) -> pl.Series:
        if isinstance(values, np.ndarray):
            return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
        with suppress(TypeError):
            return as_text(values)
        # Numbers, perhaps beside text: -1 must not get the apostrophe that "-1" does.
        guarded = as_text([value if isinstance(value, str) else None for value in values])
        others = [
            None if value is None or isinstance(value, str) else label_text(value)
            for value in values
        ]
        return guarded.fill_null(pl.Series(others, dtype=pl.String))

    present = [(name, values) for name, values in columns if values is not None]
    if not present:
        return b""
    # The header is a row of its own, because two columns may have one name.
    header = series([name for name, _ in present])
    body = pl.DataFrame({str(at): series(values) for at, (_, values) in enumerate(present)})
    file = io.BytesIO()
    for frame in (header.to_frame().transpose(), body):
        frame.write_csv(file, include_header=False)
    return file.getvalue()
