"""Commands on the record of predictions, its reference values and the monitor."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from plserve.cli import metrics_view
from plserve.cli.files import source
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet
from plserve.cli.text import facts, printable, record_table, sections, shown, table
from plserve.client import Client
from plserve.numerals import DIGITS_WITHOUT_INTERVAL, digits_for
from plserve.schemas.replies import ModelMonitor, ReferenceReceipt
from plserve.writers import history_csv
from plserve_models.errors import counted, listed

_SHOWN = ("at", "sample_id", "result", "status", "reference", "instrument", "model_id", "caller")


def list_predictions(args: Namespace, client: Client, out: Outlet) -> None:
    records = client.predictions(limit=out.limit, **given(args))
    out.give_list(records, lambda: _records(list(map(vars, records))), lambda: history_csv(records))


def erase_predictions(args: Namespace, client: Client, out: Outlet) -> None:
    count = client.erase_predictions(reason=args.reason, **given(args))
    out.give({"erased": count}, lambda: f"Erased {counted(count, 'record')}.")


def references(args: Namespace, client: Client, out: Outlet) -> None:
    receipt = client.add_references(args.model, source(args.file), **given(args))
    out.give(receipt, lambda: _receipt(receipt))


def monitor(args: Namespace, client: Client, out: Outlet) -> str | None:
    found = client.monitor(args.model, **given(args))
    out.give(found, lambda: _monitor(found, client.model(found).target_names or []))
    if found.state == "drifting":
        return "The model is drifting" + (f" on {found.instrument}." if found.instrument else ".")
    if args.strict and any(each.state == "too_few" for each in found.instruments):
        return "There is too little evidence to say that the model still works."
    return None


def _records(items: Sequence[dict[str, Any]]) -> str:
    return record_table([item | _outcome(item) for item in items], _SHOWN)


def _outcome(item: dict[str, Any]) -> dict[str, Any]:
    """The result and the reference, with the digits that the result's intervals call for."""
    if item["label"] is not None or item["values"] is None:
        return {"result": item["label"]}
    digits = DIGITS_WITHOUT_INTERVAL
    if item["lower"] is not None:
        intervals = zip(item["values"], item["lower"], item["upper"], strict=True)
        digits = max(digits_for(value, upper - lower, 4) for value, lower, upper in intervals)
    return {"result": shown(item["values"], digits), "reference": shown(item["reference"], digits)}


def _receipt(receipt: ReferenceReceipt) -> str:
    joined = f"{counted(receipt.matched, 'reference')} joined a recorded prediction."
    if not receipt.unmatched:
        return joined
    return printable(f"{joined} Waiting for their next prediction: {listed(receipt.unmatched)}.")


def _monitor(found: ModelMonitor, targets: Sequence[str]) -> str:
    head = {
        "State": found.state,
        "Model": found.model_id,
        "Instrument": found.instrument,
        "Records": found.n_records,
        "References": found.n_references,
    }
    instruments = table(
        (name.capitalize(), [getattr(each, name) for each in found.instruments])
        for name in ("instrument", "state")
    )
    return sections(
        facts(head),
        "\n".join(map(printable, found.reasons)),
        metrics_view.checks(found.checks, targets),
        instruments if len(found.instruments) > 1 else None,
    )
