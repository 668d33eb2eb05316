"""What is done to the store once at each start, before any worker opens it."""

from collections.abc import Iterator

from plserve.settings import Settings
from plserve.store import Store, new_store_notice


def prepare_store(settings: Settings) -> Iterator[str]:
    """Create or migrate the store, and yield what whoever starts the service must be told.

    If others can reach the service and nobody has a key, make one.
    """
    with Store.open(settings.data_dir, settings.database_url) as store:
        if store.is_new:
            yield new_store_notice(settings.data_dir)
        needs_key = not (settings.local_only or settings.api_key)
        if needs_key and (key := store.keys.create_first()):
            yield f"Made an admin key, which will not be shown again: {key}"
