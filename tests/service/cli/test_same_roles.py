"""A table's columns keep their roles: as a data frame, as a file, and under `--like`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

ROWS = np.arange(24)
SPECTRUM = [str(nm) for nm in range(1100, 1124, 2)]


@pytest.fixture
def spectra(study):
    values = np.random.default_rng(2).normal(1, 0.1, (24, 12)).round(4)
    return pd.DataFrame(values, columns=SPECTRUM).assign(y=study.amount.round(3))


@pytest.mark.parametrize("load", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    "beside",
    [
        {"Run date": 45300 + ROWS // 4, "Sample No": ROWS * 2 + 100},
        {"Set": ["Cal", "Val"] * 12, "k": ROWS[::-1], "Batch": ROWS // 8, "Nt": ROWS / 7},
        {" Batch ": ROWS // 8, " Sample No": ROWS * 2 + 100},
        {"tube": [f"t{row}" for row in ROWS], "passed": ROWS > 3, "nothing": np.nan},
    ],
)
def test_a_frame_gets_the_roles_of_its_file(lab, spectra, tmp_path, beside, load):
    path = tmp_path / "t.csv"
    pd.concat([pd.DataFrame(beside), spectra], axis=1).to_csv(path, index=False)
    frame = load(path)
    models = [lab.train(X, target="y", n_components=2) for X in (path, frame)]
    assert [model.n_features for model in models] == [12, 12]
    assert {notice.code for notice in models[0].warnings} == {n.code for n in models[1].warnings}
    assert all(
        any(repr(name.strip()) in n.message for n in models[1].warnings)
        for name in beside
        if name.strip() not in ("Sample No", "tube")
    )
    assert_allclose(lab.predict(models[0], frame).values, lab.predict(models[1], path).values)


def test_a_frame_gives_a_model_the_date_that_it_was_told_to_use(lab, spectra):
    frame = spectra.assign(**{"Run date": 45300 + ROWS, "passed": ROWS % 2 == 0})
    model = lab.train(frame, target="y", features=["Run date", "passed", "1100:1122"])
    assert (model.n_features, len(lab.predict(model, frame).values)) == (14, 24)


@pytest.mark.parametrize("axis", ["wavelength", " Wavenumber ", "cm^-1", "1/cm", "λ (nm)"])
def test_a_frame_may_hold_spectra_in_columns(lab, spectra, axis):
    turned = spectra[SPECTRUM].T.add_prefix("s").rename_axis(axis).reset_index()
    model = lab.train(turned, engine="pca")
    assert (model.n_samples, model.n_features, lab.samples(model).sample_ids[0]) == (24, 12, "s0")


def test_a_job_warns_of_what_its_frame_leaves_out(lab, spectra):
    with pytest.warns(UserWarning, match="'Nt'"):
        lab.wait(lab.start_train(spectra.assign(Nt=ROWS / 7), target="y"))


def test_like_keeps_the_models_features(plserve, study, tmp_path):
    table = pd.DataFrame(study.X, columns=study.names).assign(y=study.amount, Batch=ROWS // 8)
    table.to_csv(tmp_path / "old.csv", index=False)
    table.assign(y_again=study.amount).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    first = plserve("train", "old.csv", "--target", "y", "--json")
    assert "'Batch'" in plserve("train", "old.csv", "--target", "y", "--dry-run").err
    second = plserve("train", "new.csv", "--like", first.json()["model_id"], "--json").json()
    assert second["columns"]["ignored"] == ["y_again", "Batch"]
    assert second["validation"]["metrics"] == first.json()["validation"]["metrics"]
    table.drop(columns="c").to_csv(tmp_path / "new.csv", index=False)
    assert "'c'" in plserve("train", "new.csv", "--like", second["model_id"], code=1).err


def test_like_keeps_the_models_features_in_an_npz_file(plserve, study, tmp_path):
    X, y, names = study.X, study.amount, study.names
    np.savez(tmp_path / "old.npz", X=X, y=y, feature_names=names)
    np.savez(tmp_path / "new.npz", X=np.c_[y, X], y=y, feature_names=["y_again", *names])
    np.savez(tmp_path / "bare.npz", X=X, y=y)
    first = plserve("train", "old.npz", "--json").json()
    for file in ("new.npz", "bare.npz"):
        second = plserve("train", file, "--like", first["model_id"], "--json").json()
        assert second["validation"]["metrics"] == first["validation"]["metrics"]


def test_qc_samples_are_left_out_beside_two_class_numbers(lab, spectra, tmp_path):
    frame = spectra.assign(y=[0, 1, 0, 1, 0, "QC"] * 4)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for table in (frame, tmp_path / "t.csv"):
        model = lab.train(table, target="y")
        assert (model.classes, model.n_samples) == ([0, 1], 20)
