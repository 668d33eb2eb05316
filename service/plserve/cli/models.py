"""Commands on stored models."""

from argparse import Namespace
from collections.abc import Callable

import orjson

from plserve.cli import result_views, summary_view
from plserve.cli.files import source
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet
from plserve.cli.text import percent, shown, table
from plserve.client import Client, to_csv
from plserve.schemas.replies import ModelFeatures, ModelRecord, ModelSamples
from plserve_models.results.verdict import sternest_metrics


def list_models(args: Namespace, client: Client, out: Outlet) -> None:
    records = client.models(limit=out.limit, **given(args))
    out.give_list(records, lambda: _listing(records))


def show(args: Namespace, client: Client, out: Outlet) -> None:
    record = client.model(args.model)
    out.give(record, lambda: summary_view.summary(record))


def samples(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.samples(args.model, **given(args))
    out.give(result, lambda: result_views.samples(result), _csv(client, result))


def features(args: Namespace, client: Client, out: Outlet) -> None:
    result = client.features(args.model)
    out.give(result, lambda: result_views.features(result), _csv(client, result))


def retire(args: Namespace, client: Client, out: Outlet) -> None:
    client.retire(args.model, **given(args))
    out.give({"retired": args.model}, lambda: f"Retired {args.model}.")


def restore(args: Namespace, client: Client, out: Outlet) -> None:
    record = client.restore(args.model, **given(args))
    out.give(record, lambda: f"Restored {record.model_id}.")


def purge(args: Namespace, client: Client, out: Outlet) -> None:
    client.purge(args.model, **given(args))
    out.give({"purged": args.model}, lambda: f"Erased {args.model}.")


def report(args: Namespace, client: Client, out: Outlet) -> None:
    out.write(client.report(args.model).encode())


def export(args: Namespace, client: Client, out: Outlet) -> None:
    out.write(orjson.dumps(client.export_model(args.model), option=orjson.OPT_APPEND_NEWLINE))


def import_model(args: Namespace, client: Client, out: Outlet) -> None:
    record = client.import_model(source(args.file), **given(args))
    out.give(record, lambda: f"Imported as {record.model_id}.")


def _csv(client: Client, result: ModelSamples | ModelFeatures) -> Callable[[], bytes]:
    return lambda: to_csv(result, client.model(result).target_names)


def _listing(records: list[ModelRecord]) -> str:
    return table(
        [
            ("Model", [record.model_id for record in records]),
            ("Aliases", [record.aliases for record in records]),
            ("Created", [record.created_at[:16].replace("T", " ") for record in records]),
            ("Engine", [record.engine for record in records]),
            ("Target", [record.target_names for record in records]),
            ("Data", [f"{record.n_samples} x {record.n_features}" for record in records]),
            ("Held out", map(_held_out, records)),
            ("Verdict", [record.verdict.level for record in records]),
            ("Description", [(record.description or "")[:60] for record in records]),
        ]
    )


def _held_out(record: ModelRecord) -> str | None:
    metrics = sternest_metrics(record)
    if metrics is None:
        return None
    if record.classes or metrics.r2 is None:
        return f"{percent(metrics.accuracy)} correct"
    return f"R2 {shown(float(metrics.r2.min()), 3)}"
