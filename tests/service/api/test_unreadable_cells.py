"""A cell that holds no number rejects one new sample, and stops a training."""

import pytest

from tests.service.api.helpers import assert_same, ok, predict, quantities, refused, train
from tests.service.readers.uploads import rewritten, workbook

NAMES = list("abcd")
GOOD = [0.5, 0.25, 0.0, 0.125]


def csv(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


def as_table(write):
    return lambda X: {"files": {"file": ("plate", write([NAMES, *X]))}}


BODIES = {
    "csv": as_table(csv),
    "xlsx": as_table(workbook),
    "matrix": lambda X: {"json": {"X": X}},
    "records": lambda X: {"json": {"X": [dict(zip(NAMES, row, strict=True)) for row in X]}},
}


@pytest.fixture
def model(client):
    train(client, quantities(), feature_names=NAMES, preprocess=[{"step": "impute"}], alias="m")


def send(client, content):
    return ok(client.post("/predict?model_id=m", files={"file": ("plate", content)}))


@pytest.mark.parametrize("form", BODIES)
def test_only_its_own_row_is_rejected(client, model, form):
    cells = ["<LOD", "#DIV/0!", "inf"]
    X = [GOOD, *([0.5, cell, 0.0, 0.125] for cell in cells), GOOD]
    found = ok(client.post("/predict?model_id=m", **BODIES[form](X)))
    assert found["status"][1:4] == ["rejected"] * 3
    assert all(cell in why[0] for cell, why in zip(cells, found["reasons"][1:4], strict=True))
    assert_same(found["values"][::4], predict(client, "m", [GOOD] * 2)["values"])


@pytest.mark.parametrize("form", BODIES)
def test_training_names_the_cell(client, form):
    X = quantities()["X"]
    X[3][1] = "<LOD"
    body = BODIES[form](X)
    body.get("json", body.setdefault("data", {})).update(engine="pca")
    assert "'<LOD'" in ok(client.post("/train", **body), 422)["detail"]


def test_text_in_a_column_that_the_model_lacks_does_no_harm(client, model):
    found = predict(client, "m", [["note", *GOOD]], feature_names=["remark", *NAMES])
    assert_same(found["values"], predict(client, "m", [GOOD])["values"])


@pytest.mark.parametrize("first", ["s1", "17"])
@pytest.mark.parametrize(
    ("last", "is_sample"),
    [
        ("QC blank,,,,", True),
        ("\nSolvent blank 2,,,,", True),
        ("QC blank plate 3 rack 2,,,,", True),
        ("Patient 12 repeat,,,,", True),
        ("End of report,,,,", False),
        ("Operator: AB,,,,", False),
        ("\nLab Berlin,,,,", False),
    ],
)
def test_a_last_sample_without_values_gets_an_answer(client, model, first, last, is_sample):
    found = send(client, f"id,a,b,c,d\n{first},1,0,0,0\n{first}1,0,1,0,0\n{last}\n")
    assert found["status"][2:] == ["rejected"] * is_sample


def test_a_row_of_units_is_no_sample(client, model):
    files = {"file": ("plate", "id,a,b,c,d\n,mM,mM,mM,mM\ns1,1,0,0,0\ns2,0,1,0,0\n")}
    problem = refused(client.post("/predict?model_id=m", files=files), 422, "text_in_numbers")
    assert "row of units" in problem["detail"]
    found = send(client, "id,a,b,c,d\ns0,<LOD,<LOD,<LOD,<LOD\ns1,1,0,0,0\ns2,0,1,0,0\n")
    assert [status == "rejected" for status in found["status"]] == [True, False, False]


def with_formula(rows, result=b"", stale=True):
    """openpyxl stores no result; XlsxWriter stores 0; Excel stores it and clears the request."""

    def change(xml):
        for empty in (b"<v></v>", b"<v />", b"<v/>"):
            xml = xml.replace(empty, b"<v>%b</v>" % result)
        return xml if stale else xml.replace(b'fullCalcOnLoad="1"', b"")

    return rewritten(workbook(rows), change)


@pytest.mark.parametrize(
    ("result", "stale", "rejected"),
    [(b"", True, True), (b"", False, True), (b"0", True, True), (b"0", False, False)],
)
def test_a_formula_needs_a_result(client, model, result, stale, rejected):
    found = send(client, with_formula([NAMES, GOOD, GOOD, [1, 0, 0, "=A3*0"]], result, stale))
    assert [status == "rejected" for status in found["status"]] == [False, False, rejected]


@pytest.mark.parametrize("place", range(3))
def test_training_refuses_a_whole_column_of_uncomputed_formulas(client, place):
    rows = [[f"s{n}", "ab"[n % 2], n / 3, n % 3] for n in range(8)]
    for row in rows:
        row[place] = "=D2"
    files = {"file": ("t", with_formula([["id", "y", "u", "v"], *rows], b"0"))}
    reply = client.post("/train", files=files, data={"target": "y"})
    assert f"Cell {'ABC'[place]}2" in refused(reply, 422, "uncomputed_formula")["detail"]


def test_hidden_rows_and_columns_are_named_if_used(client, model):
    columns = (
        b'<cols><col min="2" max="3" hidden="1"/><col min="5" max="9" hidden="true"/></cols>'
        b"<sheetData>"
    )
    book = rewritten(
        workbook([[*NAMES, "spare"], *[[*GOOD, "x"]] * 3]),
        lambda xml: (
            xml.replace(b'<row r="3"', b'<row r="3" hidden="1"')
            .replace(b'<row r="4"', b'<row r="4" hidden="false"')
            .replace(b"<sheetData>", columns)
        ),
    )
    warnings = {notice["code"]: notice["message"] for notice in send(client, book)["warnings"]}
    assert "used: '3'." in warnings["hidden_rows"]
    assert "'B'" in warnings["hidden_columns"] and "'E'" not in warnings["hidden_columns"]
