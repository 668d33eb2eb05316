"""The `plserve` command in a process of its own."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress

import pytest

from tests.datasets import PATHS
from tests.pages import ROOT
from tests.servers import wait_for

pytestmark = pytest.mark.slow
PLSERVE = [sys.executable, "-m", "plserve"]


def check_demo(command, folder, **environment):
    """Run the demo in an empty folder that also takes its temporary files."""
    folder.mkdir()
    printed = subprocess.check_output(
        [*command, "demo"],
        cwd=folder,
        env=os.environ | environment | {"TMPDIR": str(folder)},
        text=True,
    )
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for start in [
        "Data: Alon et al. 1999",
        "3 1.752 0.489",
        "3 13.3% 35.4% 3.9% 96.7%",
        "Training samples (flatters) 100.0%",
        "Test samples 83.9%",
        "Misclassified colon45, colon49, colon51, colon55, colon56",
        "Permutation test p = 0.001",
        "PLS, 3 components 83.9%",
        "SVM, linear 83.9%",
    ]:
        assert any(line.startswith(start) for line in lines), f"No {start!r} in:\n{printed}"
    assert not list(folder.iterdir())


def test_the_demo_ignores_the_users_settings(tmp_path):
    own = {"PLSERVE_DATA_DIR": str(tmp_path / "own"), "PLSERVE_MAX_CELLS": "1"}
    check_demo(PLSERVE, tmp_path / "demo", **own)
    assert not (tmp_path / "own").exists()


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    """The wheel goes into a new environment, which borrows this one's dependencies."""
    python, site = tmp_path / "env" / "bin" / "python", tmp_path / "site"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    # Unlike site-packages, a folder on PYTHONPATH brings no .pth file that leads to the checkout.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    check_demo([python, "-m", "plserve"], tmp_path / "demo", PYTHONPATH=path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_gets_a_bar_and_an_interruption_cleans_up(make_server, tmp_path, stop):
    server = make_server()
    work = ["--target", "tissue", "--engine", "svm", "--permutations", "50000"]
    screen, terminal = pty.openpty()
    (folder := tmp_path / "out").mkdir()
    with subprocess.Popen(
        [*PLSERVE, "train", PATHS["colon"], *work, "--url", server.url, "-o", folder / "m.json"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as training:
        os.close(terminal)
        try:
            wait_for(lambda: b"Training" in os.read(screen, 1 << 16))
            wait_for(lambda: '"route":"/jobs/{id}"' in server.log())
            training.send_signal(stop)
            with suppress(OSError):  # Linux reports the end of a terminal as an error.
                while os.read(screen, 1 << 16):
                    pass
            assert training.wait(60) == 130
        finally:
            training.kill()
            os.close(screen)
    assert [job["state"] for job in server.http.get("/jobs").json()["items"]] == ["cancelled"]
    assert not list(folder.iterdir())
