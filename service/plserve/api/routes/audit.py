"""Routes on the audit trail."""

from starlette.responses import Response

from plserve import writers
from plserve.api.call import Call, csv_response, json_response
from plserve.api.endpoint import CSV, JSON, Routes
from plserve.api.pages import page_of
from plserve.fields import AuditCheck, AuditFilter
from plserve.store import MAX_PAGE_SIZE, AuditEntry, Verification

routes = Routes("Audit", role="admin")
_BYTES_PER_ENTRY = 4000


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
    asked = call.fields(AuditFilter).model_dump()
    page = call.store.audit.page(**asked)
    if not call.wants_csv:
        return json_response(page)
    entries = page.items
    while page.next and "limit" not in call.query:
        call.context.memory.claim(MAX_PAGE_SIZE * _BYTES_PER_ENTRY)
        asked.update(cursor=page.next, limit=MAX_PAGE_SIZE)
        page = call.store.audit.page(**asked)
        entries += page.items
    return csv_response(writers.records_csv(entries, list(AuditEntry.__dataclass_fields__)))


@routes.add("GET", "/audit/verify", query=AuditCheck, replies={200: {JSON: Verification}})
def verify(call: Call) -> Response:
    """Recompute the trail's chain of hashes."""
    return json_response(call.store.audit.verify(call.fields(AuditCheck).known_hash))
