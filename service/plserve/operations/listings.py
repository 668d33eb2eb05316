"""Read a listing past the end of a page."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from plserve.operations.context import Context
from plserve.schemas.requests import MAX_PAGE_SIZE
from plserve.store import Page

_Item = TypeVar("_Item")
_BYTES_PER_ITEM = 4000


def all_items(
    context: Context, read_page: Callable[..., Page[_Item]], filters: Mapping[str, Any]
) -> list[_Item]:
    """Every item from the cursor on, with memory reserved for each further page."""
    page = read_page(**filters)
    items = page.items
    while page.next:
        context.work().check()
        context.memory.claim(MAX_PAGE_SIZE * _BYTES_PER_ITEM)
        page = read_page(**{**filters, "cursor": page.next, "limit": MAX_PAGE_SIZE})
        items += page.items
    return items
