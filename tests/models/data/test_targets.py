"""How `y` is read, and which samples take part in a fit."""

import numpy as np
import pytest

from plserve_models.model import inspection
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    predict,
    refused,
    train,
    warnings_of,
)

X = noise(12, 3) + 5 * (np.arange(12) % 2)[:, None]


@pytest.mark.parametrize("pair", [["b", "a"], [True, False], [1, 0], [-1, 1], [2.5, 1.0], [3, 7]])
def test_two_values_are_classes_that_keep_their_type(pair):
    model = train(X, pair * 6)
    assert repr(model.summary.classes) == repr(sorted(pair))
    assert repr(predict(model, X[:2]).labels) == repr(pair)
    assert ("numbers_taken_as_classes" in warnings_of(model)) == (pair in ([2.5, 1], [3, 7]))


@pytest.mark.parametrize(
    ("y", "given", "task"),
    [
        (list(range(12)), {}, "regression"),
        ([0.5, 1, 2] * 4, {}, "regression"),
        ([[0, 1], [1, 0]] * 6, {}, "regression"),
        ([0, 1] * 6, {"task": "regression"}, "regression"),
        ([1, 2, 3] * 4, {"task": "classification"}, "classification"),
        ([1, 2, 3] * 4, {"engine": "perceptron"}, "classification"),
        ([["a"], ["b"]] * 6, {}, "classification"),
    ],
)
def test_task(y, given, task):
    assert train(X, y, **given).summary.task == task


@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        (None, {}, "`y` is required"),
        ([1, 2, 3] * 4, {}, "Set `task`"),
        (["ros\u00e9", "rose\u0301", "red"] * 4, {}, "how an accent is stored"),
        (["a", "A", "b"] * 4, {}, "'A', 'a' differ only in letter case"),
        (["a", 1] * 6, {}, "Row 2 of `y`"),
        ([[1, 2], [3]] * 6, {}, "equally many"),
        ([["a", "b"]] * 12, {}, "equally many"),
        ([np.inf, *range(11)], {}, "row 1"),
        (["a", "b"] * 6, {"task": "regression"}, "needs numbers"),
        (["a", "b", "c"] * 4, {"classes": ["a", "b"]}, "'c', which `classes` lacks"),
        (["a", "b"] * 6, {"classes": ["a", "b", "z"]}, "'z'"),
        (["a", "b"] * 6, {"classes": ["a", "b", "a"]}, "twice"),
        ([0, 1] * 6, {"task": "regression", "class_weight": "balanced"}, "`class_weight`"),
        ([0, 1] * 6, {"task": "regression", "engine": "svm"}, "only classifies"),
        ([0, 1] * 6, {"target_names": ["a", "b"]}, "`target_names` has 2"),
        ([0, 1] * 6, {"exclude_samples": ["99"]}, "'99'"),
        ([0, 1] * 6, {"sample_weight": [-1] * 12}, "row 1"),
        ([None] * 12, {}, "at least two samples"),
        ([0, 1] * 5, {}, "10 entries"),
    ],
)
def test_unusable_targets_say_why(y, given, message):
    with refused(message):
        train(X, y, **given)


def test_classes_set_the_order_and_allow_labels_that_differ_in_case():
    usual, turned = (train(X, ["a", "b"] * 6, classes=order) for order in (None, ["b", "a"]))
    assert_close(predict(turned, X).probabilities, predict(usual, X).probabilities[:, ::-1])
    assert_close(predict(turned, X).values, 1 - predict(usual, X).values)
    genotypes = ["aa", "Aa", "AA"]
    assert train(X, genotypes * 4, classes=genotypes).summary.classes == genotypes


@pytest.mark.parametrize("engine", ["pls", "perceptron"])
@pytest.mark.parametrize(
    ("label", "given", "role"),
    [
        ("a", {"exclude_samples": ["1", "2"]}, "excluded"),
        ("a", {"sample_weight": [0, 0] + [1] * 18}, "excluded"),
        ("QC", {"exclude_labels": ["qc"]}, "excluded"),
        (None, {}, "unlabelled"),
        (" ", {}, "unlabelled"),
    ],
)
def test_samples_left_out_have_no_say_but_keep_a_place(engine, label, given, role):
    X, Y = latent(20, 10)
    X[:2] *= 50
    y = [label] * 2 + classes_of(Y[2:]).tolist()
    model, without = train(X, y, engine=engine, **given), train(X[2:], y[2:], engine=engine)
    samples, expected = inspection.samples(model), predict(without, X)
    assert model.summary.n_samples == 18
    assert samples.roles == [role] * 2 + ["fitted"] * 18
    assert_close(samples.fitted, expected.values)
    assert_close(samples.q, expected.q)
    assert_close(predict(model, X).probabilities, expected.probabilities)
    assert_close(samples.held_out[2:], inspection.samples(without).held_out)
    assert samples.held_out_labels[:2] == [None, None]
    assert ("unlabelled_samples" in warnings_of(model)) == (role == "unlabelled")


def test_a_row_with_some_responses_unknown_is_unlabelled():
    X, Y = latent(12, 5, 2)
    Y[3, 1] = np.nan
    assert inspection.samples(train(X, Y)).roles[3] == "unlabelled"


def test_an_empty_row_and_an_unused_exclusion_are_reported():
    found = warnings_of(train([*X, [np.nan] * 3], [0, 1] * 6 + [0], exclude_labels=["blank"]))
    assert "'13'" in found["empty_samples"]
    assert "'blank'" in found["label_not_found"]


@pytest.mark.parametrize("label", ["QC", "qc_01", "QC2", "Pooled QC", "pool", "Solvent blank"])
@pytest.mark.parametrize("classes", [["case", "control"], [0, 1]])
def test_qc_pooled_and_blank_samples_are_no_class(label, classes):
    X, y = noise(18, 4), [*classes, label] * 6
    model, rows = train(X, y), np.arange(18) % 3 < 2
    assert (model.summary.classes, model.summary.options["exclude_labels"]) == (classes, [label])
    assert "6 samples" in warnings_of(model)["control_samples"]
    assert_close(model.fitted.values[rows], train(X[rows], classes * 6).fitted.values)


@pytest.mark.parametrize(
    ("labels", "given", "kept"),
    [
        (["Liverpool", "blanket", "QCM"], {}, 3),
        (["sample", "blank"], {}, 2),
        (["QC pass", "QC fail", "retest"], {}, 3),
        (["a", "b", "QC"], {"classes": ["a", "b", "qc"]}, 3),
        (["a", "b", "QC"], {"classes": ["a", "b"]}, 2),
        (["a", "b", "QC", "blank"], {"classes": ["a", "b", "blank"]}, 3),
        (["a", "b", "QC"], {"exclude_labels": ["b"]}, 2),
    ],
)
def test_such_a_label_stays_where_it_is_named_or_needed(labels, given, kept):
    summary = train(noise(6 * len(labels), 4), labels * 6, **given).summary
    assert (len(summary.classes), summary.n_samples) == (kept, 6 * kept)


def test_pca_keeps_qc_samples():
    assert train(noise(18, 4), ["a", "b", "QC"] * 6, engine="pca").summary.n_samples == 18
