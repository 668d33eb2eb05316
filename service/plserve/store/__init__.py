"""Everything that outlives a request: models, aliases, keys, the audit trail and jobs.

The store is synchronous and thread-safe. Any call may raise `StoreUnavailable`, and any write
`DiskFull`. Only the methods whose names start with `cached` may run on an event loop.
"""

from plserve.store.aliases import Alias
from plserve.store.audit import Actor, AuditEntry, Verification
from plserve.store.backup import Backup
from plserve.store.idempotency import Claim, Replay
from plserve.store.jobs import Job, JobState, Lease
from plserve.store.keys import ENVIRONMENT_KEY, LOCAL_KEY, Key, Role, same_secret
from plserve.store.loader import Loaded
from plserve.store.paging import MAX_PAGE_SIZE, PAGE_SIZE, Page
from plserve.store.records import Record
from plserve.store.store import Store

__all__ = [
    "ENVIRONMENT_KEY",
    "LOCAL_KEY",
    "MAX_PAGE_SIZE",
    "PAGE_SIZE",
    "Actor",
    "Alias",
    "AuditEntry",
    "Backup",
    "Claim",
    "Job",
    "JobState",
    "Key",
    "Lease",
    "Loaded",
    "Page",
    "Record",
    "Replay",
    "Role",
    "Store",
    "Verification",
    "same_secret",
]
