"""Labels and batches, by every way in."""

import csv
import io

import numpy as np
import openpyxl
import pytest

from tests.service.api.helpers import ok

NAMES = ["M1", "M2", "M3"]
LABELS = {"M1": "=1+1", "M2": "oxoglutaric acid", "M3": None}
PEAKS = [["Idx", "Name", "Label", "mz"], [1, "M2", "oxoglutaric acid", 145.01]]
PEAKS += [[2, "M1", "=1+1", 53.5], [3, "M3", None, 88], [4, "M9", "not measured", 7]]
X = (np.random.default_rng(0).normal(10, 1, (12, 3)) + 4 * (np.arange(12) % 2)[:, None]).tolist()
Y, PLATES = ["a", "b"] * 6, [1] * 6 + [2] * 6
TABLE = [["id", "class", "plate", *NAMES]]
TABLE += [[f"s{at}", Y[at], PLATES[at], *row] for at, row in enumerate(X)]


def text(rows, delimiter=","):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(rows)
    return file.getvalue().encode()


def workbook():
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, TABLE), (book.create_sheet("Peak"), PEAKS)):
        for row in rows:
            sheet.append(row)
    book["Peak"]["C3"].data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def upload(client, file=None, variables=None, **fields):
    files = {"file": file or text(TABLE)}
    fields |= {"target": "class", "batch_column": "plate"}
    (files if isinstance(variables, bytes) else fields)["variables"] = variables or ""
    return client.post("/train", files=files, data=fields)


def features(client, answer):
    return ok(client.get(f"/models/{ok(answer, 201)['model_id']}/features"))


def by_name(table, values):
    return dict(zip(table["feature_names"], values, strict=True))


@pytest.mark.parametrize("way", ["sheet", "file", "json", "like", "export"])
def test_every_way_in_gives_the_same_labels_notes_and_batches(client, way):
    described = {name: {"label": label, "mz": mz} for _, name, label, mz in PEAKS[1:]}
    body = {"X": X, "y": Y, "feature_names": NAMES, "batches": PLATES, "variables": described}
    if way == "sheet":
        answer = upload(client, workbook(), "Peak")
    elif way == "json":
        answer = client.post("/train", json=body)
    else:
        answer = upload(client, variables=text(PEAKS, "\t"), alias="first")
    if way == "like":
        answer = client.post("/train", files={"file": text(TABLE)}, data={"like": "first"})
    elif way == "export":
        answer = client.post("/models/import", json=ok(client.get("/models/first/export")))
    table = features(client, answer)
    assert by_name(table, table["labels"]) == LABELS
    assert by_name(table, table["notes"]["mz"]) == {"M1": "53.5", "M2": "145.01", "M3": "88"}
    samples = ok(client.get(f"/models/{table['model_id']}/samples"))
    assert samples["batches"] == list(map(str, PLATES))


def test_labels_reach_the_panel_the_components_and_the_reasons(client):
    fields = {"panel": "2", "preprocess": '[{"step": "log"}]', "alias": "m"}
    labels = {name: f"acid {name[1]}" for name in NAMES}
    panel = ok(upload(client, variables=text(labels.items()), **fields), 201)["panel"]
    expected = [labels[name] for name in panel["features"]]
    assert panel["labels"] == ok(client.get("/components?model_id=m"))["labels"] == expected
    reasons = ok(client.post("/predict?model_id=m", json={"X": [[-1, 10], [1e3, 0.1]]}))["reasons"]
    assert all(f"{panel['features'][0]} ({expected[0]})" in " ".join(each) for each in reasons)


def test_new_columns_follow_the_old_and_labels_are_no_formulas(client):
    ok(upload(client, variables=text(PEAKS), alias="m"), 201)
    reply = client.get("/models/m/features", headers={"Accept": "text/csv"})
    rows = list(csv.DictReader(io.StringIO(reply.text)))
    added = ["label", "p_value", "fold_change", "auc", "note_Idx", "note_mz"]
    assert list(rows[0])[-7:] == ["model_id", *added]
    assert {row["feature"]: row["label"] for row in rows}["M1"] == "'=1+1"


@pytest.mark.parametrize(
    ("rows", "label", "warnings"),
    [
        ([["M1", "urea"], ["M2", "b"], ["M3", "c"]], "urea", []),
        ([["id", "Pathway", "Gene Symbol"], ["M1", "x", "TP53"]], "TP53", ["variables_not_listed"]),
        ([["", "mz", "rt"], *([name, 53.1, 60] for name in NAMES)], None, ["no_labels"]),
    ],
)
def test_the_column_of_labels_is_found_or_missed_aloud(client, rows, label, warnings):
    answer = upload(client, variables=text(rows))
    table = features(client, answer)
    assert by_name(table, table["labels"] or [None] * 3)["M1"] == label
    assert [warning["code"] for warning in answer.json()["warnings"]] == warnings


@pytest.mark.parametrize(
    ("file", "variables", "cause"),
    [
        (None, "peaks.csv", "no workbook was sent"),
        (workbook, "Peaks", "'Peak'"),
        (None, text([["name", "label"], ["X1", "urea"]]), "'X1'"),
        (None, text([["name", "label"], ["M1", "urea"], ["M1", "serine"]]), "'serine'"),
    ],
)
def test_unusable_variables_are_refused_with_the_cause(client, file, variables, cause):
    problem = ok(upload(client, file and file(), variables), 422)
    assert problem["field"] == "variables" and cause in problem["detail"]
