"""Everything that outlives a request: models, aliases, keys, the audit trail, jobs and predictions.

The store is synchronous and thread-safe. Any call may raise `StoreUnavailable`, and any write
`DiskFull`. Only the methods whose names start with `cached`, and `recorder.submit`, may
run on an event loop.
"""

from plserve.store.audit import Actor
from plserve.store.database.opening import new_store_notice
from plserve.store.database.paging import Page
from plserve.store.files.loader import Loaded
from plserve.store.idempotency import Claim, Replay
from plserve.store.jobs import Lease
from plserve.store.keys import ENVIRONMENT_KEY, LOCAL_ACTOR, LOCAL_KEY, Key, same_secret
from plserve.store.model_record import Record
from plserve.store.store import Store
