"""Routes on aliases."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from plserve.api import examples
from plserve.api.call import json_response
from plserve.api.dependencies import PlainCall, needs
from plserve.api.openapi import JSON, gives, page_of, takes
from plserve.operations import aliases
from plserve.schemas.registry import Alias
from plserve.schemas.requests import AliasMove, Reason
from plserve.store import Page

router = APIRouter(tags=["Aliases"], dependencies=[needs("predict")])
_Name = Annotated[str, Path(description="An alias.", openapi_examples=examples.ALIAS_NAME)]


@router.get("/aliases", responses=gives(page_of(Alias)))
def list_aliases(call: PlainCall) -> Response:
    """List all aliases."""
    return json_response(Page(call.store.aliases.all(), None))


@router.put(
    "/aliases/{name}",
    dependencies=[needs("admin")],
    openapi_extra=takes({JSON: AliasMove}, examples.ALIAS),
    responses=gives(Alias, errors=[409, 410, 507]),
)
def set_alias(call: PlainCall, name: _Name) -> Response:
    """Create or move an alias. It holds from the next request on."""
    return json_response(aliases.move(call.context, name, call.fields(AliasMove)))


@router.delete(
    "/aliases/{name}", dependencies=[needs("admin")], status_code=204, responses={507: {}}
)
def delete_alias(call: PlainCall, name: _Name, query: Annotated[Reason, Query()]) -> None:
    """Remove an alias. Its model stays."""
    call.store.aliases.delete(name, call.context.actor, reason=call.with_body(query).reason)
