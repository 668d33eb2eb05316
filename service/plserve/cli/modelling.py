"""Commands that send a table."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from plserve.cli import result_views, summary_view
from plserve.cli.exits import CheckFailed
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet, note, outlet, progress_bar
from plserve.client import Client, as_json, to_csv
from plserve.fields import TableFields
from plserve.replies import ModelRecord
from plserve_models.errors import UnusableInput

STANDARD_INPUT = Path("-")
_SIDE_INPUTS = ("samples", "test", "exclude_samples")


def train(args: Namespace) -> None:
    with outlet(args) as out, Client(args.url) as client:
        fields = (_like(client.model(args.like), args.file) if args.like else {}) | _fields(args)
        if args.dry_run:
            return _preview(_table(args), fields, client, out)
        fields["idempotency_key"] = args.idempotency_key
        if args.detach:
            return _started(client.start_train(_table(args), **fields), out)
        with progress_bar("Training") as progress:
            record = client.train(_table(args), progress=progress, **fields)
        return out.give(as_json(record), lambda: summary_view.summary(record))


def compare(args: Namespace) -> None:
    with outlet(args) as out, Client(args.url) as client:
        if args.detach:
            return _started(client.start_compare(_table(args), **_fields(args)), out)
        with progress_bar("Comparing") as progress:
            result = client.compare(_table(args), progress=progress, **_fields(args))
        return out.give(as_json(result), lambda: result_views.comparison(result))


def predict(args: Namespace) -> None:
    with outlet(args, has_csv=True) as out, Client(args.url) as client:
        result = client.predict(args.model, _table(args), **_fields(args))
        out.give(as_json(result), lambda: result_views.prediction(result), lambda: to_csv(result))
    if args.strict and set(result.status) != {"ok"}:
        raise CheckFailed(result_views.verdicts(result))
    note(result_views.verdicts(result))


def components(args: Namespace) -> None:
    with outlet(args, has_csv=True) as out, Client(args.url) as client:
        result = client.components(args.model, _table(args), **_fields(args))
        out.give(as_json(result), lambda: result_views.components(result), lambda: to_csv(result))


def evaluate(args: Namespace) -> None:
    with outlet(args) as out, Client(args.url) as client:
        result = client.evaluate(args.model, _table(args), **_fields(args))
        out.give(as_json(result), lambda: result_views.evaluation(result, client.model(result)))


def _like(model: ModelRecord, file: Path) -> dict[str, Any]:
    """A model's options and its columns' roles: without those, groups would silently split."""
    used = model.columns
    if used is None or file.suffix.lower() == ".npz":
        return model.options
    all_listed = used.n_ignored == len(used.ignored)
    return model.options | {
        "target": used.target or None,
        "id_column": used.id or None,
        "group_column": used.group,
        "weight_column": used.weight,
        "ignore": used.ignored or None,
        "features": None if all_listed else f"{used.first_feature}:{used.last_feature}",
    }


def _preview(table: Any, fields: dict[str, Any], client: Client, out: Outlet) -> None:
    wanted = {*TableFields.model_fields, "samples"}
    found = client.preview(table, **{name: fields[name] for name in wanted.intersection(fields)})
    out.give(as_json(found), lambda: result_views.preview(found))
    if found.problem:
        raise UnusableInput(found.problem)


def _started(job: Any, out: Outlet) -> None:
    out.give(as_json(job), lambda: str(job.job_id))


def _table(args: Namespace) -> Any:
    return sys.stdin.buffer if args.file == STANDARD_INPUT else args.file


def _fields(args: Namespace) -> dict[str, Any]:
    beside = {name: value for name in _SIDE_INPUTS if (value := getattr(args, name, None))}
    return given(args) | beside
