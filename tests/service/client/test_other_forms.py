"""Exports and shifted spectra give the same answers by every way in."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from plserve import PlserveError


def test_an_export_trains_and_predicts_from_a_file_or_a_frame(lab, plserve, study, tmp_path):
    export = pd.DataFrame({"Protein IDs": [*study.names, "REV__a"], "Score": 7.5})
    for block, factor in (("Intensity", 1), ("LFQ intensity", 2)):
        export[[f"{block} {name}" for name in study.ids]] = np.c_[factor * study.X, study.X[:, 0]].T
    sheet = pd.DataFrame({"label": study.ids, "state": study.labels})
    export.to_csv(file := tmp_path / "proteinGroups.txt", sep="\t", index=False)
    sheet.to_csv(design := tmp_path / "design.csv", index=False)
    plain = lab.train(study.X, study.labels, feature_names=study.names, sample_ids=study.ids)
    expected = lab.predict(plain, study.X)

    forms = [file, export, export.set_index("Protein IDs"), pl.DataFrame(export.to_dict("list"))]
    for X, samples in zip(forms, [design, sheet] * 2, strict=True):
        model = lab.train(X, samples=samples, target="state", sample_columns="Intensity *")
        assert model.provenance.data_sha256 == plain.provenance.data_sha256
        # The model remembers its block, though the other one is the default.
        found = lab.predict(model, X)
        assert found.sample_ids == study.ids
        assert_allclose(found.t2, expected.t2, atol=1e-9)

    shown = plserve("train", str(file), "--samples", str(design), "--target", "state", "--dry-run")
    assert all(part in str(shown) for part in ("24 samples", "6 features", "LFQ intensity *"))


def test_spectra_on_another_axis_by_every_way_in(lab):
    axis, y = np.arange(1100.0, 1160, 2), np.linspace(1, 2, 12)

    def spectra(at):
        return pd.DataFrame(np.outer(y, at - 1000) + np.cos(9 * y)[:, None], columns=at)

    model = lab.train(spectra(axis), y)
    expected, shifted = lab.predict(model, spectra(axis)), spectra(axis + 0.6)
    in_columns = io.StringIO(shifted.T.add_prefix("s").to_csv())
    for X, fields in [
        (shifted, {}),
        (shifted.add_prefix("X"), {}),
        (shifted.to_numpy(), {"feature_names": shifted.columns}),
        (io.StringIO(shifted.to_csv()), {}),
        (in_columns, {}),
    ]:
        found = lab.predict(model, X, **fields)
        assert "resampled" in [warning.code for warning in found.warnings]
        assert_allclose(found.t2, expected.t2, atol=1e-9)

    worded = shifted.astype(object)
    worded.iloc[1, 5] = "<LOD"
    assert np.flatnonzero(np.array(lab.predict(model, worded).status) == "rejected").tolist() == [1]
    with pytest.raises(PlserveError) as caught:
        lab.predict(model, shifted.iloc[:, 2:])
    assert caught.value.code == "axis_mismatch"
