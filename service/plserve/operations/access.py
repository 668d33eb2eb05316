"""The first key of a store, and the check of a key's role."""

from collections.abc import Iterator

from plserve.errors import Forbidden, Unauthorized
from plserve.operations.context import open_store
from plserve.schemas.requests import Role
from plserve.settings import Settings
from plserve.store import LOCAL_KEY, Actor, Key, new_store_notice


def prepare_store(settings: Settings) -> Iterator[str]:
    """Create or migrate the store, and yield what whoever starts the service must be told.

    If others can reach the service and nobody has a key, make one.
    """
    with open_store(settings) as store:
        if store.is_new:
            yield new_store_notice(settings.data_dir)
        needs_key = not (settings.local_only or settings.api_key)
        if needs_key and (key := store.keys.create_first("admin", Actor(LOCAL_KEY.name))):
            yield f"Made an admin key, which will not be shown again: {key}"


def require(key: Key | None, role: Role) -> Key:
    if key is None:
        raise Unauthorized("This call needs a key.")
    if not key.allows(role):
        raise Forbidden(
            f"This call needs the role `{role}`, and the key has `{key.role}`. Use another key.",
            code="role_too_low",
        )
    return key
