"""The client against a server that refuses, or goes away."""

import numpy as np
import pytest

from plserve import Client, ServiceError

pytestmark = pytest.mark.slow


def test_a_refusal_in_mid_upload_arrives_as_the_services_message(make_server):
    server = make_server(api_key="secret", max_body_mb=1)
    X = np.ones((4000, 2000))
    for key, status in [("secret", 413), ("wrong", 401)]:
        with Client(server.url, key) as client, pytest.raises(ServiceError) as refusal:
            client.train(X, np.arange(4000.0))
        assert refusal.value.status == status


def test_training_outlives_a_crash_and_makes_one_model(make_server):
    server, crashed = make_server(), []
    random = np.random.default_rng(0)

    def crash_once(fraction):
        if not crashed:
            crashed.append(fraction)
            server.kill()
            server.start()

    with Client(server.url) as client:
        X, y = random.normal(size=(60, 500)), random.normal(size=60)
        model = client.train(X, y, permutations=2000, progress=crash_once)
        assert crashed[0] < 1
        assert [found.model_id for found in client.models()] == [model.model_id]
