"""Read the audit trail past the end of a page."""

from plserve.operations.context import Context
from plserve.schemas.requests import MAX_PAGE_SIZE, AuditFilter
from plserve.store import AuditEntry

_BYTES_PER_ENTRY = 4000


def all_entries(context: Context, asked: AuditFilter) -> list[AuditEntry]:
    """Every entry from the cursor on, with memory reserved for each further page."""
    query = asked.model_dump()
    page = context.store.audit.page(**query)
    entries = page.items
    while page.next:
        context.memory.claim(MAX_PAGE_SIZE * _BYTES_PER_ENTRY)
        query.update(cursor=page.next, limit=MAX_PAGE_SIZE)
        page = context.store.audit.page(**query)
        entries += page.items
    return entries
