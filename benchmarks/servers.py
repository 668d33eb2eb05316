"""Start plserve and its peers on loopback, and stop them again."""

import json
import secrets
import socket
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.calls import Request, as_npz
from benchmarks.machine import Call, resident_memory, wait_until_idle
from plserve_models.numerics.arrays import Floats
from tests.servers import Server, wait_for

# MLServer does not ask for httptools, but is quicker with it.
_MLSERVER_PACKAGES = ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "httptools"]
_MLSERVER_AT_ITS_FASTEST = {
    "parallel_workers": 0,
    "debug": False,
    "gzip_enabled": False,
    "metrics_endpoint": None,
}
# Fitted in MLServer's environment, whose scikit-learn may not read a pickle of ours.
_FIT = """
import sys, joblib, numpy
from sklearn.cross_decomposition import PLSRegression
model = PLSRegression(int(sys.argv[1])).fit(numpy.load("X.npy"), numpy.load("Y.npy"))
joblib.dump(model, "model.joblib")
"""


class Plserve(Server):
    """One worker at its defaults, which include metrics and the request log, with a key."""

    def __init__(self, folder: Path) -> None:
        self.key = secrets.token_hex(16)
        super().__init__(folder, api_key=self.key)

    def wait_until_warm(self) -> None:
        """The server loads and compiles in the background, and is idle once that has ended."""
        wait_until_idle(0.5)

    def request(self, path: str, body: bytes | None = None, **headers: str) -> Request:
        return Request(self.url + path, body, {"Authorization": f"Bearer {self.key}", **headers})

    def upload(self, path: str, file: bytes, accept: str = "*/*", **fields: Any) -> Request:
        """A form with a file, encoded once."""
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        encoded = self.http.build_request("POST", path, data=form, files={"file": file})
        headers = {"Content-Type": encoded.headers["Content-Type"], "Accept": accept}
        return self.request(path, encoded.read(), **headers)

    def train(self, X: Floats, Y: Floats, components: int) -> str:
        """Store a validated model, and give its ID."""
        reply = self.upload("/train", as_npz(X=X, y=Y), n_components=components).send()
        return json.loads(reply)["model_id"]

    def memory(self, call: Call) -> int:
        return resident_memory(self.process.pid, call)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@contextmanager
def running(command: list[Any], folder: Path, health_url: str) -> Iterator[None]:
    """Run a peer's server in `folder`. The block starts when `health_url` answers."""
    log_path = folder / "peer.log"

    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended:\n{log_path.read_text()}")
        with suppress(OSError):
            Request(health_url).send()
            return True
        return False

    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for(answers, seconds=120)
            yield
        finally:
            process.kill()


@contextmanager
def running_mlserver(
    environment: Path, folder: Path, X: Floats, Y: Floats, components: int
) -> Iterator[str]:
    """Serve scikit-learn's PLS of X and Y, and give the URL that predicts."""
    programs = installed(environment, _MLSERVER_PACKAGES, "bin/mlserver")
    np.save(folder / "X.npy", X)
    np.save(folder / "Y.npy", Y)
    subprocess.run([programs / "python", "-c", _FIT, str(components)], cwd=folder, check=True)
    http_port, grpc_port = free_ports(2)
    address = {"host": "127.0.0.1", "http_port": http_port, "grpc_port": grpc_port}
    model = {"name": "pls", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "settings.json").write_text(json.dumps(_MLSERVER_AT_ITS_FASTEST | address))
    (folder / "model-settings.json").write_text(json.dumps(model))
    url = f"http://127.0.0.1:{http_port}/v2/models/pls"
    with running([programs / "mlserver", "start", "."], folder, f"{url}/ready"):
        yield f"{url}/infer"


def installed(environment: Path, packages: list[str], sign: str) -> Path:
    """The programs of a peer's own environment, made unless it holds a path like `sign`."""
    programs = environment.resolve() / "bin"
    if not any(environment.glob(sign)):
        print(f"Installing {packages[0]} in {environment}", file=sys.stderr)
        venv.create(environment, with_pip=True, symlinks=True)
        # The pip that comes with Python 3.11 cannot resolve MLServer's requirements.
        subprocess.run([programs / "pip", "install", "--quiet", "uv"], check=True)
        install = [programs / "uv", "pip", "install", "--quiet", "--python", programs / "python"]
        subprocess.run([*install, *packages], check=True)
    return programs


def mlserver_version(environment: Path | None) -> str | None:
    """Of the MLServer in that environment, or else of the one that would be installed there."""
    if environment is None:
        return None
    folders = list(map(str, environment.glob("lib/*/site-packages")))
    found = (package.version for package in distributions(name="mlserver", path=folders))
    return f"MLServer {next(found, _MLSERVER_PACKAGES[0].partition('==')[2])}"
