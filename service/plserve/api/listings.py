"""Answer with a page of a listing as JSON, or with the whole listing as CSV."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fastapi import Response

from plserve.api.call import Call, csv_response, json_response
from plserve.schemas.requests import MAX_PAGE_SIZE
from plserve.store import Page

_Item = TypeVar("_Item")
_BYTES_PER_ITEM = 4000


def page_or_csv(
    call: Call,
    read_page: Callable[..., Page[_Item]],
    filters: Mapping[str, Any],
    to_csv: Callable[[list[_Item]], bytes],
) -> Response:
    """A CSV reply has no `next`, so it holds every item unless `limit` is given."""
    page = read_page(**filters)
    if not call.wants_csv:
        return json_response(page)
    items = page.items
    while page.next and "limit" not in call.request.query_params:
        call.context.work().check()
        call.context.memory.claim(MAX_PAGE_SIZE * _BYTES_PER_ITEM)
        page = read_page(**{**filters, "cursor": page.next, "limit": MAX_PAGE_SIZE})
        items += page.items
    return csv_response(to_csv(items))
