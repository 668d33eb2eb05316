"""JSON as R's jsonlite writes it, and bodies in the charset that they declare."""

import json

import pytest

from tests.service.api.helpers import assert_same, classes, ok, predict, quantities, refused, train

NAMES = ["Fe", "Cu", "µ", "Zn"]


def boxed(value):
    """jsonlite's default: every scalar of a list is a vector of one."""
    if isinstance(value, dict):
        return {name: boxed(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [boxed(entry) if isinstance(entry, dict) else entry for entry in value]
    return [value]


def records(X):
    return [{k: v for k, v in zip(NAMES, row, strict=True) if v is not None} for row in X]


def test_boxed_options_are_the_same_options(client):
    steps = [{"step": "select", "drop": ["Zn"]}, {"step": "impute", "by": "median"}]
    options = {"engine": "pls", "keep": 2, "cv": {"folds": 4}, "preprocess": steps, "nested": False}
    plain = train(client, feature_names=NAMES, **options)
    from_r = train(client, feature_names=NAMES, alias=["r"], groups={}, task={}, **boxed(options))
    assert from_r["options"] == plain["options"]
    assert predict(client, ["r"])["model_id"] == from_r["model_id"]
    ok(client.put("/aliases/r", json=boxed({"model_id": plain["model_id"], "reason": "back"})))
    assert predict(client, "r")["model_id"] == plain["model_id"]


def test_boxed_candidates(client):
    fields = boxed({"candidates": [{"name": "one", "n_components": 1}], "cv": {"folds": 2}})
    assert ok(client.post("/compare", json=classes() | fields))["results"][0]["name"] == "one"


def test_unboxed_lists_of_one(client):
    steps = [{"step": "select", "drop": "Zn"}]
    model = train(client, feature_names=NAMES, exclude_samples="3", preprocess=steps)
    assert (model["n_samples"], model["options"]["preprocess"][0]["drop"]) == (15, ["Zn"])
    assert predict(client, model["model_id"], [[1, 2, 3, 4]], sample_ids="n0")["sample_ids"] == [
        "n0"
    ]


def test_na_is_a_missing_number_but_may_be_a_label(client):
    data = quantities()
    assert train(client, data, y=["NA", *data["y"][1:]], alias="m")["n_samples"] == 15
    assert train(client, y=["NA", "EU"] * 8)["classes"] == ["EU", "NA"]
    assert_same(predict(client, "m", [[1, "NA", 0, 2]]), predict(client, "m", [[1, None, 0, 2]]))


def test_records_are_a_table(client):
    data, new = quantities(), [[None, 1, 0, 2], [1, 0, None, 0], [0.5, 0, 1, 1]]
    train(client, data, feature_names=NAMES, alias="matrix")
    train(client, data, X=records(data["X"]), alias="beside")
    rows = [row | {"fat": y} for row, y in zip(records(data["X"]), data["y"], strict=True)]
    train(client, {"X": rows}, target="fat", alias="within")
    named = [row | {"_row": id_} for row, id_ in zip(records(new), ["a", "b", "Mean"], strict=True)]

    for model in ("matrix", "beside", "within"):
        found = predict(client, model, named)
        assert found["sample_ids"] == ["a", "b", "Mean"]
        assert_same(found["values"], predict(client, "matrix", new)["values"])
    assert_same(ok(client.post("/predict?model_id=within", json=named)), found)
    beside = {"model_id": "within", "X": records(data["X"]), "y": data["y"]}
    assert_same(
        ok(client.post("/evaluate", json=beside))["metrics"],
        ok(client.post("/evaluate", json={"model_id": "within", "X": rows}))["metrics"],
    )


def test_a_key_that_the_first_record_lacks_keeps_its_place(client):
    train(client, quantities(), alias="unnamed")
    new = [[None, 1, 0, 2], [1, 0, None, 0]]
    assert_same(predict(client, "unnamed", records(new)), predict(client, "unnamed", new))


@pytest.mark.parametrize("charset", ["ISO-8859-1", "windows-1252", "utf-16", '"UTF-8"'])
def test_the_declared_charset_is_used(client, charset):
    train(client, feature_names=NAMES, alias="m")
    body = {"model_id": "m", "X": [[1, 2, 3, 4]], "sample_ids": ["Müller"], "feature_names": NAMES}
    content = json.dumps(body, ensure_ascii=False).encode(charset.strip('"'))
    headers = {"Content-Type": f"application/json; charset={charset}"}
    assert ok(client.post("/predict", content=content, headers=headers))["sample_ids"] == ["Müller"]

    file, name = ("ñ,Fe,Cu,µ,Zn\nMüller,1,2,3,4\n", "ñ")
    files = {
        "file": ("a.csv", file.encode(charset.strip('"')), f"text/csv; charset={charset}"),
        "id_column": (None, name.encode(charset.strip('"')), f"text/plain; charset={charset}"),
    }
    assert ok(client.post("/predict?model_id=m", files=files))["sample_ids"] == ["Müller"]


@pytest.mark.parametrize(
    ("charset", "status", "code"),
    [("martian", 415, "unsupported_format"), ("utf-32", 400, "malformed")],
)
def test_a_wrong_charset_is_refused(client, charset, status, code):
    headers = {"Content-Type": f"application/json; charset={charset}"}
    refused(client.post("/predict", content=b"{}", headers=headers), status, code)
