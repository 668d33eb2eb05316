from contextlib import ExitStack

import pytest

from plserve.store import Store
from plserve.store.database.dialects import postgresql_engine, sqlite_engine
from plserve_models.options import train_options
from plserve_models.training import train
from tests import datasets
from tests.databases import database_url, postgresql_url  # noqa: F401
from tests.service.store.helpers import ANA


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def open_store(data_dir, database_url):  # noqa: F811
    """Each call opens the same store again, as another worker or a restart would."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Store.open(data_dir, database_url, **options))


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def sql(data_dir, database_url):  # noqa: F811
    """Runs a statement behind the store's back."""
    engine = (
        postgresql_engine(database_url) if database_url else sqlite_engine(data_dir / "plserve.db")
    )

    def run(statement):
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    run.engine = engine
    yield run
    engine.dispose()


@pytest.fixture(scope="session")
def model():
    return train(datasets.load("oliveoil"), train_options({"n_components": 2}))


@pytest.fixture
def save(store, model):
    """Stores the model once more, and returns its new ID."""
    return lambda **details: store.models.save(model, ANA, data_sha256="d", **details)["model_id"]
