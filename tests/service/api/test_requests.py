"""Requests as programs write them: loose types, idle options, and labels of mixed kinds."""

import numpy as np
import pytest

from tests.service.api.helpers import classes, ok, predict, quantities, refused, table, train


@pytest.mark.parametrize("pair", [[0, 1], ["a", "b"], [False, True], [0.0, 1.0], [1, 2.5]])
@pytest.mark.parametrize("as_column", [False, True])
def test_labels_keep_their_type(client, pair, as_column):
    model = train(client, y=[[label] if as_column else label for label in pair * 8])
    assert repr(model["classes"]) == repr(pair)
    assert repr(predict(client, model["model_id"], classes()["X"][:2])["labels"]) == repr(pair)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"y": [[1, 2]] * 15 + [[1, True]]}, "row 16, column 2"),
        ({"y": [None] + [[1, "2"]] * 15}, "row 2, column 2"),
        ({"y": ["QC", *range(15)]}, "Row 1 of `y` is text"),
        ({"y": [2**60 + 1, 2**61 + 1] * 8}, "Send labels as text"),
        ({"y": [str(value / 7) for value in range(16)]}, "send them as numbers"),
        ({"cv": [5]}, '{"folds": 5}'),
        ({"preprocess": ["snv"]}, '{"step": "snv"}'),
        ({"n_components": 1.5}, "integer"),
        ({"colour": None}, "colour"),
        ({"engine": "pca", "permutations": 5}, "permutations"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(client, fields, cause):
    assert cause in ok(client.post("/train", json=classes() | fields), 422)["detail"]


@pytest.mark.parametrize(
    ("loose", "exact"),
    [
        (dict.fromkeys(["engine", "preprocess", "scale", "n_components", "seed", "alpha"]), {}),
        ({"n_components": 2.0, "cv": {"folds": 4.0}}, {"n_components": 2, "cv": {"folds": 4}}),
        (
            {"engine": "pca", "task": None, "nested": False, "permutations": 0, "confidence": 0.95},
            {"engine": "pca"},
        ),
    ],
)
def test_nulls_whole_floats_and_idle_options_change_nothing(client, loose, exact):
    assert train(client, **loose)["options"] == train(client, **exact)["options"]


@pytest.mark.parametrize("y", [quantities()["y"], [0, 1] * 8])
def test_an_excluded_label_may_stand_among_numbers(client, y):
    data = {"X": classes()["X"], "y": ["QC", "QC", *y[2:]]}
    expected = train(client, {"X": data["X"][2:], "y": y[2:]})
    form = {"target": "kind", "exclude_labels": '["QC"]'}
    uploaded = ok(client.post("/train", files=table(data), data=form), 201)
    for model in (train(client, data, exclude_labels=["QC"]), uploaded):
        assert model["validation"]["press"] == expected["validation"]["press"]
        assert repr(model["classes"]) == repr(expected["classes"])
        assert model["warnings"] == expected["warnings"]
        samples = ok(client.get(f"/models/{model['model_id']}/samples"))
        assert samples["roles"][1:3] == ["excluded", "fitted"]
        assert samples["observed_labels"] == (data["y"] if model["classes"] else None)
        assert client.get(f"/models/{model['model_id']}/report").is_success
        tested = ok(client.post("/evaluate", json=data | {"model_id": model["model_id"]}))
        assert np.allclose(tested["metrics"]["rmse"], expected["training"]["metrics"]["rmse"])


def test_a_training_set_can_be_predicted_as_it_is(client):
    data = classes() | {"groups": list(range(16)), "sample_weight": [2] * 16}
    model_id = train(client, data)["model_id"]
    assert predict(client, model_id, **data) == predict(client, model_id, data["X"])


def test_a_rejected_row_is_only_invalid(client):
    plate = predict(client, train(client)["model_id"], [[None] * 4, [None, None, None, 1]])
    assert plate["flags"] == [["invalid"]] * 2


def test_a_comparison_takes_pasted_options_and_needs_no_folds_beside_a_test_set(client):
    steps = [{"step": "snv"}]
    candidates = [train(client, nested=True)["options"], {"preprocess": None}]
    body = classes() | {"candidates": candidates, "preprocess": steps, "cv": None}
    results = ok(client.post("/compare", json=body | {"test": classes(seed=1)}))["results"]
    assert [result["options"]["preprocess"] for result in results] == [[], steps]
    assert results[1]["options"]["cv"] is None
    assert refused(client.post("/compare", json=body), 422, "invalid_option")["field"] == "cv"


@pytest.mark.parametrize(("first_id", "codes"), [(15, ["seen_in_training"]), (16, [])])
def test_a_test_set_that_shares_samples_with_training_is_reported(client, first_id, codes):
    data = classes() | {"sample_ids": list(range(16))}
    test = classes(seed=1) | {"sample_ids": list(range(first_id, first_id + 16))}
    for path, body in [
        ("/evaluate", test | {"model_id": train(client, data)["model_id"]}),
        ("/compare", data | {"test": test, "candidates": [{}]}),
    ]:
        assert [notice["code"] for notice in ok(client.post(path, json=body))["warnings"]] == codes


def test_a_candidate_with_a_null_engine_is_pls(client):
    reply = ok(client.post("/compare", json=quantities() | {"candidates": [{"engine": None}]}))
    assert (reply["statistic"], reply["results"][0]["name"]) == ("rmse", "pls")
