import json
from types import SimpleNamespace

import pytest

from plserve.cli import main


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command in `tmp_path`, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert status == code, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture
def plserve(command, server, monkeypatch):
    """The command, with a service to call."""
    monkeypatch.setenv("PLSERVE_URL", server.url)
    return command
