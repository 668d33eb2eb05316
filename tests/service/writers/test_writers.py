import csv
import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_array_equal

from plserve import writers
from plserve.readers.bodies.oip import InferRequest
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.model import inspection
from plserve_models.model.prediction import predict
from plserve_models.options import train_options
from plserve_models.training import train

X = np.random.default_rng(0).normal(size=(24, 20))
NEW = Dataset(X=np.vstack([X[0], np.full(20, np.nan), X[1]]), sample_ids=["=1+1", "007", '-a,"b"'])
KINDS = {
    "classes": (np.where(X[:, 0] > 0, "+", "-").tolist(), {"n_components": 2}),
    "codes": (np.where(X[:, 0] > 0, 1, -1).tolist(), {"engine": "perceptron"}),
    "three classes": (list("abc") * 8, {}),
    "value": (X[:, 0] - 9, {}),
    "values": (X[:, :2] - 9, {"n_components": 20}),
    "unvalidated": (X[:, 0] - 9, {"cv": None}),
    "pca": (None, {"engine": "pca"}),
}


@cache
def model(kind):
    y, options = KINDS[kind]
    names = {"value": ["@fat"], "values": ["q", "b"]}.get(kind)
    return train(Dataset(X=X, y=y, target_names=names), train_options(options))


def table(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_json_has_null_for_a_rejected_row_as_a_whole():
    result = predict(model("classes"), NEW)
    reply = json.loads(writers.to_json(result, model_id="m"), parse_constant=pytest.fail)
    assert next(iter(reply.items())) == ("model_id", "m")
    for name in ("labels", "probabilities", "values", "scores", "t2", "q"):
        assert [entry is None for entry in reply[name]] == [False, True, False]
    assert reply["scores"][2] == result.scores[2].tolist()
    parts = writers.to_builtin(inspection.components(model("value"), NEW))
    assert (
        parts["scores"][1] is parts["pca"]["scores"][1] is parts["orthogonal"]["scores"][1] is None
    )


def test_json_takes_any_array_layout():
    arrays = {"a": X.T, "b": X[::2, 1], "c": np.array([np.inf, np.nan]), "d": np.float64(2)}
    assert writers.to_builtin(arrays) == {
        "a": X.T.tolist(),
        "b": X[::2, 1].tolist(),
        "c": [None, None],
        "d": 2,
    }


@pytest.mark.parametrize(
    ("kind", "middle"),
    [
        ("classes", ["label", "probability_+", "probability_-"]),
        ("value", ["'@fat", "'@fat_lower", "'@fat_upper"]),
        ("values", ["q", "q_lower", "q_upper", "b", "b_lower", "b_upper"]),
        ("unvalidated", ["y"]),
        ("pca", ["score_1", "score_2", "score_3"]),
    ],
)
def test_csv_of_predictions(kind, middle):
    result = predict(model(kind), NEW)
    header, first, rejected, last = table(writers.to_csv(result, "m"))
    assert header == [
        "sample_id",
        *middle,
        "t2",
        "q",
        "status",
        "flags",
        "model_id",
        "reasons",
        "recorded",
    ]
    assert (first[0], last[0], float(first[-7])) == ("'=1+1", '\'-a,"b"', result.t2[0])
    flags, (reason,) = ";".join(result.flags[1]), result.reasons[1]
    assert rejected == ["007", *[""] * (len(middle) + 2), "rejected", flags, "m", reason, "false"]


def test_csv_guards_text_and_leaves_numbers():
    def second_cells(result):
        return [row[1] for row in table(writers.to_csv(result, "m"))[1:]]

    result = predict(model("codes"), NEW)
    assert second_cells(replace(result, labels=[-1, None, 1])) == ["-1", "", "1"]
    assert second_cells(replace(result, labels=["-1", "\tx", True])) == ["'-1", "'\tx", "true"]
    result = predict(model("value"), NEW)
    assert float(second_cells(result)[0]) == result.values[0, 0] < 0


@pytest.mark.parametrize("kind", KINDS)
def test_csv_of_components_samples_and_features(kind):
    parts = inspection.components(model(kind))
    samples, features = inspection.samples(model(kind)), inspection.features(model(kind))
    for result, name, values in (
        (parts, "score_1", parts.scores[:, 0]),
        (samples, "t2", samples.t2),
        (features, "missing_fraction", features.missing_fraction),
    ):
        header, *rows = table(writers.to_csv(result, "m"))
        assert len(set(header)) == len(header)
        assert [float(row[header.index(name)]) for row in rows] == values.tolist()


def test_csv_of_records():
    items = [{"n": -1, "why": "=cmd()", "new": {"a": [1]}}, {"n": 2, "why": "a\nb", "new": None}]
    rows = [["n", "why", "new"], ["-1", "'=cmd()", '{"a":[1]}'], ["2", "a\nb", ""]]
    assert table(writers.records_csv(items)) == rows
    assert table(writers.records_csv([], ["n", "why"])) == [["n", "why"]]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_tritonclient_reads_what_the_metadata_promise(kind, binary):
    result = predict(model(kind), NEW)
    request = InferRequest(data=NEW, id="r", outputs={}, binary=binary)
    body, length = writers.infer_reply(result, request, "name", "m", False)
    reply = triton.InferenceServerClient.parse_response_body(body, header_length=length)
    promised = writers.model_tensors(model(kind).summary, has_q=result.q is not None)["outputs"]
    assert [o["name"] for o in promised] == [o["name"] for o in reply.get_response()["outputs"]]
    for output in promised:
        shape = reply.as_numpy(output["name"]).shape
        assert all(a in (b, -1) for a, b in zip(output["shape"], shape, strict=True))
    assert_array_equal(reply.as_numpy("scores"), result.scores)
    assert reply.as_numpy("status").astype(str).tolist() == result.status


def test_only_requested_outputs_are_sent():
    result = replace(predict(model("codes"), NEW), labels=[-1, None, 1])
    request = InferRequest(data=NEW, id=None, outputs={"labels": False}, binary=True)
    body, length = writers.infer_reply(result, request, "name", "m", False)
    assert ([o["data"] for o in json.loads(body)["outputs"]], length) == ([["-1", "", "1"]], None)
    with pytest.raises(UnusableInput, match="no output 'lower'"):
        writers.infer_reply(result, replace(request, outputs={"lower": True}), "name", "m", False)


@pytest.mark.parametrize(
    ("kind", "entry"), [("classes", str), ("value", float), ("values", list), ("pca", list)]
)
def test_mlflow_predictions(kind, entry):
    reply = json.loads(writers.invocation_reply(predict(model(kind), NEW), False))
    assert [type(value) for value in reply["predictions"]] == [entry, type(None), entry]


@pytest.mark.parametrize("shape", [(40_000,), (5000, 7), (3, 20_000), (0, 3)])
def test_large_json_is_the_same_for_being_written_in_pieces(shape):
    numbers = np.random.default_rng(0).normal(size=shape)
    content = {"a": numbers, "b": {"c": numbers.T, "d": {}, 'e"': numbers.tolist()}}
    assert json.loads(writers.to_json(content)) == json.loads(
        json.dumps(content, default=np.ndarray.tolist)
    )


def test_taking_off_one_apostrophe_gives_the_text_back():
    ids = ["-ve ctrl", "'-ve ctrl", "'a", "5'UTR", "+1", "plain"]
    cells = [row[0] for row in table(writers.records_csv([{"id": text} for text in ids]))[1:]]
    assert [cell.removeprefix("'") for cell in cells] == ids
    assert not any(cell.startswith(("-", "+")) for cell in cells)
