"""Routes on stored models: finding and reading them, retirement, export and import."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import HTMLResponse

from plserve.api.call import json_response
from plserve.api.dependencies import DataCall, PlainCall, Ref, needs
from plserve.api.openapi import CSV, JSON, gives, page_of, takes
from plserve.operations import disclosure, exports, models
from plserve.readers.bodies.export import read_export
from plserve.schemas.replies import ModelExport, ModelFeatures, ModelRecord, ModelSamples
from plserve.schemas.requests import ModelFilter, NamingQuery, Reason, Retirement, Thinning

router = APIRouter(tags=["Models"], dependencies=[needs("predict")])
_READ, _ADMIN = [needs("read")], [needs("admin")]
# It has no example, so that one click in /docs retires nothing.
_Retiring = Annotated[str, Path(description="A model's ID, since it must have no alias.")]


@router.get("/models", responses=gives(page_of(ModelRecord)))
def list_models(call: PlainCall, query: Annotated[ModelFilter, Query()]) -> Response:
    """List the models, newest first."""
    page = call.store.models.page(**vars(query))
    shown = [disclosure.of_record(record, call.caller) for record in page.items]
    return json_response(replace(page, items=shown))


@router.get("/models/{ref}", responses=gives(ModelRecord))
def get_model(call: PlainCall, ref: Ref) -> Response:
    """Get a model's summary. The parts that name training samples need the role `read`."""
    return json_response(disclosure.of_record(call.store.models.record(ref), call.caller))


@router.get(
    "/models/{ref}/samples", dependencies=_READ, responses=gives(ModelSamples, CSV, errors=[413])
)
def samples(call: PlainCall, ref: Ref, query: Annotated[Thinning, Query()]) -> Response:
    """Get each training sample's fitted and held-out prediction, scores and distances."""
    return call.table_or_json(*models.samples(call.context, ref, query.thin_to))


@router.get("/models/{ref}/features", responses=gives(ModelFeatures, CSV, errors=[413]))
def features(call: PlainCall, ref: Ref) -> Response:
    """Get the features, most important first."""
    return call.table_or_json(*models.features(call.context, ref))


@router.get(
    "/models/{ref}/report", dependencies=_READ, response_class=HTMLResponse, responses={413: {}}
)
def report(call: PlainCall, ref: Ref) -> Response:
    """Get the model's report, as one HTML file that opens offline."""
    from plserve.report import CONTENT_SECURITY_POLICY  # slow, and of no use at start-up

    page = models.report(call.context, ref)
    return HTMLResponse(page, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


@router.get("/models/{ref}/export", dependencies=_READ, responses=gives(ModelExport, errors=[413]))
def export(call: PlainCall, ref: Ref) -> Response:
    """Get the whole model as JSON. A kernel SVM holds training samples, and needs `train`."""
    return json_response(exports.export(call.context, ref, call.caller))


@router.post(
    "/models/import",
    dependencies=_ADMIN,
    status_code=201,
    openapi_extra=takes({JSON: exports.ModelImport}),
    responses=gives(ModelRecord, status=201, errors=[409, 507]),
)
def import_model(call: DataCall, query: Annotated[NamingQuery, Query()]) -> Response:
    """Check an export and store it under a new ID. The query's fields replace the export's.

    The body is a reply of `GET /models/{ref}/export`.
    """
    exported = read_export(call.body, call.context.read_limits())
    naming = query.model_dump(exclude_none=True)
    return call.created(exports.import_model(call.context, {**exported, **naming}))


@router.delete("/models/{ref}", dependencies=_ADMIN, status_code=204, responses={409: {}, 507: {}})
def retire(call: PlainCall, ref: _Retiring, query: Annotated[Retirement, Query()]) -> None:
    """Retire a model to which no alias points, or purge a retired one."""
    asked, stored = call.with_body(query), call.store.models
    remove = stored.purge if asked.purge else stored.retire
    remove(ref, call.context.actor, reason=asked.reason)


@router.post(
    "/models/{ref}/restore", dependencies=_ADMIN, responses=gives(ModelRecord, errors=[507])
)
def restore(call: PlainCall, ref: Ref, query: Annotated[Reason, Query()]) -> Response:
    """Put a retired model back into service."""
    reason = call.with_body(query).reason
    return json_response(call.store.models.restore(ref, call.context.actor, reason=reason))
