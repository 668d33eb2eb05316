"""However data are held, and however they travel, the service gets the same."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from plserve import PlserveError, as_json, to_csv


@pytest.fixture(params=["json", "npz"])
def either_form(request, monkeypatch):
    monkeypatch.setattr("plserve.client.bodies.MOST_JSON_CELLS", 1e9 * (request.param == "json"))


@pytest.fixture(scope="module")
def model(lab, study):
    return lab.train(study.X, study.labels, feature_names=study.names, sample_ids=study.ids)


@pytest.fixture
def frame(study):
    return pd.DataFrame(study.X, study.ids, study.names)


def test_every_container_gives_the_same_training_data(lab, study, model, frame, table, either_form):
    columns = {"sample": study.ids, "state": study.labels} | frame.to_dict("list")
    named = {"feature_names": study.names, "sample_ids": np.array(study.ids)}
    for X, fields in [
        (study.X.tolist(), {"y": tuple(study.labels)} | named),
        (np.asfortranarray(study.X).astype(">f8"), {"y": np.array(study.labels)} | named),
        (frame, {"y": pd.Series(study.labels, study.ids, dtype="category")}),
        (frame.astype(object).assign(state=study.labels), {"target": "State"}),
        (pd.DataFrame(columns), {"target": "state", "features": "a:f"}),
        (pl.DataFrame(columns), {"target": ["state"]}),
        (pl.DataFrame(columns).drop("state"), {"y": pl.Series(study.labels)}),
        (str(table), {"target": "state"}),
        (io.StringIO(table.read_text()), {"target": "state"}),
    ]:
        assert lab.train(X, **fields).provenance.data_sha256 == model.provenance.data_sha256


@pytest.mark.parametrize("pair", [("1", "2"), (0, 1), (False, True), (0.5, 1.5), ("NA", "null")])
@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pl.Series])
def test_labels_keep_their_type(lab, study, pair, hold, either_form):
    found = lab.train(study.X, hold(list(pair) * 12), cv=None).classes
    assert [(type(label), label) for label in found] == [(type(label), label) for label in pair]


@pytest.mark.parametrize(
    "labels",
    [
        [None, *[1, 0] * 11, 1],
        pd.Series([None, *[1, 0] * 11, 1], dtype="Int64"),
        pd.Series([None, *[1, 0] * 11, 1], dtype="category"),
        pl.Series([None, *[1, 0] * 11, 1]),
        np.ma.masked_equal([9, *[1, 0] * 11, 1], 9),
    ],
)
def test_a_missing_label_leaves_the_others_whole_numbers(lab, study, labels, either_form):
    model = lab.train(study.X, labels, cv=None)
    assert (model.n_samples, list(map(repr, model.classes))) == (23, ["0", "1"])


def test_several_responses_keep_their_names(lab, study, frame, either_form):
    responses = pd.DataFrame({"fat": study.amount, "water": -study.X[:, 2]}, study.ids)
    result = lab.predict(lab.train(frame, responses), frame)
    assert result.target_names == ["fat", "water"]
    assert_allclose(result.values, responses, atol=0.5)


def test_every_spelling_of_missing_is_missing(lab, study, model, frame):
    row = study.X[:1].copy()
    row[0, 2] = np.nan
    gap = pd.DataFrame(row, columns=study.names)
    expected = lab.predict(model, row)
    assert "missing" in expected.flags[0]
    for X in [
        [[None if np.isnan(cell) else cell for cell in row[0]]],
        np.ma.masked_equal(np.nan_to_num(row, nan=-1), -1),
        gap.astype("Float64"),
        gap.astype("Float64").astype(object),
        gap.iloc[0],
        pl.from_numpy(row, study.names).fill_nan(None),
    ]:
        assert_allclose(lab.predict(model, X).values, expected.values, rtol=1e-12)


def test_a_frame_is_matched_by_name_and_gives_its_index(lab, study, model, frame, either_form):
    result = lab.predict(model, frame.iloc[5:8, ::-1].assign(comment="rerun"))
    assert result.sample_ids == ["005", "006", "007"]
    assert_allclose(result.values, lab.predict(model, study.X[5:8]).values, rtol=1e-12)


@pytest.mark.parametrize(
    ("index", "first_id"),
    [
        (pd.date_range("2026-03-01", periods=2, unit="ns"), "2026-03-01"),
        (pd.MultiIndex.from_product([["plate7"], [1, 2]]), "plate7/1"),
        (pd.RangeIndex(40, 42), "40"),
    ],
)
def test_any_index_gives_ids(lab, model, frame, index, first_id):
    assert lab.predict(model, frame[:2].set_axis(index)).sample_ids[0] == first_id


def test_numbered_samples_do_not_become_a_feature(lab, study, frame):
    numbered = pl.DataFrame({"Sample No": range(101, 125)} | frame.to_dict("list"))
    model = lab.train(numbered, study.labels)
    assert (model.n_features, lab.samples(model).sample_ids[0]) == (6, "101")


@pytest.mark.parametrize("dtype", [int, float, object, "Int64", "category"])
@pytest.mark.parametrize("place", [0, 6])
def test_ids_of_any_type_do_not_become_a_feature(lab, study, dtype, place):
    frame = pd.DataFrame(study.X, columns=study.names)
    frame.insert(place, "sample_id", pd.Series(range(101, 125)).astype(dtype))
    model = lab.train(frame, study.labels)
    assert (model.n_features, float(lab.samples(model).sample_ids[0])) == (6, 101)


def test_a_measurement_named_like_a_counter_may_be_a_whole_number(lab, study, frame):
    gases = frame.rename(columns={"a": "NO"})
    assert lab.predict(lab.train(gases, study.labels), gases[:1].round()).labels == ["healthy"]
    counts = gases.assign(NO=np.arange(24) % 5)
    assert lab.train(counts, study.labels).n_features == gases.shape[1]


def test_a_column_with_a_role_is_no_feature(lab, study, frame):
    whole = frame.assign(fat=study.amount, donor=np.arange(24) // 3)
    polars = pl.DataFrame(whole.to_dict("list"))
    for X, fields in [
        (whole, {"y": whole.fat, "groups": whole.donor}),
        (whole, {"y": np.log(whole[["fat"]]), "ignore": "donor"}),
        (polars, {"y": polars["fat"], "groups": polars["donor"]}),
        (pd.concat([whole, whole.fat], axis=1), {"target": "fat", "group_column": "donor"}),
    ]:
        assert sorted(lab.features(lab.train(X, **fields)).feature_names) == study.names


def test_a_span_of_names_that_hold_colons(lab, study, frame):
    lipids = frame.set_axis([f"PC 3{at}:1" for at in range(6)], axis=1)
    assert lab.train(lipids, study.labels, features="PC 31:1:PC 33:1").n_features == 3


def test_a_repeating_first_column_is_not_the_ids(lab, model, frame):
    plate = frame[:3].set_axis([7, 8, 9]).assign(batch="B1")[["batch", *frame]]
    assert lab.predict(model, plate).sample_ids == ["7", "8", "9"]


def test_rows_that_are_series_are_matched_by_name(lab, model, frame):
    result = lab.predict(model, [frame.iloc[0, ::-1], frame.iloc[1]])
    assert result.sample_ids == ["000", "001"]
    assert_allclose(result.values, lab.predict(model, frame[:2]).values, rtol=1e-12)


def test_a_stray_word_in_new_samples_rejects_its_row_alone(lab, model, frame, either_form):
    result = lab.predict(model, frame.assign(c=["<LOD", *map(str, frame.c[1:])]))
    assert result.status[0] == "rejected"
    assert "<LOD" in result.reasons[0][0]
    assert_allclose(result.values[1:], lab.predict(model, frame).values[1:], rtol=1e-12)


def test_labels_as_bytes_or_as_a_column(lab, study, either_form):
    for labels in (np.array(study.labels, dtype="S"), np.array(study.labels)[:, None]):
        assert lab.train(study.X, labels, cv=None).classes == ["healthy", "sick"]


def test_replies_stand_for_what_they_name(lab, study, name):
    model = lab.wait(lab.start_train(study.X, study.labels)).result["model_id"]
    assert lab.predict(lab.set_alias(name, model, reason="New"), study.X).model_id == model


def test_a_frames_groups_are_kept_whole(lab, study, frame):
    grouped = frame.assign(y=study.amount, donor=np.arange(24) // 3, note="x")
    model = lab.train(grouped, target="y", group_column="donor", ignore="note")
    assert (model.validation.n_folds, model.n_features) == (8, 6)
    assert lab.evaluate(model, grouped).metrics.r2[0] > 0.95


@pytest.mark.parametrize("long_from", [0, 2**19])
@pytest.mark.parametrize("rejected", [[], [0], [0, 1]])
def test_rejected_rows_are_nan_and_keep_the_csv_form(
    lab, server, study, model, rejected, long_from, monkeypatch
):
    monkeypatch.setattr("plserve.client.decoding._LONG_REPLY_BYTES", long_from)
    X = study.X[:2].copy()
    X[rejected] = np.nan
    result = lab.predict(model, X)
    assert result.probabilities.shape == (2, 2)
    assert np.flatnonzero(np.isnan(result.values[:, 0])).tolist() == rejected
    request = {"model_id": model.model_id, "X": np.where(np.isnan(X), None, X).tolist()}
    assert as_json(result) == server.http.post("/predict", json=request).json()
    csv = server.http.post("/predict", json=request, headers={"Accept": "text/csv"})
    assert to_csv(result) == csv.content


@pytest.mark.parametrize("field", ["X", "y"])
def test_an_infinity_is_not_taken_for_missing(lab, study, field):
    data = {"X": study.X.copy(), "y": study.amount.copy()}
    data[field][3] = np.inf
    with pytest.raises(PlserveError, match=r"(?i)finite"):
        lab.train(data["X"].tolist(), data["y"].tolist())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: ([[1, 2], [3]], y, {}), "one length"),
        (lambda X, y: ([[1, 2], [3, "4"]], y, {}), "row 2, column 2"),
        (lambda X, y: (np.ones((2, 2, 2)), y, {}), "two dimensions"),
        (lambda X, y: (X.assign(c=["<LOD", *X.c[1:]]), y, {}), "'<LOD' in 'c'"),
        (lambda X, y: (X.reset_index(drop=True).assign(a=["<LOD", *X.a[1:]]), list(y), {}), "'a'"),
        (lambda X, y: (X, y[::-1], {}), "different indexes"),
        (lambda X, y: (X, y, {"sample_ids": y[::-1]}), "different indexes"),
        (lambda X, y: (X, y, {"cv": {"folds": y[::-1]}}), "different indexes"),
        (lambda X, y: (X.to_numpy(), y, {"groups": y[::-1]}), "different indexes"),
        (lambda X, y: (X.to_numpy(), dict(enumerate(y)), {}), "must be a list"),
        (lambda X, y: (pl.DataFrame(X.to_dict("list")).lazy(), y, {}), "not a LazyFrame"),
        (lambda X, y: (X, None, {"target": "state"}), "no column 'state'"),
        (lambda X, y: (X, y, {"target": "a"}), "either `y` or `target`"),
        (lambda X, y: (X, "state", {}), "must be a list"),
        (lambda X, y: (X, y, {"keep": np.nan}), "finite numbers"),
        (lambda X, y: (X, y, {"components": 2}), "'components' is not an option"),
    ],
)
def test_unusable_arguments_name_their_cause(lab, study, frame, change, message):
    X, y, fields = change(frame, pd.Series(study.labels, study.ids))
    with pytest.raises(PlserveError, match=message):
        lab.train(X, y, **fields)


def test_a_models_options_can_be_sent_back(lab, study, model, either_form):
    again = lab.train(study.X, study.labels, **model.options | {"seed": np.int64(0)})
    assert again.options == model.options


def test_a_test_set_in_any_form(lab, study, frame, table, either_form):
    labelled = frame.assign(state=study.labels)
    for test, size in [(labelled[:6], 6), ((study.X[:4], study.labels[:4]), 4), (table, 24)]:
        result = lab.compare(labelled, target="state", test=test, candidates=[{"engine": "pls"}])
        assert result.results[0].metrics.confusion.sum() == size


def test_the_client_loads_no_heavy_library():
    code = "import sys; from plserve import Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "polars", "sqlalchemy", "numba", "scipy", "fastapi"} & set(loaded)


@pytest.mark.parametrize("form", ["dict", "series", "frame", "indexed", "polars", "path"])
def test_labels_and_batches_go_with_a_frame(lab, study, frame, tmp_path, form, either_form):
    labels = pd.Series({name: f"the {name}" for name in study.names}, name="label")
    table = labels.rename_axis("name").reset_index()
    table.to_csv(path := tmp_path / "peaks.csv")
    variables = {
        "dict": labels.to_dict(),
        "series": labels,
        "frame": table,
        "indexed": labels.to_frame(),
        "polars": pl.DataFrame(table.to_dict("list")),
        "path": str(path),
    }[form]
    plates = np.arange(len(frame)) // 10
    data = frame.assign(y=study.labels, k=plates)
    model = lab.train(data, target="y", batch_column="k", variables=variables, cv=None)
    features = lab.features(model)
    assert dict(zip(features.feature_names, features.labels, strict=True)) == labels.to_dict()
    assert lab.samples(model).batches == list(map(str, plates))
