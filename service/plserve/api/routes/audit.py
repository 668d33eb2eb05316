"""Routes on the audit trail."""

from starlette.responses import Response

from plserve import writers
from plserve.api.call import Call, csv_response, json_response
from plserve.api.endpoint import CSV, JSON, Routes
from plserve.api.listings import page_of
from plserve.operations.audit import all_entries
from plserve.schemas.requests import AuditCheck, AuditFilter
from plserve.store import AuditEntry, Verification

routes = Routes("Audit", role="admin")


@routes.add(
    "GET",
    "/audit",
    query=AuditFilter,
    replies={200: {JSON: page_of(AuditEntry), CSV: None}},
    errors=(413,),
)
def trail(call: Call) -> Response:
    """List who did what, when and why, newest first.

    A CSV reply has no `next`, so it holds every entry unless `limit` is given.
    """
    asked = call.fields(AuditFilter)
    if not call.wants_csv:
        return json_response(call.store.audit.page(**vars(asked)))
    if "limit" in call.query:
        entries = call.store.audit.page(**vars(asked)).items
    else:
        entries = all_entries(call.context, asked)
    return csv_response(writers.records_csv(entries, list(AuditEntry.__dataclass_fields__)))


@routes.add("GET", "/audit/verify", query=AuditCheck, replies={200: {JSON: Verification}})
def verify(call: Call) -> Response:
    """Recompute the trail's chain of hashes."""
    return json_response(call.store.audit.verify(call.fields(AuditCheck).known_hash))
