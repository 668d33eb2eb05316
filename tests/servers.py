"""A real server in its own process, on loopback and a free port."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil

SERVE = [sys.executable, "-m", "plserve", "serve"]


def wait_for(condition, seconds=60):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true in {seconds} s")
        time.sleep(0.02)
    return result


class Server:
    """`with Server(folder, workers=2) as server:` takes any setting as a keyword.

    `server.url` is its address and `server.http` an httpx client on it. After `stop` or `kill`,
    `start` brings it back on the same data and port.
    """

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = {"data_dir": folder / "data", "port": 0} | settings
        self.data_dir = self.settings["data_dir"]
        self.log_path = folder / "server.log"
        self.process = self.url = self.http = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PLSERVE_")}
        own = {f"PLSERVE_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(SERVE, env=inherited | own, stdout=log, stderr=log)
        try:
            self._connect()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        status = self.process.wait(60)
        self.http.close()
        return status

    def kill(self):
        """kill -9 the server and its workers."""
        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.wait()
        if self.http:
            self.http.close()

    def wait_until_idle(self):
        """Let the warm-up, which on a new installation outlasts the start, come to its end."""
        process = psutil.Process(self.process.pid)
        wait_for(lambda: process.cpu_percent(0.3) < 10)

    def log(self):
        return self.log_path.read_text()

    def events(self, name):
        """The structured log lines of one kind."""
        lines = (line for line in self.log().split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in map(json.loads, lines) if entry["event"] == name]

    def _connect(self):
        self.url = wait_for(self._address)
        self.settings["port"] = httpx.URL(self.url).port
        key = self.settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        wait_for(self._answers)

    def _address(self):
        assert self.process.poll() is None, f"The server ended:\n{self.log()}"
        lines = (line for line in self.log().split("\n")[:-1] if "is listening on" in line)
        return next((line.split()[-1] for line in lines), None)

    def _answers(self):
        assert self.process.poll() is None, f"The server ended:\n{self.log()}"
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success
        return False
