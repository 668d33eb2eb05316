"""Commands on aliases, jobs and the audit trail."""

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from plserve.cli import result_views, summary_view
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet, progress_bar
from plserve.cli.text import facts, percent, record_table
from plserve.client import Client, as_json
from plserve.client.decoding import decode
from plserve.client.registry import result_of
from plserve.schemas.replies import ModelRecord
from plserve.writers import records_csv
from plserve_models.results import Comparison


def list_aliases(_: Namespace, client: Client, out: Outlet) -> None:
    items = [as_json(alias) for alias in client.aliases()]
    shown = ("name", "model_id", "previous_model_id", "updated_at", "updated_by", "reason")
    out.give_list(items, lambda: record_table(items, shown))


def set_alias(args: Namespace, client: Client, out: Outlet) -> None:
    alias = client.set_alias(
        args.name, args.model, reason=args.reason, expected=args.expect, force=args.force
    )
    before = f", and before at {alias.previous_model_id}" if alias.previous_model_id else ""
    out.give(as_json(alias), lambda: f"{alias.name} points at {alias.model_id}{before}.")


def delete_alias(args: Namespace, client: Client, out: Outlet) -> None:
    client.delete_alias(args.name, **given(args))
    out.give({"deleted": args.name}, lambda: f"Deleted the alias {args.name}.")


def list_jobs(args: Namespace, client: Client, out: Outlet) -> None:
    items = [as_json(job) for job in client.jobs(limit=out.limit, **given(args))]
    out.give_list(items, lambda: _jobs(items))


def show_job(args: Namespace, client: Client, out: Outlet) -> None:
    job = as_json(client.job(args.job))
    out.give(job, lambda: _jobs([job]))


def cancel_job(args: Namespace, client: Client, out: Outlet) -> None:
    job = as_json(client.cancel(args.job))
    out.give(job, lambda: _jobs([job]))


def wait_job(args: Namespace, client: Client, out: Outlet) -> None:
    with progress_bar("Working") as progress:
        job = client.wait(args.job, progress)
    result = result_of(job)
    if job.kind == "compare":
        out.give(result, lambda: result_views.comparison(decode(Comparison, result)))
    else:
        out.give(result, lambda: summary_view.summary(decode(ModelRecord, result)))


def list_audit(args: Namespace, client: Client, out: Outlet) -> None:
    items = [as_json(entry) for entry in client.audit(limit=out.limit, **given(args))]
    out.give_list(items, lambda: _trail(items), lambda: records_csv(items))


def verify_audit(args: Namespace, client: Client, out: Outlet) -> str | None:
    found = client.verify_audit(**given(args))
    state = "intact" if found.ok else "BROKEN"
    view = {"Trail": state, "Sound entries": found.entries, "Head hash": found.head_hash}
    out.give(as_json(found), lambda: facts(view))
    return found.problem


def _jobs(items: Sequence[dict[str, Any]]) -> str:
    def outcome(job: dict[str, Any]) -> Any:
        return (job["error"] or {}).get("detail") or (job["result"] or {}).get("model_id")

    rows = [job | {"progress": percent(job["progress"]), "outcome": outcome(job)} for job in items]
    return record_table(
        rows, ("job_id", "kind", "owner", "state", "progress", "created_at", "outcome")
    )


def _trail(items: Sequence[dict[str, Any]]) -> str:
    def brief(value: object) -> object:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
        return text[:37] + "..." if isinstance(text, str) and len(text) > 40 else text

    rows = [entry | {"old": brief(entry["old"]), "new": brief(entry["new"])} for entry in items]
    return record_table(rows, ("seq", "at", "actor", "action", "subject", "old", "new", "reason"))
