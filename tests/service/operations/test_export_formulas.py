"""The formulas in docs/api.md, applied to an export, give what /predict gives."""

import numpy as np
import pytest
from scipy.special import softmax

from tests.models.engines.test_auto import spectra
from tests.service.api.helpers import classes, ok, predict, quantities, train

ROW = [2.0, 0.5, -1.0, 0.25, 1.5, 0.0]


def values_of(z, fit):
    if fit["hyperplane"]:
        return z @ fit["hyperplane"]["coefficients"] + fit["hyperplane"]["intercept"]
    expansion = fit["expansion"]
    kernel, u, vectors = (
        expansion["kernel"],
        z - expansion["origin"],
        np.array(expansion["vectors"]),
    )
    if kernel["name"] == "rbf":
        k = np.exp(-kernel["gamma"] * ((u - vectors) ** 2).sum(axis=1))
    else:
        k = (kernel["gamma"] * vectors @ u + 1) ** kernel["degree"]
    return k @ expansion["coefficients"] + expansion["intercept"]


def recomputed(model, x):
    predictor, calibration = model["predictor"], model["calibration"]
    scaling, subspace = predictor["scaling"], predictor["subspace"]
    z = (x - scaling["center"]) * scaling["multiplier"]
    values, centred = values_of(z, predictor["fit"]), z - (subspace["center"] or 0)
    if correction := predictor["correction"]:
        values = (
            correction["slope"] * values + z @ correction["coefficients"] + correction["offset"]
        )
    t = subspace["rotations"] @ centred
    t2 = (t**2 / subspace["score_variance"]).sum()
    q = ((centred - t @ subspace["loadings"]) ** 2).sum()
    results = {"values": values, "scores": t, "t2": t2, "q": q}
    if model["summary"]["task"] == "regression":
        margin = np.multiply(calibration["half_widths"], np.sqrt(1 + t2 / calibration["dof"]))
        return results | {"lower": values - margin, "upper": values + margin}
    c = 0.5 if model["summary"]["engine"] == "pls" else 0
    s = values if len(values) > 1 else np.concatenate([c - values, values - c])
    shares = softmax(calibration["sharpness"] * s)
    return results | {"probabilities": shares * (1 - len(s) / 1e6) + 1e-6}


@pytest.mark.parametrize(
    "request_",
    [
        quantities(p=6) | {"n_components": 2, "scale": "pareto"},
        classes(p=6) | {"n_components": 2},
        classes(18, 6) | {"n_components": 2, "y": ["a", "b", "c"] * 6},
        classes(p=6) | {"engine": "perceptron"},
        classes(p=6) | {"engine": "svm", "kernel": "rbf", "C": 1, "gamma": 0.1},
        classes(p=6) | {"engine": "svm", "kernel": "poly", "C": 1, "gamma": 0.1},
    ],
)
def test_an_export_can_be_recomputed(client, request_):
    model_id = train(client, request_)["model_id"]
    model = ok(client.get(f"/models/{model_id}/export"))["model"]
    served = predict(client, model_id, [ROW])
    for name, value in recomputed(model, np.array(ROW)).items():
        np.testing.assert_allclose(served[name][0], value, rtol=1e-9, err_msg=name)


def test_an_adjusted_model_can_be_recomputed(client):
    request = quantities(p=6)
    model_id = train(client, request | {"n_components": 2})["model_id"]
    for method in ("spectral", "slope_bias"):
        standards = {"X": (1.3 * np.array(request["X"])).tolist(), "y": request["y"]}
        reply = client.post(f"/models/{model_id}/adjust", json=standards | {"method": method})
        model_id = ok(reply, 201)["model_id"]
    model = ok(client.get(f"/models/{model_id}/export"))["model"]
    served = predict(client, model_id, [ROW])
    for name, value in recomputed(model, np.array(ROW)).items():
        np.testing.assert_allclose(served[name][0], value, rtol=1e-9, err_msg=name)


def derivative(x, stage):
    """Savitzky-Golay's first derivative, with one polynomial fitted around each point."""
    step, slopes = stage["step"], []
    for at, piece in zip(
        *(np.split(v, stage["breaks"]) for v in (stage["positions"], x)), strict=True
    ):
        for i in range(len(piece)):
            first = np.clip(i - step["window"] // 2, 0, len(piece) - step["window"])
            near = slice(first, first + step["window"])
            slopes.append(np.polyfit(at[near] - at[i], piece[near], step["order"])[-2])
    return slopes


def test_stages_can_be_recomputed_on_an_uneven_axis_with_a_cut_and_a_covariate(client):
    axis = np.delete(np.arange(1000, 1064, 2), [3, 25])
    names = ["Temp", *map(str, np.random.default_rng(0).permutation(axis))]
    steps = [
        {"step": "select", "drop": [[1026, 1034]]},
        {"step": "savgol", "window": 5, "order": 2, "derivative": 1},
    ]
    request = quantities(p=len(names)) | {"feature_names": names, "preprocess": steps}
    model_id = train(client, request | {"n_components": 2})["model_id"]
    model = ok(client.get(f"/models/{model_id}/export"))["model"]
    row = np.random.default_rng(1).normal(size=len(names))
    select, _impute, savgol = model["predictor"]["stages"]
    assert savgol["breaks"] and savgol["columns"] is None

    x = row[select["columns"]]
    x[savgol["spectrum"]] = derivative(x[savgol["spectrum"]], savgol)
    served = predict(client, model_id, [row.tolist()])
    np.testing.assert_allclose(served["values"][0], recomputed(model, x)["values"], rtol=1e-9)


@pytest.mark.parametrize("name", ["detrend", "emsc"])
def test_polynomial_steps_can_be_recomputed_across_a_cut(client, name):
    names = [str(at) for at in range(1064, 1000, -2)]
    steps = [{"step": "select", "drop": "1020-1034"}, {"step": name, "order": 2}]
    request = quantities(p=len(names)) | {"feature_names": names, "preprocess": steps}
    model_id = train(client, request | {"n_components": 2})["model_id"]
    model = ok(client.get(f"/models/{model_id}/export"))["model"]
    row = np.random.default_rng(1).normal(size=len(names))
    select, _impute, stage = model["predictor"]["stages"]

    x, powers = row[select["columns"]], np.vander(stage["positions"], 3)
    terms = np.column_stack([powers, stage["reference"]]) if name == "emsc" else powers
    fitted = np.linalg.lstsq(terms, x)[0]
    x = (x - powers @ fitted[:3]) / (fitted[3] if name == "emsc" else 1)
    served = predict(client, model_id, [row.tolist()])
    np.testing.assert_allclose(served["values"][0], recomputed(model, x)["values"], rtol=1e-9)


def test_a_blend_predicts_the_same_after_an_export_and_an_import(client):
    X, Y = spectra(30)
    fields = {"X": X.tolist(), "y": (Y[:, 0] * Y[:, 1] ** 2).tolist(), "engine": "auto", "cv": None}
    model_id = train(client, fields)["model_id"]
    exported = ok(client.get(f"/models/{model_id}/export"))
    branches = exported["model"]["predictor"]["blend"]["branches"]
    assert any(branch["kernels"] for branch in branches)
    copy_id = ok(client.post("/models/import", json=exported), 201)["model_id"]
    there, here = (predict(client, each, fields["X"][:3]) for each in (model_id, copy_id))
    assert (here["values"], here["q"]) == (there["values"], there["q"])
