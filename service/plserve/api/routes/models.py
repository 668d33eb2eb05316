"""Routes on stored models: finding and reading them, retirement, export and import."""

from dataclasses import replace

from starlette.responses import HTMLResponse, Response

from plserve.api.call import Call, json_response
from plserve.api.endpoint import CSV, JSON, Routes
from plserve.api.listings import page_of
from plserve.operations import disclosure, exports, models
from plserve.readers.bodies.export import read_export
from plserve.schemas import replies
from plserve.schemas.requests import ModelFilter, Naming, Reason, Retirement, Thinning

routes = Routes("Models", role="predict")
_RECORD = {JSON: replies.ModelRecord}


@routes.add(
    "GET", "/models", query=ModelFilter, replies={200: {JSON: page_of(replies.ModelRecord)}}
)
def list_models(call: Call) -> Response:
    """List the models, newest first."""
    page = call.store.models.page(**vars(call.fields(ModelFilter)))
    shown = [disclosure.of_record(record, call.scope["caller"]) for record in page.items]
    return json_response(replace(page, items=shown))


@routes.add("GET", "/models/{ref}", replies={200: _RECORD})
def get_model(call: Call) -> Response:
    """Get a model's summary. The parts that name training samples need the role `read`."""
    record = call.store.models.record(call.path("ref"))
    return json_response(disclosure.of_record(record, call.scope["caller"]))


@routes.add(
    "GET",
    "/models/{ref}/samples",
    role="read",
    query=Thinning,
    replies={200: {JSON: replies.ModelSamples, CSV: None}},
    errors=(413,),
)
def samples(call: Call) -> Response:
    """Get each training sample's fitted and held-out prediction, scores and distances."""
    thin_to = call.fields(Thinning).thin_to
    return call.table_or_json(*models.samples(call.context, call.path("ref"), thin_to))


@routes.add(
    "GET",
    "/models/{ref}/features",
    replies={200: {JSON: replies.ModelFeatures, CSV: None}},
    errors=(413,),
)
def features(call: Call) -> Response:
    """Get the features, most important first."""
    return call.table_or_json(*models.features(call.context, call.path("ref")))


@routes.add(
    "GET", "/models/{ref}/report", role="read", replies={200: {"text/html": None}}, errors=(413,)
)
def report(call: Call) -> Response:
    """Get the model's report, as one HTML file that opens offline."""
    from plserve.report import CONTENT_SECURITY_POLICY  # slow, and of no use at start-up

    page = models.report(call.context, call.path("ref"))
    return HTMLResponse(page, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


@routes.add(
    "GET",
    "/models/{ref}/export",
    role="read",
    replies={200: {JSON: replies.ModelExport}},
    errors=(413,),
)
def export(call: Call) -> Response:
    """Get the whole model as JSON. A kernel SVM holds training samples, and needs `train`."""
    return json_response(exports.export(call.context, call.path("ref"), call.scope["caller"]))


@routes.add(
    "POST",
    "/models/import",
    role="admin",
    query=Naming,
    bodies={JSON: exports.ModelImport},
    replies={201: _RECORD},
    errors=(409, 507),
    large_body=True,
)
def import_model(call: Call) -> Response:
    """Check an export and store it under a new ID. The query's fields replace the export's."""
    exported = read_export(call.body, call.context.read_limits())
    return call.created(exports.import_model(call.context, {**exported, **call.query}))


@routes.add(
    "DELETE", "/models/{ref}", role="admin", query=Retirement, replies={204: {}}, errors=(409, 507)
)
def retire(call: Call) -> Response:
    """Retire a model to which no alias points, or purge a retired one."""
    asked, stored = call.fields(Retirement), call.store.models
    remove = stored.purge if asked.purge else stored.retire
    remove(call.path("ref"), call.context.actor, reason=asked.reason)
    return Response(status_code=204)


@routes.add(
    "POST",
    "/models/{ref}/restore",
    role="admin",
    query=Reason,
    replies={200: _RECORD},
    errors=(507,),
)
def restore(call: Call) -> Response:
    """Put a retired model back into service."""
    ref, reason = call.path("ref"), call.fields(Reason).reason
    return json_response(call.store.models.restore(ref, call.context.actor, reason=reason))
