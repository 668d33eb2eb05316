"""A stock tritonclient, at its defaults."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from tests.service.api.helpers import classes, predict, train


def test_tritonclient_reads_metadata_and_predicts(server):
    model_id, X = train(server.http)["model_id"], np.array(classes(4, seed=3)["X"])
    plain = predict(server.http, model_id, X.tolist())
    X[3] = np.nan

    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready(model_id) and not client.is_model_ready("absent")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        [wanted] = client.get_model_metadata(model_id)["inputs"]
        assert wanted["shape"] == [-1, 4]

        tensor = triton.InferInput(wanted["name"], X.shape, wanted["datatype"])
        result = client.infer(model_id, [tensor.set_data_from_numpy(X)])
        with pytest.raises(InferenceServerException, match="No model has"):
            client.infer("absent", [tensor])

    assert [label.decode() for label in result.as_numpy("labels")[:3]] == plain["labels"][:3]
    assert result.as_numpy("status").ravel()[3] == b"rejected"
    np.testing.assert_allclose(result.as_numpy("probabilities")[:3], plain["probabilities"][:3])
