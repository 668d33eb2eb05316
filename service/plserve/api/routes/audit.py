"""Routes on the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from plserve import writers
from plserve.api.call import csv_response, json_response
from plserve.api.dependencies import PlainCall, needs
from plserve.api.openapi import CSV, gives, page_of
from plserve.operations.listings import all_items
from plserve.schemas.registry import AuditEntry, Verification
from plserve.schemas.requests import AuditCheck, AuditFilter

router = APIRouter(tags=["Audit"], dependencies=[needs("admin")])


@router.get("/audit", responses=gives(page_of(AuditEntry), CSV, errors=[413]))
def trail(call: PlainCall, query: Annotated[AuditFilter, Query()]) -> Response:
    """List who did what, when and why, newest first.

    A CSV reply has no `next`, so it holds every entry unless `limit` is given.
    """
    if not call.wants_csv:
        return json_response(call.store.audit.page(**vars(query)))
    if "limit" in call.request.query_params:
        entries = call.store.audit.page(**vars(query)).items
    else:
        entries = all_items(call.context, call.store.audit.page, vars(query))
    return csv_response(writers.records_csv(entries, list(AuditEntry.__dataclass_fields__)))


@router.get("/audit/verify", responses=gives(Verification))
def verify(call: PlainCall, query: Annotated[AuditCheck, Query()]) -> Response:
    """Recompute the trail's chain of hashes."""
    return json_response(call.store.audit.verify(query.known_hash))
