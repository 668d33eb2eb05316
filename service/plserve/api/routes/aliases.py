"""Routes on aliases."""

from starlette.responses import Response

from plserve.api import examples
from plserve.api.call import Call, json_response
from plserve.api.endpoint import JSON, Routes
from plserve.api.listings import page_of
from plserve.operations import aliases
from plserve.schemas.requests import AliasMove, Reason
from plserve.store import Alias, Page

routes = Routes("Aliases", role="admin")


@routes.add("GET", "/aliases", role="predict", replies={200: {JSON: page_of(Alias)}})
def list_aliases(call: Call) -> Response:
    """List all aliases."""
    return json_response(Page(call.store.aliases.all(), None))


@routes.add(
    "PUT",
    "/aliases/{name}",
    bodies={JSON: AliasMove},
    examples=examples.ALIAS,
    replies={200: {JSON: Alias}},
    errors=(409, 410, 507),
)
def set_alias(call: Call) -> Response:
    """Create or move an alias. It holds from the next request on."""
    return json_response(aliases.move(call.context, call.path("name"), call.fields(AliasMove)))


@routes.add("DELETE", "/aliases/{name}", query=Reason, replies={204: {}}, errors=(507,))
def delete_alias(call: Call) -> Response:
    """Remove an alias. Its model stays."""
    reason = call.fields(Reason).reason
    call.store.aliases.delete(call.path("name"), call.context.actor, reason=reason)
    return Response(status_code=204)
