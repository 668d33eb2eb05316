"""Commands on aliases, jobs and the audit trail."""

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from plserve.cli import result_views, summary_view
from plserve.cli.flags import given
from plserve.cli.terminal import Outlet, progress_bar
from plserve.cli.text import facts, percent, record_table
from plserve.client import Client
from plserve.client.decoding import decode
from plserve.client.registry import result_of
from plserve.schemas.registry import AuditEntry, Job
from plserve.schemas.replies import ModelRecord
from plserve.writers import records_csv
from plserve_models.results import Comparison

_AUDIT_COLUMNS = list(AuditEntry.__dataclass_fields__)


def list_aliases(_: Namespace, client: Client, out: Outlet) -> None:
    aliases = client.aliases()
    shown = ("name", "model_id", "previous_model_id", "updated_at", "updated_by", "reason")
    out.give_list(aliases, lambda: record_table(list(map(vars, aliases)), shown))


def set_alias(args: Namespace, client: Client, out: Outlet) -> None:
    alias = client.set_alias(
        args.name, args.model, reason=args.reason, expected=args.expect, force=args.force
    )
    before = f", and before at {alias.previous_model_id}" if alias.previous_model_id else ""
    out.give(alias, lambda: f"{alias.name} points at {alias.model_id}{before}.")


def delete_alias(args: Namespace, client: Client, out: Outlet) -> None:
    client.delete_alias(args.name, **given(args))
    out.give({"deleted": args.name}, lambda: f"Deleted the alias {args.name}.")


def list_jobs(args: Namespace, client: Client, out: Outlet) -> None:
    jobs = client.jobs(limit=out.limit, **given(args))
    out.give_list(jobs, lambda: _jobs(jobs))


def show_job(args: Namespace, client: Client, out: Outlet) -> None:
    job = client.job(args.job)
    out.give(job, lambda: _jobs([job]))


def cancel_job(args: Namespace, client: Client, out: Outlet) -> None:
    job = client.cancel(args.job)
    out.give(job, lambda: _jobs([job]))


def wait_job(args: Namespace, client: Client, out: Outlet) -> None:
    with progress_bar("Working") as progress:
        job = client.wait(args.job, progress)
    if job.kind == "compare":
        comparison = decode(Comparison, result_of(job))
        out.give(comparison, lambda: result_views.comparison(comparison))
    else:
        record = decode(ModelRecord, result_of(job))
        out.give(record, lambda: summary_view.summary(record))


def list_audit(args: Namespace, client: Client, out: Outlet) -> None:
    entries = client.audit(limit=out.limit, **given(args))
    out.give_list(entries, lambda: _trail(entries), lambda: records_csv(entries, _AUDIT_COLUMNS))


def verify_audit(args: Namespace, client: Client, out: Outlet) -> str | None:
    found = client.verify_audit(**given(args))
    state = "intact" if found.ok else "BROKEN"
    view = {"Trail": state, "Sound entries": found.entries, "Head hash": found.head_hash}
    out.give(found, lambda: facts(view))
    return found.problem


def _jobs(jobs: Sequence[Job]) -> str:
    def outcome(job: Job) -> Any:
        return (job.error or {}).get("detail") or (job.result or {}).get("model_id")

    rows = [
        vars(job) | {"progress": percent(job.progress), "outcome": outcome(job)} for job in jobs
    ]
    return record_table(
        rows, ("job_id", "kind", "owner", "state", "progress", "created_at", "outcome")
    )


def _trail(entries: Sequence[AuditEntry]) -> str:
    def brief(value: object) -> object:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
        return text[:37] + "..." if isinstance(text, str) and len(text) > 40 else text

    rows = [vars(entry) | {"old": brief(entry.old), "new": brief(entry.new)} for entry in entries]
    return record_table(rows, ("seq", "at", "actor", "action", "subject", "old", "new", "reason"))
