"""Databases for tests. Import the fixtures that you need into a conftest.py or a test module.

PostgreSQL tests run when PLSERVE_TEST_DATABASE_URL names a database in which they may make schemas.
"""

import os
import secrets
import socket
import threading
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from plserve.store.database.dialects import postgresql_engine


@contextmanager
def fresh_postgresql():
    """The URL of an empty schema, which is dropped afterwards."""
    base = os.environ.get("PLSERVE_TEST_DATABASE_URL")
    if not base:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL is needed: set PLSERVE_TEST_DATABASE_URL")
    schema = f"test_{secrets.token_hex(8)}"
    engine = postgresql_engine(base)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    try:
        url = sa.make_url(base).update_query_dict({"options": f"-csearch_path={schema}"})
        yield url.render_as_string(hide_password=False)
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
        engine.dispose()


@pytest.fixture
def postgresql_url():
    with fresh_postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs a test twice: with None, which means SQLite, and with a PostgreSQL URL."""
    if request.param == "sqlite":
        yield None
    else:
        with fresh_postgresql() as url:
            yield url


class Relay:
    """`with Relay(url) as relay:` reaches PostgreSQL through `relay.url`, and can cut the line."""

    def __init__(self, database_url):
        url = sa.make_url(database_url)
        self._server = (url.host, url.port or 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lines = []
        self._connected = True
        self._flowing = threading.Event()
        self._flowing.set()
        relayed = url.set(host="127.0.0.1", port=self._listener.getsockname()[1])
        self.url = relayed.render_as_string(hide_password=False)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._cut()
        _hang_up(self._listener)

    @contextmanager
    def outage(self):
        self._cut()
        try:
            yield
        finally:
            self._connected = True

    @contextmanager
    def stall(self):
        """Keep the line open and pass nothing on, as a paused server would."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def _cut(self):
        self._connected = False
        while self._lines:
            _hang_up(self._lines.pop())

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if not self._connected:
                    client.close()
                    continue
                ends = [client, socket.create_connection(self._server)]
                self._lines += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._flowing.wait()
                target.sendall(data)
        _hang_up(target)


def _hang_up(line):
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
    line.close()
