"""Panels, thresholds and picked features, through the ways in."""

import numpy as np
import pytest

from tests.service.api.helpers import classes, ok, predict, refused, table, train

NAMES = [f"f{j}" for j in range(40)]


def codes(reply):
    return {notice["code"] for notice in reply["warnings"]}


def study(seed=0):
    X = np.random.default_rng(seed).normal(size=(30, 40))
    return {"X": X.tolist(), "y": ["a", "b"] * 15, "feature_names": NAMES}


def only(data, columns):
    X = np.array(data["X"])[:, columns].tolist()
    return data | {"X": X, "feature_names": [NAMES[j] for j in columns]}


def csv(*rows):
    return {"file": ("new.csv", "\n".join(",".join(map(str, row)) for row in rows))}


@pytest.mark.parametrize("named", [True, False])
def test_a_panel_model_needs_its_columns_alone(client, named):
    data = classes(24, 9) | ({"feature_names": NAMES[:9]} if named else {})
    model = train(client, data, panel=2, threshold="youden", alias="panel")
    panel, X = model["panel"], np.array(data["X"][:3])
    few = X[:, panel["columns"]].tolist()
    assert model["n_features"] == 2 and panel["features"][0] == ("f0" if named else "1")
    values = predict(client, "panel", few)["values"]

    def uploaded(files):
        return ok(client.post("/predict", data={"model_id": "panel"}, files=files))["values"]

    backwards = {"feature_names": panel["features"][::-1]}
    assert predict(client, "panel", [row[::-1] for row in few], **backwards)["values"] == values
    assert predict(client, "panel", X.tolist())["values"] == values
    assert uploaded(csv(*few)) == uploaded(csv(*X)) == values
    assert uploaded(csv(["id", *panel["features"]], *(["s", *row] for row in few))) == values
    assert ok(client.get("/v2/models/panel"))["inputs"][0]["shape"] == [-1, 2]
    copy = ok(
        client.post("/models/import", content=client.get("/models/panel/export").content), 201
    )
    assert (copy["panel"], copy["threshold"]) == (panel, model["threshold"])
    assert predict(client, copy["model_id"], few)["values"] == values
    assert client.get("/models/panel/report").status_code == 200


def test_an_upload_takes_the_options_and_like_chooses_again(client):
    fields = {"target": "kind", "panel": "2", "positive_class": "a", "alias": "first"}
    fields["threshold"] = '{"sensitivity": 0.8}'
    first = ok(client.post("/train", data=fields, files=table(classes(24, 9))), 201)
    assert first["positive_class"] == "a" and first["options"]["threshold"] == {"sensitivity": 0.8}
    again = ok(client.post("/train", data={"like": "first"}, files=table(classes(24, 9))), 201)
    assert (
        again["panel"]["n_candidates"] == 9
        and again["validation"]["metrics"] == first["validation"]["metrics"]
    )
    bad = classes() | {"threshold": {"sensitivity": 95}}
    assert (
        "between 0 and 1"
        in refused(client.post("/train", json=bad), 422, "invalid_option")["detail"]
    )


@pytest.mark.parametrize("option", ["keep", "panel"])
def test_like_repeats_a_search_and_its_validation(client, option):
    files = table(classes(24, 9))
    fields = {"target": "kind", option: "auto", "cv": "3"}
    first = ok(client.post("/train", data=fields, files=files), 201)
    again = ok(client.post("/train", data={"like": first["model_id"]}, files=files), 201)
    assert option in first["tuned"]
    assert all(again[key] == first[key] for key in ("tuned", "nested", "validation", "options"))


def test_a_panel_of_wavelengths_is_resampled_but_never_extrapolated(client):
    data = classes(24, 20)
    axis = np.arange(1100, 1140, 2.0)
    data |= {"feature_names": [f"{x:g}" for x in axis], "panel": 3}
    model = ok(client.post("/train", json=data), 201)
    panel = np.array(model["panel"]["features"], dtype=float)

    def sloped(points):
        X = [((points - 1120) / 20).tolist()]
        body = {"model_id": model["model_id"], "X": X, "feature_names": [f"{x:g}" for x in points]}
        return client.post("/predict", json=body)

    shifted = ok(sloped(np.arange(1097.3, 1143, 2)))
    np.testing.assert_allclose(shifted["values"], ok(sloped(panel))["values"])
    assert "resampled" in [warning["code"] for warning in shifted["warnings"]]
    refused(sloped(panel.min() + np.arange(0.9, 45, 0.25)), 422, "axis_mismatch")


def test_evaluate_allows_for_groups(client):
    data = classes(24, 3)
    rows = [[f"s{i}", f"p{i}", y, *x] for i, (x, y) in enumerate(zip(*data.values(), strict=True))]
    header = ["id", "patient", "kind", "f0", "f1", "f2"]
    fields = {"target": "kind", "group_column": "patient", "alias": "m"}
    ok(client.post("/train", data=fields, files=csv(header, *rows)), 201)
    copies = [[f"t{i}", *row[1:]] for i, row in enumerate(rows * 3)]

    def accuracy(**request):
        return ok(client.post("/evaluate?model_id=m", **request))["metrics"]["intervals"][
            "accuracy"
        ]

    once = pytest.approx(accuracy(json=data))
    thrice = {name: values * 3 for name, values in data.items()}
    assert accuracy(json=thrice) != once
    assert accuracy(json=thrice | {"groups": [*range(24)] * 3}) == once
    assert accuracy(files=csv(header, *copies)) == once
    renamed = csv(["id", "donor", *header[2:]], *copies)
    assert accuracy(files=renamed) != once
    assert accuracy(files=renamed, data={"group_column": "donor"}) == once


def test_features_picked_from_an_earlier_model_are_marked(client):
    data = study()
    first = train(client, data)
    ranked = ok(client.get(f"/models/{first['model_id']}/features"))["feature_names"]
    top = [NAMES.index(name) for name in ranked[:6]]
    picked = train(client, only(data, top))
    assert picked["verdict"]["level"] != "good"
    (message,) = (w["message"] for w in picked["warnings"] if w["code"] == "picked_features")
    assert first["model_id"] in message and "`panel`" in message

    selected = {"preprocess": [{"step": "select", "keep": ranked[:6]}]}
    for way in (
        only(data, top) | {"feature_names": None},
        only(data, top) | {"engine": "svm", "classes": ["b", "a"]},
        only(data, top) | {"panel": 2},
        data | selected,
        data | selected | {"panel": 2},
    ):
        assert "picked_features" in codes(train(client, way))
    for way in (
        only(data, [NAMES.index(name) for name in ranked[::7]]),
        only(data, top) | {"y": ["a"] * 15 + ["b"] * 15},
        data | {"panel": 6},
    ):
        assert "picked_features" not in codes(train(client, way))


def test_a_panel_that_is_trained_again_by_itself_is_marked(client):
    data = study() | {"sample_ids": [f"s{i}" for i in range(30)]}
    few = only(data, train(client, data, panel=4)["panel"]["columns"])
    backwards = few | {name: few[name][::-1] for name in ("X", "y", "sample_ids")}
    assert "picked_features" in codes(train(client, backwards))
    others = few | {"sample_ids": [f"t{i}" for i in range(30)]}
    assert "picked_features" not in codes(train(client, others))
