"""Requests past each default limit, sent to a server whose memory is capped. Linux only."""

import gzip
import io
import socket
import time
import zipfile

import numpy as np
import orjson
import psutil

from benchmarks.reliability.latency import npz
from tests.servers import Server
from tests.service.api.helpers import classes, ok, train

HEADROOM = 2**30
"""What the server may map beyond its size when warm."""


def _declared_body(server):
    """Only the headers are sent, so the refusal cannot have waited for the body."""
    with socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=30) as line:
        line.sendall(
            b"POST /train HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
            b"Content-Length: 600000000\r\n\r\n"
        )
        reply = line.makefile("rb").read()
    return orjson.loads(reply.partition(b"\r\n\r\n")[2])


def _npy_header(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def _npz_declaring(shape):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("X.npy", _npy_header(shape))
    return {"file": ("data.npz", file.getvalue())}


def _posts():
    row = b"0," * 9999 + b"0"
    hundred_rows = gzip.compress((row + b"\n") * 100)
    yield "A gzip of 2 GB", "/train", {"files": {"file": ("t.csv.gz", hundred_rows * 1000)}}
    yield "A gzip of 51 million cells", "/train", {"files": {"file": ("t.gz", hundred_rows * 51)}}
    matrix = b'{"X":[[' + b"],[".join([row] * 5100) + b"]]}"
    yield "JSON of 51 million cells", "/train", {"content": matrix}
    yield "An NPZ declaring 10^10 cells", "/train", {"files": _npz_declaring((10**5, 10**5))}
    npy = {"content": _npy_header((10**10, 4)), "headers": {"Content-Type": "application/x-npy"}}
    yield "An NPY declaring 4 x 10^10 cells", "/predict?model_id=live", npy
    yield "100,001 permutations", "/train", {"json": classes() | {"permutations": 100_001}}
    X = np.random.default_rng(0).standard_normal((200_000, 4))
    repeats = {"files": npz(X=X, y=X[:, 0]), "data": {"cv": '{"folds": 5, "repeats": 100}'}}
    yield "100 repeats on 200,000 rows", "/train", repeats


def refusals(folder):
    """For each request, its name, the problem in the reply, and the seconds that it took."""
    with Server(folder, memory_mb=HEADROOM / 2**20) as server:
        train(server.http, alias="live")
        server.wait_until_idle()
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + HEADROOM,) * 2)
        started = time.perf_counter()
        yield "A declared body of 600 MB", _declared_body(server), time.perf_counter() - started
        for name, path, request in _posts():
            started = time.perf_counter()
            problem = server.http.post(path, **request).json()
            yield name, problem, time.perf_counter() - started
        assert len(ok(server.http.get("/models"))["items"]) == 1
        train(server.http)


def limits(folder):
    yield "Request", "Reply", "Seconds"
    for name, problem, seconds in refusals(folder):
        yield name, f"{problem['status']} `{problem['code']}`", f"{seconds:.2f}"
