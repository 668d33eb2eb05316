from threading import Event

import pytest

from plserve_models import training


@pytest.fixture
def service(client):
    return client.app.state.service


class Gate:
    """Holds each training at 40% until opened, so that a test can act in the middle of one."""

    def __init__(self):
        self.opened = Event()
        self.entered = self.left = 0
        self._train = training.train

    def train(self, data, options, work):
        self.entered += 1
        try:
            while not self.opened.wait(0.005):
                work.check(0.4)
        finally:
            self.left += 1
        return self._train(data, options, work)


@pytest.fixture
def gate(monkeypatch, make_client):
    gate = Gate()
    monkeypatch.setattr(training, "train", gate.train)
    yield gate
    gate.opened.set()
