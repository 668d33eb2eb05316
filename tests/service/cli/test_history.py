"""The record, references and the monitor, from the client and the command line."""

import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl


def test_the_client_sends_references_in_any_form(lab, study):
    model = lab.train(study.X, study.amount, target_names=["fat"])
    frame = pd.DataFrame(study.X, columns=study.names)
    assert not lab.predict(model, frame).recorded  # Its index only numbers the rows.
    assert lab.predict(model, frame.assign(sample=study.ids), instrument="N1").recorded
    for value, arguments in enumerate(
        [
            (["007"], np.array([0.0])),
            ({"007": 1},),
            (pd.Series([2.0], ["007"], name="result"),),
            (pd.DataFrame({"fat": [3.0]}, ["007"]),),
            (pd.DataFrame({"sample": ["007"], "fat": [4.0]}),),
            (pl.DataFrame({"fat": [5.0], "sample": ["007"]}),),
        ]
    ):
        assert lab.add_references(model, *arguments).matched == 1
        [record] = lab.predictions(model_id=model.model_id, sample_id="007", since=date(2020, 1, 1))
        assert (record.reference, record.instrument) == ([value], "N1")
    residuals = lab.monitor(model).residuals[0].residuals
    assert residuals.tolist() == [record.values[0] - 5]


def test_a_scheduler_learns_of_drift(plserve, lab, study, table, name, tmp_path):
    model_id = lab.train(study.X, study.amount, feature_names=study.names, alias=name).model_id
    assert "too_few" in plserve("monitor", name).out
    plserve("monitor", name, "--strict", code=4)
    plserve("predict", name, table, "--no-record")
    plserve("predict", name, table, "--instrument", "N1")
    for bias, code in [(0, 0), (1, 4)]:
        rows = [
            f"{i},{y + bias}" for i, y in zip([*study.ids, name], [*study.amount, 0], strict=True)
        ]
        (tmp_path / "lab.csv").write_text("\n".join(["sample,found", *rows]))
        assert name in plserve("references", name, "lab.csv", "--target", "found").out
        shown = plserve("monitor", name, code=code)
    assert "drifting on N1" in shown.err
    assert re.search(r"bias +-[\d.]+ +0 ± [\d.]+ +fail\n.*slope +[\d.]+ +1 ± ", shown.out)

    assert model_id in plserve("predictions", "--alias", name, "--sample-id", "007").out
    plserve("predictions", "--alias", name, "-o", "all.csv")
    assert pd.read_csv("all.csv", dtype=str).sample_id.tolist() == study.ids[::-1]
    lab.predict(name, study.X[:1], sample_ids=[name])
    erased = plserve("predictions", "erase", "--sample-id", name, "--reason", "A test.")
    assert erased.out == "Erased 1 record.\n"
