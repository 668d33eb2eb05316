"""Requests whose bodies are encoded beforehand, and two ways to send them at little cost."""

import io
import re
import subprocess
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import orjson

from benchmarks.race import Timed
from plserve_models.numerics.arrays import Floats

CONNECTIONS = 8

_WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
function done(run)
    local e = run.errors
    local errors = e.connect + e.read + e.write + e.status + e.timeout
    print(string.format("replies %d microseconds %d errors %d", run.requests, run.duration, errors))
end
"""


@dataclass(frozen=True)
class Request:
    url: str
    body: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def send(self) -> bytes:
        """The reply's body. httpx would add time of its own to a large request."""
        url = urlsplit(self.url)
        path = self.url.removeprefix(f"http://{url.netloc}")
        with closing(HTTPConnection(url.netloc, timeout=600)) as connection:
            connection.request("POST" if self.body else "GET", path, self.body, self._headers())
            reply = connection.getresponse()
            content = reply.read()
        if reply.status >= 300:
            raise ConnectionError(f"{url.path} gave {reply.status}: {content[:500]!r}")
        return content

    def under_load(self, folder: Path, seconds: int) -> Timed:
        """One reply, and the seconds between replies while wrk keeps the server busy."""
        (folder / "body").write_bytes(self.body or b"")
        (folder / "script.lua").write_text(_WRK_SCRIPT)
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"]
        command += [f"-H{name}: {value}" for name, value in self._headers().items()]
        reply = self.send()
        report = subprocess.check_output(
            [*command, "-sscript.lua", self.url], cwd=folder, text=True
        )
        replies, microseconds, errors = map(int, re.findall(r"\d+", report.splitlines()[-1]))
        if errors or not replies:
            raise ConnectionError(f"Requests failed under load:\n{report}")
        return Timed(reply, microseconds / 1e6 / replies)

    def _headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", **self.headers}


def as_json(**fields: Any) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def as_tensor(X: Floats) -> bytes:
    """An Open Inference Protocol request."""
    return as_json(inputs=[{"name": "X", "shape": X.shape, "datatype": "FP64", "data": X.ravel()}])


def as_npy(X: Floats) -> bytes:
    np.save(file := io.BytesIO(), X)
    return file.getvalue()


def as_npz(**arrays: Any) -> bytes:
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
