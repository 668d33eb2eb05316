"""Routes that follow and cancel jobs. A key sees its own jobs, and an admin key all."""

from starlette.responses import Response

from plserve.api.call import Call, json_response
from plserve.api.endpoint import JSON, Routes
from plserve.api.listings import page_of
from plserve.schemas.requests import JobFilter
from plserve.store import Job
from plserve_models.options import Options

routes = Routes("Jobs", role="predict")


@routes.add("GET", "/jobs", query=JobFilter, replies={200: {JSON: page_of(Job)}})
def list_jobs(call: Call) -> Response:
    """List this key's jobs, or for an admin all jobs."""
    return json_response(call.store.jobs.page(owner=_owner(call), **vars(call.fields(JobFilter))))


@routes.add("GET", "/jobs/{id}", replies={200: {JSON: Job}})
def get_job(call: Call) -> Response:
    """Get a job's state, progress and result."""
    return json_response(call.store.jobs.get(call.path("id"), owner=_owner(call)))


@routes.add("DELETE", "/jobs/{id}", role="train", replies={200: {JSON: Job}}, errors=(507,))
def cancel_job(call: Call) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    call.fields(Options)
    job = call.store.jobs.cancel(call.path("id"), owner=_owner(call))
    call.context.service.jobs_changed.set()
    return json_response(job)


def _owner(call: Call) -> str | None:
    return None if call.scope["caller"].allows("admin") else call.context.actor.name
