"""A real server through kills, a full disk, a database outage and a mixed load."""

import errno
import shutil
import signal
import subprocess

import pytest

from benchmarks.reliability import crashes, load
from tests.databases import Relay, database_url, postgresql_url  # noqa: F401
from tests.e2e.test_lifecycle import ENDLESS, LONG
from tests.servers import wait_for
from tests.service.api.helpers import (
    ASYNC,
    classes,
    job_in,
    model_ids,
    ok,
    predict,
    refused,
    train,
)

pytestmark = pytest.mark.slow


def test_repeated_kills_lose_and_double_nothing(tmp_path, database_url):  # noqa: F811
    settings = {"database_url": database_url} if database_url else {}
    counts = crashes.kill_repeatedly(tmp_path, 4, **settings)
    assert counts["Jobs acknowledged"] and counts["Alias moves acknowledged"]
    assert counts["Samples answered"] > counts["Predictions cut off and sent again"] > 0


def test_a_mixed_load_gets_the_expected_replies(tmp_path):
    statuses, _ = load.mix(tmp_path, 20)
    assert set(statuses) == {200, 201, 202, 204, 400, 404, 422}


def test_a_replica_finishes_the_job_of_one_that_was_killed(make_server, postgresql_url):  # noqa: F811
    doomed = make_server(database_url=postgresql_url)
    other = make_server(database_url=postgresql_url, data_dir=doomed.data_dir)
    expected = train(other.http, LONG)
    other.stop()  # so that it is known who takes the job

    job = ok(doomed.http.post("/train", json=LONG, headers=ASYNC), 202)
    job_in(doomed.http, job, "running")
    doomed.process.send_signal(signal.SIGSTOP)  # or it might finish while the other starts
    http = other.start().http
    doomed.kill()

    job = job_in(http, job, "succeeded")
    made = job["result"]["model_id"]
    assert job["attempt"] == 2
    assert model_ids(http) == [made, expected["model_id"]]
    assert job["result"]["permutation"] == expected["permutation"]
    assert predict(http, made)["values"] == predict(http, expected["model_id"])["values"]
    assert ok(http.get("/audit/verify"))["ok"]


def test_a_database_outage_is_503_and_passes(make_server, postgresql_url):  # noqa: F811
    with Relay(postgresql_url) as relay:
        http = make_server(database_url=relay.url, outage_seconds=0).http
        model_id = train(http, alias="live")["model_id"]
        expected = predict(http, "live")
        with relay.outage():
            for reply in [
                http.post("/train", json=classes()),
                http.post("/train", json=classes(), headers=ASYNC),
                http.post("/predict", json={"model_id": "live", "X": classes()["X"]}),
                http.delete("/aliases/live"),
                http.get("/ready"),
            ]:
                refused(reply, 503, "store_unavailable")
                assert reply.headers["Retry-After"]
            ok(http.get("/health"))
        assert model_ids(http) == [model_id]
        assert predict(http, "live") == expected
        job_in(http, ok(http.post("/train", json=classes(), headers=ASYNC), 202), "succeeded")
        assert ok(http.get("/audit/verify"))["ok"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a full disk needs a tmpfs, which this user may not mount")
    yield disk
    subprocess.run(["umount", disk], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, pytest.raises(OSError) as full:
        while True:
            file.write(bytes(2**16))
    assert full.value.errno == errno.ENOSPC


def test_a_full_disk_is_507_and_passes(small_disk, make_server):
    server = make_server(data_dir=small_disk / "data")
    http = server.http
    first, second = train(http, alias="live")["model_id"], train(http)["model_id"]
    expected = predict(http, "live")
    fill(small_disk)

    refused(http.post("/train", json=classes()), 507, "disk_full")
    refused(http.post("/train", json=classes(), headers=ASYNC), 507, "disk_full")
    assert predict(http, "live") == expected
    unrecorded = predict(http, "live", sample_ids=list("abcdefghijklmnop"))
    assert (unrecorded["labels"], unrecorded["recorded"]) == (expected["labels"], False)
    assert "disk is full" in unrecorded["warnings"][-1]["message"]
    ok(http.put("/aliases/live", json={"model_id": second, "reason": "r"}))
    assert predict(http, "live")["model_id"] == second

    (small_disk / "filler").unlink()
    assert model_ids(http) == [second, first]
    assert predict(http, "live", sample_ids=list("abcdefghijklmnop"))["recorded"]
    assert len(list(server.data_dir.glob("*/*"))) == 2
    job_in(http, ok(http.post("/train", json=classes(), headers=ASYNC), 202), "succeeded")
    assert ok(http.get("/audit/verify"))["ok"]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_an_admin_gets_out_of_a_full_disk(small_disk, make_server, restart):
    server = make_server(data_dir=small_disk / "data")
    large = train(server.http, classes(p=100_000), alias="old", cv=None)["model_id"]
    job = ok(server.http.post("/train", json=ENDLESS, headers=ASYNC), 202)
    wait_for(lambda: job_in(server.http, job, "running")["progress"])
    if restart:
        server.stop()
    fill(small_disk)
    http = (server.start() if restart else server).http

    refused(http.post("/train", json=classes()), 507, "disk_full")
    assert ok(http.delete(f"/jobs/{job['job_id']}"))["state"] == "cancelled"
    ok(http.delete("/aliases/old"), 204)
    # New models do not get the room that the way out needs.
    refused(http.post("/train", json=classes()), 507, "disk_full")
    ok(http.delete(f"/models/{large}"), 204)
    ok(http.delete(f"/models/{large}?purge=true"), 204)

    assert model_ids(http) == [] and predict(http, train(http)["model_id"])["labels"]
    assert (server.data_dir / "reserve").exists()
    assert ok(http.get("/audit/verify"))["ok"]
