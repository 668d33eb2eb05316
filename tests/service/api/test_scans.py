"""From a folder of scans to a prediction: through the API, the client and the command."""

import numpy as np
import pandas as pd
import pytest

from tests.service.api.helpers import ASYNC, CSV, assert_same, classes, ok, refused, train
from tests.service.readers import instruments as write
from tests.service.readers.instruments import AXIS, WRITERS, opus, zipped

X, HEIGHTS = write.spectra(8)
X = np.float32(X.repeat(3, axis=0) + np.random.default_rng(1).normal(0, 0.01, (24, 40))).tolist()
IDS = [f"s{sample}" for sample in range(5, 13) for _ in range(3)]
FAT = HEIGHTS.repeat(3).tolist()
SHEET = "Sample,fat\n" + "".join(f"{a},{b}\n" for a, b in zip(IDS[::3], FAT[::3], strict=True))
SCANS = {f"{IDS[row]}.{row % 3}": opus(X[row]) for row in range(24)}
FRAME = pd.DataFrame(X, columns=[f"{x:g}" for x in AXIS]).assign(fat=FAT, sample_id=IDS)


def upload(files, sheet=SHEET):
    return [*(("file", pair) for pair in files.items()), *[("samples", sheet)] * bool(sheet)]


@pytest.fixture
def model(client):
    return ok(client.post("/train", files=upload(SCANS), data={"target": "fat"}), 201)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "scans [1]").mkdir()
    for name, content in (SCANS | {".DS_Store": b"x", "fat.csv": SHEET.encode()}).items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_gives_the_model_of_the_clean_table(client, kind):
    files = {f"{IDS[row]}/{IDS[row]}.{kind}": WRITERS[kind](X[row]) for row in range(0, 24, 3)}
    sent = [upload({"a.zip": zipped(files)}), upload({"a.csv": FRAME[::3].to_csv(index=False)}, "")]
    found, clean = (ok(client.post("/train", files=f, data={"target": "fat"}), 201) for f in sent)
    assert found["provenance"]["data_sha256"] == clean["provenance"]["data_sha256"]
    assert_same(found["validation"], clean["validation"])


def test_replicates_stay_in_one_fold_and_average(client, model):
    assert (model["n_samples"], model["validation"]["n_groups"]) == (24, 8)
    files = SCANS | {"s5.1": b"\n\n\xfe\xfe", "s6.2": opus(np.add(X[5], AXIS % 4)), "x.0": b"\0"}
    fields = {"model_id": model["model_id"]}
    each = ok(client.post("/predict", files=upload(files, ""), data=fields))
    fields["average"] = "true"
    mean = ok(client.post("/predict", files=upload(files, ""), data=fields))
    values = [[row[0] for row in each["values"][at : at + 3] if row] for at in range(0, 24, 3)]
    assert (mean["sample_ids"], mean["replicates"]) == ([*IDS[::3], "x"], [2, *[3] * 7, 0])
    assert_same(mean["values"], [*([float(np.mean(own))] for own in values), None])
    assert_same(mean["replicate_sd"], [*([float(np.std(own, ddof=1))] for own in values), None])
    assert [mean["status"][at] for at in (0, 1, 8)] == ["review", "review", "rejected"]
    assert mean["reasons"][0][0].startswith("Replicate 2: In 's5.1'")
    assert ("q" in mean["flags"][1], mean["q"][1]) == (True, each["q"][5])
    table = client.post("/predict", files=upload(files, ""), data=fields, headers=CSV).text
    assert table.splitlines()[0].endswith(",replicates,replicate_sd")

    tested = ok(client.post("/evaluate", files=upload(files), data=fields))
    errors = np.ravel(mean["values"][:8]) - HEIGHTS
    assert tested["metrics"]["rmse"] == pytest.approx([np.sqrt(np.mean(errors**2))])
    assert (tested["replicates"], tested["n_rejected"]) == (mean["replicates"], 1)


def test_an_average_of_classes_as_json(client):
    data = classes()
    rows = [data["X"][at] for at in (0, 1, 3, 2)]
    sent = {"model_id": train(client)["model_id"], "X": rows, "sample_ids": ["p", "p", "p", "q"]}
    mean = ok(client.post("/predict", json=sent | {"average": True}))
    assert (mean["labels"], mean["replicate_sd"][1]) == (["b", "a"], [None])
    sent |= {"average": True}
    assert ok(client.post("/evaluate", json=sent | {"y": [None, *"bba"]}))["misclassified"] == []
    problem = refused(client.post("/evaluate", json=sent | {"y": [*"abba"]}), 422, "invalid_target")
    assert "'p'" in problem["detail"]


def test_a_model_refuses_another_signal(client, model):
    files = upload({"new.0": opus(X[0], kind=write.TRANSMITTANCE)}, "")
    for path, name in (("/predict", "model_id"), ("/train", "like")):
        sent = files + upload({}, "Sample,fat\nnew,1\n")
        reply = client.post(path, files=sent, data={name: model["model_id"]})
        refused(reply, 422, "signal_mismatch")


def test_like_updates_a_calibration_from_two_tables(client):
    old = FRAME[:15].assign(site=IDS[:15]).to_csv(index=False)
    new = FRAME[15:].assign(site=IDS[15:]).rename(columns={"sample_id": "ID"}).to_csv(index=False)
    fields = {"target": "fat", "group_column": "site", "features": "3990:3940", "scale": "center"}
    fields["n_components"] = 2
    first = ok(client.post("/train", files=upload({"old": old}, ""), data=fields), 201)
    both, like = upload({"old": old, "new": new}, ""), {"like": first["model_id"], "seed": 3}
    updated = ok(client.post("/train", files=both, data=like), 201)
    whole = upload({"all": FRAME.assign(site=IDS).to_csv(index=False)}, "")
    clean = ok(client.post("/train", files=whole, data=fields | {"seed": 3}), 201)
    assert updated["options"] == clean["options"]
    for part in ("validation", "n_features"):
        assert_same(updated[part], clean[part])
    assert ok(client.post("/preview", files=both, data={"like": like["like"]}))["n_features"] == 26
    assert client.post("/train", files=both, data=like, headers=ASYNC).status_code == 202

    as_json = {"X": X, "y": FAT, "feature_names": AXIS.tolist(), "like": like["like"]}
    assert ok(client.post("/train", json=as_json), 201)["n_features"] == 26
    moved = {name: opus(X[row], AXIS + 0.2) for row, name in enumerate(SCANS)}
    sheet = "ID,fat,site\n" + "".join(f"{a},{b},{a}\n" for a, b in zip(IDS, FAT, strict=True))
    resampled = ok(client.post("/train", files=upload(moved, sheet), data=like), 201)
    assert resampled["n_features"] == 26
    assert "resampled" in [warning["code"] for warning in resampled["warnings"]]
    refused(client.post("/train", json=as_json | {"like": "absent"}), 404, "not_found")


def test_the_client_takes_folders_patterns_and_lists(lab, folder, monkeypatch):
    model = lab.train(folder, samples=folder / "fat.csv", target="fat")
    monkeypatch.chdir(folder)
    assert lab.predict(model, "s*.[01]", average=True).replicates == [2] * 8
    assert lab.predict(model, ["s9.2", folder / "s10.0", "s9.2"]).sample_ids == ["s9", "s10"]
    assert lab.preview(".", samples="fat.csv").spectra.values == X
    assert lab.train(FRAME, like=model.model_id).validation.n_groups == 8
    with pytest.raises(FileNotFoundError):
        lab.predict(model, "*.spc")


def test_the_command_takes_them_too(plserve, folder, name):
    fields = ["--samples", folder / "fat.csv", "--target", "fat"]
    shown = plserve("train", folder, *fields, "--dry-run").out
    assert "24 samples in 8 groups" in shown and "3922 to 4000 cm-1" in shown
    plserve("train", folder, *fields, "--alias", name)
    assert "Replicates" in plserve("predict", name, *folder.glob("s5.*"), "--average").out
    kept = plserve("predict", name, folder, "-o", folder / "s5.0", "--force", code=2)
    assert "is an input" in kept.err
