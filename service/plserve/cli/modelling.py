"""Commands that send a table."""

from argparse import Namespace
from typing import Any

from plserve.cli import result_views, summary_view
from plserve.cli.files import sources
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet, note, progress_bar
from plserve.client import Client, to_csv
from plserve.schemas.registry import Job
from plserve.schemas.requests import TableFields
from plserve_models.errors import UnusableInput

_SIDE_INPUTS = ("samples", "variables", "test", "primary", "exclude_samples")


def train(args: Namespace, client: Client, out: Outlet) -> None:
    fields = _fields(args)
    if args.dry_run:
        return _preview(sources(args.file), fields, client, out)
    fields["idempotency_key"] = args.idempotency_key
    if args.detach:
        return _started(client.start_train(sources(args.file), **fields), out)
    with progress_bar("Training") as progress:
        record = client.train(sources(args.file), progress=progress, **fields)
    return out.give(record, lambda: summary_view.summary(record))


def compare(args: Namespace, client: Client, out: Outlet) -> None:
    if args.detach:
        return _started(client.start_compare(sources(args.file), **_fields(args)), out)
    with progress_bar("Comparing") as progress:
        result = client.compare(sources(args.file), progress=progress, **_fields(args))
    return out.give(result, lambda: result_views.comparison(result))


def predict(args: Namespace, client: Client, out: Outlet) -> str | None:
    result = client.predict(args.model, sources(args.file), **_fields(args))
    out.give(result, lambda: result_views.prediction(result), lambda: to_csv(result))
    if args.strict and not result_views.passes(result):
        return result_views.verdicts(result)
    note(result_views.verdicts(result))
    return None


def components(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.components(args.model, sources(args.file), **_fields(args))
    out.give(result, lambda: result_views.components(result), lambda: to_csv(result))


def evaluate(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.evaluate(args.model, sources(args.file), **_fields(args))
    out.give(result, lambda: result_views.evaluation(result, client.model(result)))


def adjust(args: Namespace, client: Client, out: Outlet) -> None:
    record = client.adjust(args.model, sources(args.file), **_fields(args))
    out.give(record, lambda: summary_view.summary(record))


def _preview(table: Any, fields: dict[str, Any], client: Client, out: Outlet) -> None:
    wanted = {*TableFields.model_fields, "samples", "variables", "like"}
    found = client.preview(table, **{name: fields[name] for name in wanted.intersection(fields)})
    out.give(found, lambda: result_views.preview(found))
    if found.problem:
        raise UnusableInput(found.problem)


def _started(job: Job, out: Outlet) -> None:
    out.give(job, lambda: job.job_id)


def _fields(args: Namespace) -> dict[str, Any]:
    beside = {name: value for name in _SIDE_INPUTS if (value := getattr(args, name, None))}
    return given(args) | beside
