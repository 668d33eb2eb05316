"""The check of a key's role."""

from plserve.errors import Forbidden, Unauthorized
from plserve.schemas.requests import Role
from plserve.store import Key


def require(key: Key | None, role: Role) -> Key:
    if key is None:
        raise Unauthorized("This call needs a key.")
    if not key.allows(role):
        raise Forbidden(
            f"This call needs the role `{role}`, and the key has `{key.role}`. Use another key.",
            code="role_too_low",
        )
    return key
