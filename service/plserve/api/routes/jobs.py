"""Routes that follow and cancel jobs. A key sees its own jobs, and an admin key all."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from plserve.api.call import Call, json_response
from plserve.api.dependencies import PlainCall, needs
from plserve.api.openapi import gives, page_of
from plserve.schemas.registry import Job
from plserve.schemas.requests import JobFilter
from plserve_models.options import Options

router = APIRouter(tags=["Jobs"], dependencies=[needs("predict")])
_JobId = Annotated[str, Path(description="A job's ID.")]


@router.get("/jobs", responses=gives(page_of(Job)))
def list_jobs(call: PlainCall, query: Annotated[JobFilter, Query()]) -> Response:
    """List this key's jobs, or for an admin all jobs."""
    return json_response(call.store.jobs.page(owner=_owner(call), **vars(query)))


@router.get("/jobs/{id}", responses=gives(Job))
def get_job(call: PlainCall, id: _JobId) -> Response:
    """Get a job's state, progress and result."""
    return json_response(call.store.jobs.get(id, owner=_owner(call)))


@router.delete("/jobs/{id}", dependencies=[needs("train")], responses=gives(Job, errors=[507]))
def cancel_job(call: PlainCall, id: _JobId) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    call.fields(Options)  # refuses any field
    job = call.store.jobs.cancel(id, owner=_owner(call))
    call.context.service.jobs_changed.set()
    return json_response(job)


def _owner(call: Call) -> str | None:
    return None if call.caller.allows("admin") else call.caller.name
