"""The client's calls on what the service keeps: models, aliases, jobs and the audit trail."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, Union, cast

from plserve.client.bodies import json_body, read_whole
from plserve.client.connection import Body, Connection, parsed, segment
from plserve.client.decoding import decode, row
from plserve.client.errors import ServiceError, is_passing
from plserve.errors import NotFound
from plserve.schemas import replies
from plserve_models.errors import Cancelled, PlserveError

if TYPE_CHECKING:
    from plserve.store import Alias, AuditEntry, Job, Verification

ModelRef: TypeAlias = Union[str, replies.FromModel, "Alias"]
"""A model's ID or alias, or any reply that names it."""
Progress: TypeAlias = Callable[[float], object]

PAGE_SIZE = 200
LONGEST_POLL_PAUSE = 0.5
OUTAGE_SECONDS = 120
"""How long to keep polling a job while the service is away. The job survives a restart."""


class Registry:
    _connection: Connection

    def models(self, *, limit: int | None = None, **filters: Any) -> list[replies.ModelRecord]:
        """The models, newest first. Filter by `engine`, `task`, `text` or `retired`."""
        return [decode(replies.ModelRecord, item) for item in self._list("/models", limit, filters)]

    def model(self, model: ModelRef) -> replies.ModelRecord:
        return decode(replies.ModelRecord, self._get(_path(model)))

    def samples(self, model: ModelRef, *, thin_to: int | None = None) -> replies.ModelSamples:
        """Each training sample's fitted and held-out prediction, scores and distances.

        `thin_to` keeps about that many at most, outliers among them, as a plot needs.
        """
        return decode(replies.ModelSamples, self._get(f"{_path(model)}/samples", thin_to=thin_to))

    def features(self, model: ModelRef) -> replies.ModelFeatures:
        """The features, most important first."""
        return decode(replies.ModelFeatures, self._get(f"{_path(model)}/features"))

    def report(self, model: ModelRef) -> str:
        """The report, as one self-contained HTML page."""
        return self._connection.call("GET", f"{_path(model)}/report").text

    def export_model(self, model: ModelRef) -> dict[str, Any]:
        """The whole model as JSON values."""
        return dict(self._get(f"{_path(model)}/export"))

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
            content = read_whole(export)
        body = Body(content, "application/json", query={"alias": alias, "description": description})
        reply = self._connection.call("POST", "/models/import", body)
        return decode(replies.ModelRecord, parsed(reply))

    def retire(self, model: ModelRef, *, reason: str | None = None) -> None:
        """Take a model out of service. `restore` undoes that."""
        self._connection.call("DELETE", _path(model), Body(query={"reason": reason}))

    def restore(self, model: ModelRef, *, reason: str | None = None) -> replies.ModelRecord:
        body = Body(query={"reason": reason})
        reply = self._connection.call("POST", f"{_path(model)}/restore", body)
        return decode(replies.ModelRecord, parsed(reply))

    def purge(self, model: ModelRef, *, reason: str | None = None) -> None:
        """Erase a retired model for good."""
        self._connection.call("DELETE", _path(model), Body(query={"purge": True, "reason": reason}))

    def aliases(self) -> "list[Alias]":
        return [row(item) for item in self._get("/aliases")["items"]]

    def set_alias(
        self,
        name: str,
        model: ModelRef,
        *,
        reason: str,
        expected: ModelRef | None = None,
        force: bool = False,
    ) -> "Alias":
        """Create or move an alias; with `expected`, only if it now points at that model.

        A model with other targets or classes, or whose verdict is `useless`, needs `force`.
        """
        guard = None if expected is None else reference(expected)
        move = {
            "model_id": reference(model),
            "reason": reason,
            "expected_model_id": guard,
            "force": force,
        }
        reply = self._connection.call(
            "PUT", f"/aliases/{segment(name)}", json_body(move), repeatable=True
        )
        return cast("Alias", row(parsed(reply)))

    def delete_alias(self, name: str, *, reason: str | None = None) -> None:
        self._connection.call("DELETE", f"/aliases/{segment(name)}", Body(query={"reason": reason}))

    def audit(self, *, limit: int | None = None, **filters: Any) -> "list[AuditEntry]":
        """The audit trail, newest first. Filter by `action`, `subject`, `since` or `until`."""
        return [row(item) for item in self._list("/audit", limit, filters)]

    def verify_audit(self, known_hash: str | None = None) -> "Verification":
        """Recompute the trail's hashes, and check that it still holds an earlier `head_hash`."""
        return cast("Verification", row(self._get("/audit/verify", known_hash=known_hash)))

    def jobs(self, *, limit: int | None = None, state: str | None = None) -> "list[Job]":
        """This key's jobs, or for an admin all jobs, newest first."""
        return [row(item) for item in self._list("/jobs", limit, {"state": state})]

    def job(self, job: "str | Job") -> "Job":
        return cast("Job", row(self._get(_job_path(job))))

    def cancel(self, job: "str | Job") -> "Job":
        """Cancel a job. One that has ended stays as it is."""
        reply = self._connection.call("DELETE", _job_path(job), repeatable=True)
        return cast("Job", row(parsed(reply)))

    def wait(self, job: "str | Job", progress: Progress | None = None) -> "Job":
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

    def _poll(self, job_id: str) -> "Job":
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return self.job(job_id)
            except PlserveError as error:
                if not is_passing(error):
                    raise
                if time.monotonic() > deadline:
                    detail = f"{error.detail} The job {job_id} goes on once the service is back."
                    error.detail, error.args = detail, (detail,)
                    raise
            time.sleep(LONGEST_POLL_PAUSE)

    def _get(self, path: str, **query: Any) -> Any:
        return parsed(self._connection.call("GET", path, Body(query=query)))

    def _list(self, path: str, limit: int | None, filters: Mapping[str, Any]) -> list[Any]:
        items, cursor, size = list[Any](), "", min(limit or PAGE_SIZE, PAGE_SIZE)
        while cursor is not None and (limit is None or len(items) < limit):
            page = self._get(path, **filters, limit=size, cursor=cursor or None)
            items += page["items"]
            cursor = page["next"]
        return items[:limit]


def result_of(job: "Job") -> dict[str, Any]:
    if job.result is None:
        raise NotFound(f"The model of the job {job.job_id} has been purged.")
    return job.result


def reference(model: ModelRef) -> str:
    return str(getattr(model, "model_id", model))


def _job_id(job: "str | Job") -> str:
    return job if isinstance(job, str) else job.job_id


def _job_path(job: "str | Job") -> str:
    return f"/jobs/{segment(_job_id(job))}"


def _path(model: ModelRef) -> str:
    return f"/models/{segment(reference(model))}"
