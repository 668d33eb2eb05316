"""Start the service: prepare the store once, open the port, and run one worker or several."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from plserve.errors import Conflict
from plserve.runtime import logs, tuning
from plserve.runtime.meters import FOLDER_VARIABLE
from plserve.server.connection import ServerConnection
from plserve.settings import Settings

if TYPE_CHECKING:
    from plserve.store import Store

_MEMORY_FOLDER = "/dev/shm"
# Enough to load the compiled loops. A new installation compiles them behind its first requests.
_WARM_UP_SECONDS = 1.0


def serve(settings: Settings) -> None:
    """Run until SIGTERM or Ctrl-C."""
    logs.configure(settings.log_level)
    # uvicorn raises the signal again once it has stopped cleanly, which is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listen(settings) as listener:
        port = listener.getsockname()[1]
        with tuning.loading():
            from plserve.server.preparing import prepare_store
        for line in prepare_store(settings):
            logs.tell(line)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        logs.tell(f"plserve is listening on http://{host}:{port}")
        config = _config(settings)
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            with _shared_metrics():
                Multiprocess(config, [listener]).run()


def _listen(settings: Settings) -> socket.socket:
    """Open the port before the workers start, so that early callers wait and are not refused."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise Conflict(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another --host or --port.",
            code="cannot_listen",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _config(settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_worker_app, settings),
        factory=True,
        workers=settings.workers,
        lifespan="on",
        http=ServerConnection,
        # Windows' default loop closes the port when a client resets early (CPython issue 93821).
        loop="asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than proxies and clients keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=60,
    )


@contextmanager
def _shared_metrics() -> Iterator[None]:
    """Give the workers a folder for their counts: in memory, which no full disk can fail."""
    in_memory = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
    with TemporaryDirectory(prefix="plserve-metrics-", dir=in_memory) as folder:
        os.environ[FOLDER_VARIABLE] = folder
        yield


def _worker_app(settings: Settings) -> ASGIApp:
    """Tune this process for serving, and make its app. A parent of workers loads none of this."""
    logs.configure(settings.log_level)
    if parent := multiprocessing.parent_process():
        Thread(target=_stop_with, args=[parent], daemon=True).start()
    with tuning.loading():
        from plserve.api import create_app
        from plserve_models.numerics.threads import share_among

        share_among(settings.workers)
        app = create_app(settings)
        store = app.state.service.store
        loading = Thread(target=_warm_up, args=[store], name="warm-up", daemon=True)
        loading.start()
        loading.join(_WARM_UP_SECONDS)
    tuning.switch_threads_often()
    return app


def _warm_up(store: "Store") -> None:
    """Load what the first requests would otherwise wait for."""
    from plserve_models.training import warming

    warming.warm_up()
    store.models.preload()
    gc.freeze()  # for a compilation that outlasts `tuning.loading`


def _stop_with(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose parent was killed would hold the port against a restart."""
    parent.join()
    signal.raise_signal(signal.SIGTERM)
