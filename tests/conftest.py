"""Fixtures for the service: in this process (`client`) or in its own (`server`)."""

import os
from contextlib import ExitStack

import pytest

from tests.servers import Server


@pytest.fixture(scope="session", autouse=True)
def _ignore_own_settings():
    """A developer's PLSERVE_DATA_DIR or PLSERVE_DATABASE_URL must not reach the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("PLSERVE_") and not name.startswith("PLSERVE_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture
def make_client(tmp_path):
    """`make_client(**settings)` gives a TestClient. Clients of one test share the data folder."""
    from fastapi.testclient import TestClient

    from plserve.api import create_app
    from plserve.settings import Settings

    with ExitStack() as stack:

        def make(**settings):
            app = create_app(Settings(**{"data_dir": tmp_path / "data"} | settings))
            return stack.enter_context(TestClient(app, base_url="http://127.0.0.1:8000"))

        yield make


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture
def make_server(tmp_path):
    """`make_server(**settings)` gives a running `Server` with its own data folder."""
    with ExitStack() as stack:
        servers = []

        def make(**settings):
            servers.append(Server(tmp_path / f"server{len(servers)}", **settings))
            return stack.enter_context(servers[-1])

        yield make


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One open server for all tests, since a start takes seconds. Make no keys on it."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
