"""Routes on the audit trail."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from plserve import writers
from plserve.api.call import json_response
from plserve.api.dependencies import PlainCall, needs
from plserve.api.listings import page_or_csv
from plserve.api.openapi import CSV, gives, page_of
from plserve.schemas.registry import AuditEntry, Verification
from plserve.schemas.requests import AuditCheck, AuditFilter

router = APIRouter(tags=["Audit"], dependencies=[needs("admin")])


@router.get("/audit", responses=gives(page_of(AuditEntry), CSV, errors=[413]))
def trail(call: PlainCall, query: Annotated[AuditFilter, Query()]) -> Response:
    """List who did what, when and why, newest first.

    A CSV reply has no `next`, so it holds every entry unless `limit` is given.
    """
    to_csv = partial(writers.records_csv, columns=list(AuditEntry.__dataclass_fields__))
    return page_or_csv(call, call.store.audit.page, vars(query), to_csv)


@router.get("/audit/verify", responses=gives(Verification))
def verify(call: PlainCall, query: Annotated[AuditCheck, Query()]) -> Response:
    """Recompute the trail's chain of hashes."""
    return json_response(call.store.audit.verify(query.known_hash))
