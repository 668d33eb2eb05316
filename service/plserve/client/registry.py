"""The client's calls on what the service keeps: models, aliases, jobs and the audit trail."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from plserve.client.bodies import json_body, read_whole
from plserve.client.connection import Body, Connection, parsed, segment
from plserve.client.decoding import decode
from plserve.client.errors import ServiceError, is_transient
from plserve.errors import NotFound
from plserve.schemas import replies
from plserve.schemas.registry import Alias, AuditEntry, Job, Verification
from plserve_models.errors import Cancelled, PlserveError

_Reply = TypeVar("_Reply")
ModelRef: TypeAlias = str | replies.FromModel | Alias
"""A model's ID or alias, or any reply that names it."""
Progress: TypeAlias = Callable[[float], object]

ITEMS_PER_CALL = 200
LONGEST_POLL_PAUSE = 0.5
OUTAGE_SECONDS = 120
"""How long to keep polling a job while the service is away. The job survives a restart."""


class Registry:
    """The part of `Client` for what the service keeps, and the helpers that all parts use."""

    _connection: Connection

    def models(self, *, limit: int | None = None, **filters: Any) -> list[replies.ModelRecord]:
        """The models, newest first. Filter by `engine`, `task`, `text` or `retired`."""
        return self._list(replies.ModelRecord, "/models", limit, filters)

    def model(self, model: ModelRef) -> replies.ModelRecord:
        return self._get(replies.ModelRecord, model_path(model))

    def samples(self, model: ModelRef, *, thin_to: int | None = None) -> replies.ModelSamples:
        """Each training sample's fitted and held-out prediction, scores and distances.

        `thin_to` keeps about that many at most, outliers among them, as a plot needs.
        """
        return self._get(replies.ModelSamples, f"{model_path(model)}/samples", thin_to=thin_to)

    def features(self, model: ModelRef) -> replies.ModelFeatures:
        """The features, most important first."""
        return self._get(replies.ModelFeatures, f"{model_path(model)}/features")

    def report(self, model: ModelRef) -> str:
        """The report, as one self-contained HTML page."""
        return self._connection.call("GET", f"{model_path(model)}/report").text

    def export_model(self, model: ModelRef) -> dict[str, Any]:
        """The whole model as JSON values."""
        return dict(parsed(self._connection.call("GET", f"{model_path(model)}/export")))

    def import_model(
        self,
        export: Mapping[str, Any] | str | Path | IO[Any],
        *,
        alias: str | None = None,
        description: str | None = None,
    ) -> replies.ModelRecord:
        """Store an export, or the file that holds one, under a new ID."""
        if isinstance(export, Mapping):
            content = json_body({}, export).content
        else:
            content = [read_whole(export)]
        body = Body(content, "application/json", query={"alias": alias, "description": description})
        return self._ask(replies.ModelRecord, "POST", "/models/import", body)

    def retire(self, model: ModelRef, *, reason: str | None = None) -> None:
        """Take a model out of service. `restore` undoes that."""
        self._connection.call("DELETE", model_path(model), Body(query={"reason": reason}))

    def restore(self, model: ModelRef, *, reason: str | None = None) -> replies.ModelRecord:
        body = Body(query={"reason": reason})
        return self._ask(replies.ModelRecord, "POST", f"{model_path(model)}/restore", body)

    def purge(self, model: ModelRef, *, reason: str | None = None) -> None:
        """Erase a retired model for good."""
        body = Body(query={"purge": True, "reason": reason})
        self._connection.call("DELETE", model_path(model), body)

    def aliases(self) -> list[Alias]:
        listing = parsed(self._connection.call("GET", "/aliases"))
        return [decode(Alias, item) for item in listing["items"]]

    def set_alias(
        self,
        name: str,
        model: ModelRef,
        *,
        reason: str,
        expected: ModelRef | None = None,
        force: bool = False,
    ) -> Alias:
        """Create or move an alias; with `expected`, only if it now points at that model.

        A model with other targets or classes, or whose verdict is `useless`, needs `force`.
        """
        move = {
            "model_id": ref_of(model),
            "reason": reason,
            "expected_model_id": None if expected is None else ref_of(expected),
            "force": force,
        }
        return self._ask(
            Alias, "PUT", f"/aliases/{segment(name)}", json_body(move), repeatable=True
        )

    def delete_alias(self, name: str, *, reason: str | None = None) -> None:
        self._connection.call("DELETE", f"/aliases/{segment(name)}", Body(query={"reason": reason}))

    def audit(self, *, limit: int | None = None, **filters: Any) -> list[AuditEntry]:
        """The audit trail, newest first. Filter by `action`, `subject`, `since` or `until`."""
        return self._list(AuditEntry, "/audit", limit, filters)

    def verify_audit(self, known_hash: str | None = None) -> Verification:
        """Recompute the trail's hashes, and check that it still holds an earlier `head_hash`."""
        return self._get(Verification, "/audit/verify", known_hash=known_hash)

    def jobs(self, *, limit: int | None = None, state: str | None = None) -> list[Job]:
        """This key's jobs, or for an admin all jobs, newest first."""
        return self._list(Job, "/jobs", limit, {"state": state})

    def job(self, job: str | Job) -> Job:
        return self._get(Job, _job_path(job))

    def cancel(self, job: str | Job) -> Job:
        """Cancel a job. One that has ended stays as it is."""
        return self._ask(Job, "DELETE", _job_path(job), Body(), repeatable=True)

    def wait(self, job: str | Job, progress: Progress | None = None) -> Job:
        """Follow a job until it has succeeded, or raise what ended it."""
        job_id, started = _job_id(job), time.monotonic()
        while True:
            job = self._poll(job_id)
            if job.state == "cancelled":
                raise Cancelled(f"The job {job_id} was cancelled.")
            if job.error:
                raise ServiceError.from_problem(job.error)
            if progress:
                progress(job.progress)
            if job.state == "succeeded":
                return job
            # A pause of a tenth of the time so far delays the result by at most 10%.
            time.sleep(min(0.01 + (time.monotonic() - started) / 10, LONGEST_POLL_PAUSE))

    def _poll(self, job_id: str) -> Job:
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return self.job(job_id)
            except PlserveError as error:
                if not is_transient(error):
                    raise
                if time.monotonic() > deadline:
                    detail = f"{error.detail} The job {job_id} goes on once the service is back."
                    error.detail, error.args = detail, (detail,)
                    raise
            time.sleep(LONGEST_POLL_PAUSE)

    def _ask(self, kind: type[_Reply], method: str, path: str, body: Body, **how: Any) -> _Reply:
        return decode(kind, parsed(self._connection.call(method, path, body, **how)))

    def _get(self, kind: type[_Reply], path: str, /, **query: Any) -> _Reply:
        return self._ask(kind, "GET", path, Body(query=query))

    def _list(
        self, kind: type[_Reply], path: str, limit: int | None, filters: Mapping[str, Any]
    ) -> list[_Reply]:
        query = {**filters, "limit": min(limit or ITEMS_PER_CALL, ITEMS_PER_CALL)}
        items: list[Any] = []
        while True:
            page = parsed(self._connection.call("GET", path, Body(query=query)))
            items += page["items"]
            if page["next"] is None or (limit is not None and len(items) >= limit):
                return [decode(kind, item) for item in items[:limit]]
            query["cursor"] = page["next"]


def result_of(job: Job) -> dict[str, Any]:
    if job.result is None:
        raise NotFound(f"The model of the job {job.job_id} has been purged.")
    return job.result


def ref_of(model: ModelRef) -> str:
    """The ID or alias by which the service knows the model."""
    return str(getattr(model, "model_id", model))


def _job_id(job: str | Job) -> str:
    return job if isinstance(job, str) else job.job_id


def _job_path(job: str | Job) -> str:
    return f"/jobs/{segment(_job_id(job))}"


def model_path(model: ModelRef) -> str:
    return f"/models/{segment(ref_of(model))}"
