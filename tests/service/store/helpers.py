"""What the store's tests share beside fixtures."""

import threading
from concurrent.futures import ThreadPoolExecutor

from plserve.store import Actor
from plserve_models.errors import PlserveError

ANA = Actor("ana")


def together(*calls):
    """Start the calls at one moment, and return each one's result or service error."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except PlserveError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def files_in(data_dir):
    """Every model file, job input and draft."""
    return sorted(str(path.relative_to(data_dir)) for path in data_dir.glob("*/*"))


def all_pages(read, **filters):
    items, cursor = [], None
    while True:
        page = read(cursor=cursor, **filters)
        items += page.items
        if (cursor := page.next) is None:
            return items
