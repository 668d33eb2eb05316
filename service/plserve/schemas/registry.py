"""The replies on aliases, jobs and the audit trail. Names and docstrings become their schema."""

from dataclasses import dataclass
from typing import Any

from plserve.schemas.requests import JobState


@dataclass(frozen=True)
class Alias:
    """A name for a model, and how it was last moved."""

    name: str
    """The name, which works wherever a model ID does."""
    model_id: str
    """The model that it points at."""
    previous_model_id: str | None
    """The model that it pointed at before."""
    reason: str | None
    """Why it was moved; null if it was given with the model."""
    updated_at: str
    """When, in UTC."""
    updated_by: str
    """The name of the caller's key."""


@dataclass(frozen=True)
class Job:
    """Work that goes on after its request was answered."""

    job_id: str
    """The job's ID, made by the server."""
    kind: str
    """The operation."""
    owner: str
    """The name of the key that submitted it."""
    state: JobState
    """Whether it waits, runs or has ended, and how."""
    progress: float
    """From 0 to 1."""
    attempt: int
    """How often it has been started."""
    created_at: str
    """In UTC."""
    finished_at: str | None
    """In UTC."""
    result: dict[str, Any] | None
    """What the plain call returns; null again once the model is purged."""
    error: dict[str, Any] | None
    """Why it failed: at least `code` and `detail`."""


@dataclass(frozen=True)
class AuditEntry:
    """One action in the audit trail."""

    seq: int
    """The position in the trail, from 1."""
    at: str
    """When, in UTC by the database's clock."""
    actor: str
    """The name of the caller's key."""
    action: str
    """What was done, such as `model.train` or `alias.set`."""
    subject: str
    """The model ID, alias or key name that it was done to."""
    old: Any
    """The value before."""
    new: Any
    """The value after."""
    reason: str | None
    """Why, as the caller gave it."""
    request_id: str | None
    """The request, as in the logs."""
    hash: str
    """SHA-256 over this entry and the hash of the one before."""


@dataclass(frozen=True)
class Verification:
    """Whether the trail is as it was written."""

    ok: bool
    """True if no entry was changed, removed or added, and the database is not damaged."""
    entries: int
    """How many entries passed the check."""
    head_hash: str
    """The hash of the last entry that passed. Keep it elsewhere, to check against later."""
    problem: str | None
    """The first fault found."""
