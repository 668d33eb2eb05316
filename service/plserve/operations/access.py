"""Who may call: local programs until a key exists, and from then on the holders of keys."""

from collections.abc import Iterator

from plserve.errors import Forbidden, Unauthorized
from plserve.operations.context import NotQuick, Service, open_store
from plserve.schemas.requests import Role
from plserve.settings import Settings
from plserve.store import ENVIRONMENT_KEY, LOCAL_KEY, Actor, Key, new_store_notice, same_secret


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


def may_be_open(settings: Settings) -> bool:
    """Whether the settings let local programs in for as long as no key has been made."""
    return settings.local_only and not settings.api_key


def is_open(service: Service, quick: bool) -> bool:
    if not may_be_open(service.settings):
        return False
    keys = service.store.keys
    made = keys.cached_ever_made() if quick else keys.ever_made()
    if made is None:
        raise NotQuick
    return not made


def identify(service: Service, quick: bool, secret: str | None) -> Key:
    if is_open(service, quick):
        return LOCAL_KEY
    if not secret:
        raise Unauthorized("This service needs a key. Send it as `Authorization: Bearer KEY`.")
    if service.settings.api_key and same_secret(secret, service.settings.api_key):
        return ENVIRONMENT_KEY
    keys = service.store.keys
    key = keys.cached_authenticate(secret) if quick else keys.authenticate(secret)
    if key is None:
        raise NotQuick
    return key


def require(key: Key, role: Role) -> None:
    if not key.allows(role):
        raise Forbidden(
            f"This call needs the role `{role}`, and the key has `{key.role}`. Use another key.",
            code="role_too_low",
        )
