"""Named API keys. Only a hash of each secret is kept."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import get_args

import sqlalchemy as sa

from plserve.errors import Conflict, NotFound, Unauthorized
from plserve.schemas.requests import Role
from plserve.store.audit import Actor, append
from plserve.store.database.schema import keys
from plserve.store.database.transactions import Database, Row, Transaction
from plserve.store.names import check_name
from plserve_models.errors import UnusableInput, listed, quoted

_ROLES = get_args(Role)


@dataclass(frozen=True)
class Key:
    """An API key, which gives a caller a name and a role."""

    name: str
    role: Role
    created_at: str | None = None
    revoked_at: str | None = None

    def allows(self, role: Role) -> bool:
        """Whether the key has this role. Each role includes those before it."""
        return _ROLES.index(self.role) >= _ROLES.index(role)


ENVIRONMENT_KEY = Key("environment", "admin")
"""Whoever presents PLSERVE_API_KEY. No stored key can take this name."""
LOCAL_KEY = Key("local", "admin")
"""The command line, or a local caller while no key is needed. This name is reserved too."""
LOCAL_ACTOR = Actor(LOCAL_KEY.name)


def same_secret(presented: str, expected: str) -> bool:
    """Compare in constant time, whatever characters the two hold."""
    return hmac.compare_digest(_digest(presented), _digest(expected))


@dataclass(frozen=True)
class _Keyring:
    """All keys by the hash of their secret, as of one value of the head counter."""

    version: int
    by_digest: dict[str, Key]

    def owner(self, secret: str) -> Key:
        key = self.by_digest.get(_digest(secret))
        if key is None or key.revoked_at:
            raise Unauthorized("The key is unknown or revoked. Ask an administrator for a new one.")
        return key


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._keyring = _Keyring(-1, {})

    def create(self, name: str, role: Role, actor: Actor) -> str:
        """Make a key and return its secret, which cannot be shown again."""
        with self._database.write() as transaction:
            return _insert(transaction, name, role, actor)

    def create_first(self) -> str | None:
        """Make the key `admin` unless any key was ever made. Of racing replicas, one succeeds."""
        with self._database.write() as transaction:
            if transaction.rows(sa.select(keys.c.name).limit(1)):
                return None
            return _insert(transaction, "admin", "admin", LOCAL_ACTOR)

    def revoke(self, name: str, actor: Actor) -> None:
        """Refuse the key from the next request on. Revoking it again changes nothing."""

        def change(transaction: Transaction) -> None:
            rows = transaction.rows(sa.select(keys).where(keys.c.name == name))
            if not rows:
                raise NotFound(f"No key is named {quoted(name)}. `plserve keys list` shows them.")
            if not rows[0].revoked_at:
                transaction.update(keys, keys.c.name == name, revoked_at=transaction.timestamp)
                append(transaction, actor, "key.revoke", name, old={"role": rows[0].role})
                transaction.invalidate_caches()

        self._database.write_urgently(change)

    def all(self) -> list[Key]:
        """Every key by name, revoked ones included."""
        return sorted(self._current().by_digest.values(), key=lambda key: key.name)

    def authenticate(self, secret: str, despite_outage: bool = False) -> Key:
        """The key that has this secret. Raises `Unauthorized`."""
        return self._current(despite_outage).owner(secret)

    def cached_authenticate(self, secret: str) -> Key | None:
        """As `authenticate` without blocking, or None if that must be called in a thread."""
        keyring = self._keyring
        return keyring.owner(secret) if keyring.version == self._database.peek_version() else None

    def knows(self, secret: str) -> bool:
        """Whether a stored key has this secret, even a revoked one."""
        return _digest(secret) in self._current().by_digest

    def ever_made(self, despite_outage: bool = False) -> bool:
        """Whether any key was ever made, even if all are now revoked."""
        return bool(self._keyring.by_digest or self._current(despite_outage).by_digest)

    def cached_ever_made(self) -> bool | None:
        """As `ever_made` without blocking, or None if that must be called in a thread."""
        keyring = self._keyring
        if keyring.by_digest:
            return True
        return False if keyring.version == self._database.peek_version() else None

    def _current(self, despite_outage: bool = False) -> _Keyring:
        version, keyring = self._database.version(despite_outage=despite_outage), self._keyring
        if keyring.version != version:
            rows = self._database.rows(sa.select(keys))
            keyring = self._keyring = _Keyring(version, {row.sha256: _key(row) for row in rows})
        return keyring


def _insert(transaction: Transaction, name: str, role: Role, actor: Actor) -> str:
    check_name(name, "name", reserved=(ENVIRONMENT_KEY.name, LOCAL_KEY.name))
    if role not in _ROLES:
        raise UnusableInput(f"`role` must be one of {listed(_ROLES)}.", field="role")
    if transaction.rows(sa.select(keys.c.name).where(keys.c.name == name)):
        raise Conflict(
            f"A key named {quoted(name)} exists or existed. Choose another name, "
            "so that the audit trail can tell the two apart.",
            field="name",
        )
    secret = f"pls_{secrets.token_hex(24)}"
    transaction.insert(
        keys, name=name, role=role, sha256=_digest(secret), created_at=transaction.timestamp
    )
    append(transaction, actor, "key.create", name, new={"role": role})
    transaction.invalidate_caches()
    return secret


def _key(row: Row) -> Key:
    return Key(row.name, row.role, row.created_at, row.revoked_at)


def _digest(secret: str) -> str:
    """A secret's hash. It has 192 random bits, so a slow password hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()
