"""The record of predictions with ten million records in it."""

import itertools
import os
import time
from contextlib import ExitStack

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.reliability.crashes import samples
from plserve.store.database.dialects import postgresql_engine, sqlite_engine
from plserve.store.database.schema import predictions
from tests.databases import fresh_postgresql
from tests.servers import Server
from tests.service.api.helpers import ok, quantities, train

RECORDS = 10_000_000
INSTRUMENTS = 3
_PLATE = 96
# A record every 10 s. One in ten is a well, whose ID recurs, and one in fifty has a reference.
_FILL = """
WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < :count)
INSERT INTO predictions (at, sample_id, model_id, alias, instrument, caller, request_id,
                         input_sha256, status, result, reference)
SELECT :now - 10000 * (:count - i),
       CASE WHEN i % 10 = 0 THEN 'well-' || (i / 10 % 96) ELSE 'S-' || (i * 7919 % :count) END,
       model_id, alias, 'NIR-' || (i % :instruments), caller, request_id, input_sha256, status,
       result, CASE WHEN i % 50 = 1 THEN reference END
FROM (SELECT * FROM predictions ORDER BY seq LIMIT 1) AS example CROSS JOIN n
"""


def large(folder):
    """On PostgreSQL if PLSERVE_TEST_DATABASE_URL is set. It needs about 9 GB of disk."""
    with ExitStack() as stack:
        _, full = servers = [_with_one_record(stack, folder / name) for name in "ab"]
        full.stop()
        _fill(full)
        full.start().wait_until_idle()
        yield "Call", "One record", "Of it, CPU", f"{RECORDS:,} records", "Of it, CPU"
        for name, call in _calls().items():
            # In turns, so that the two see the same load on the machine.
            repeats = 200 if "/predict," in name else 10
            times = np.array([[_seconds(call, each) for each in servers] for _ in range(repeats)])
            typical = np.column_stack([np.median(times[..., 0], 0), times[..., 1].mean(0)])
            yield name, *(f"{1000 * seconds:.1f} ms" for seconds in typical.flat)
        if path := next(full.data_dir.glob("plserve.db"), None):
            yield "The database", "", "", f"{path.stat().st_size / 1e6:,.0f} MB", ""


def _with_one_record(stack, folder):
    settings = {}
    if os.environ.get("PLSERVE_TEST_DATABASE_URL"):
        settings["database_url"] = stack.enter_context(fresh_postgresql())
    server = stack.enter_context(Server(folder, **settings))
    train(server.http, quantities(n=60, p=100), alias="m")
    answer = ok(server.http.post("/predict?model_id=m", json=samples("first", 1)))
    reference = {"sample_ids": answer["sample_ids"], "y": answer["values"]}
    ok(server.http.post("/references?model_id=m", json=reference))
    return server


def _fill(server):
    if url := server.settings.get("database_url"):
        # The store's own connections would give up after some seconds.
        engine = sa.create_engine(postgresql_engine(url).url)
    else:
        engine = sqlite_engine(server.data_dir / "plserve.db")
    values = {"count": RECORDS, "instruments": INSTRUMENTS, "now": int(1000 * time.time())}
    with engine.begin() as connection:
        for index in predictions.indexes:
            index.drop(connection)
        connection.execute(sa.text(_FILL), values)
        for index in predictions.indexes:
            index.create(connection)
        if url:
            connection.exec_driver_sql("ANALYZE predictions")
    engine.dispose()


def _calls():
    numbers = itertools.count()

    def get(path):
        return lambda http: http.get(path)

    def predict(plate, **fields):
        body = samples("new", 0 if plate else 1)

        def call(http):
            names = [f"S-{next(numbers) * 104_729 % RECORDS}b" for _ in body["X"]]
            return http.post("/predict?model_id=m", json=body | {"sample_ids": names} | fields)

        return call

    wells = {"sample_ids": [f"well-{well}" for well in range(_PLATE)], "y": [0.0] * _PLATE}
    long_ago = f"{time.gmtime().tm_year - 2}-01-01"
    return {
        "Look up a sample": get("/predictions?sample_id=S-7919"),
        "Look up an ID that recurs, for one model": get("/predictions?sample_id=well-7&model_id=m"),
        "List a model's records of two years ago": get(f"/predictions?model_id=m&until={long_ago}"),
        "List a `status` that no record has": get("/predictions?status=rejected"),
        "List an `alias` that no record has": get("/predictions?alias=rare"),
        "List an `instrument` that no record has": get("/predictions?instrument=rare"),
        "The monitor, one instrument": get("/models/m/monitor?instrument=NIR-1"),
        "The monitor, all instruments": get("/models/m/monitor"),
        f"{_PLATE} references": lambda http: http.post("/references?model_id=m", json=wells),
        "/ready": get("/ready"),
        "/predict, one sample, `record: false`": predict(plate=False, record=False),
        "/predict, one sample, recorded": predict(plate=False),
        f"/predict, {_PLATE} samples, recorded": predict(plate=True),
    }


def _seconds(call, server):
    """The wait for the reply, and the server's CPU time."""
    process = psutil.Process(server.process.pid)
    used, started = sum(process.cpu_times()[:2]), time.perf_counter()
    ok(call(server.http))
    return time.perf_counter() - started, sum(process.cpu_times()[:2]) - used
