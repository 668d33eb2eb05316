"""Which column is what: IDs, targets, features, a second file, a model's guidance."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plserve.readers.payload import Expected
from plserve.schemas.data_fields import Columns
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import codes, form, read, rewritten, workbook

TABLE = "id,y,batch,w,note,a,b,c\ns1,1.5,01,1,ok,1,2,3\ns2,2.5,02,0.5,,4,5,6\n"
GENES = "gene\ts1\ts2\ts3\ng1\t1\t2\t3\ng2\t4\t5\t6\n"


def test_each_column_gets_its_part():
    data, columns = form(TABLE, target="y", group_column="batch", weight_column="w").read()
    assert (data.y, data.groups, data.target_names) == ([1.5, 2.5], ["01", "02"], ["y"])
    assert (data.sample_weight.tolist(), codes(data)) == ([1, 0.5], ["text_columns_ignored"])
    assert columns == Columns(
        id="id",
        target=["y"],
        group="batch",
        weight="w",
        ignored=["note"],
        n_ignored=1,
        first_feature="a",
        last_feature="c",
        missing_values=[],
    )


@pytest.mark.parametrize(
    ("file", "fields", "names"),
    [
        (TABLE, {"features": "a:c", "ignore": "b"}, ["a", "c"]),
        (TABLE, {"features": '["C", "a"]'}, ["c", "a"]),
        (TABLE, {"features": "y:w", "target": "y"}, ["batch", "w"]),
        (TABLE, {"ignore": ["y", "batch", "w"]}, ["a", "b", "c"]),
        (
            "id,PC 34:1,PC 34:2,x\ns1,1,2,3\n",
            {"features": "PC 34:1:PC 34:2"},
            ["PC 34:1", "PC 34:2"],
        ),
        ("id;1100,0;1102,5;9\ns1;1;2;3\n", {"features": "1100:1102.50"}, ["1100,0", "1102,5"]),
        ("id,a,a,empty\ns1,1,2,\n", {}, ["a", "a"]),
        ("NO,ID1,lipid\n1.5,2,3\n2.5,3,4\n", {}, ["NO", "ID1", "lipid"]),
        ("id,Run date,PatientID,a\ns1,45323,17,1\n", {}, ["a"]),
    ],
)
def test_features(file, fields, names):
    assert read(file, **fields).feature_names == names


@pytest.mark.parametrize(
    ("file", "fields", "ids"),
    [
        ("Sample No,a\n1,1\n2,2\n", {}, ["1", "2"]),
        ("sample_id,a\n1.10,1\n1e3,2\n", {}, ["1.10", "1e3"]),
        ("Flask,a\n007,1\n010,2\n", {}, ["007", "010"]),
        ("No.,a\n1,1\n2,2\n", {}, ["1", "2"]),
        (",a\n5,1\n6,2\n", {}, ["5", "6"]),
        ("a,Sample ID\n1.5,11\n2.5,12\n", {}, ["11", "12"]),
        ("a,Flask\n1,11\n2,12\n", {"id_column": "flask"}, ["11", "12"]),
        ('id,a\nNA,1\n,2\n"x,\n""y""",3\n', {}, ["NA", "row 3", 'x, "y"']),
        ("a\n1\n2\n", {}, None),
        (workbook([["Sample", "a"], [7, 1], [123456789012345, 2]]), {}, ["7", "123456789012345"]),
        (workbook([["Day", "a"], [datetime.date(2026, 1, 2), 1]]), {}, ["2026-01-02"]),
    ],
    ids=range(11),
)
def test_ids_stay_text_and_never_become_a_feature(file, fields, ids):
    for expected in (None, Expected(feature_names=["a"]), Expected(feature_names=None)):
        data = read(file, expected, **fields)
        assert (data.sample_ids, data.feature_names) == (ids, ["a"])


@pytest.mark.parametrize(
    ("cells", "fields", "y"),
    [
        (["0", "1", ""], {}, [0, 1, None]),
        (["1", "2.5", "NA"], {}, [1.0, 2.5, None]),
        (["TRUE", "false", ""], {}, [True, False, None]),
        (["01", "02", "10"], {}, ["01", "02", "10"]),
        (["é", "e\u0301", " b "], {}, ["é", "é", "b"]),
        (["low", "high", "0"], {}, ["low", "high", "0"]),
        (["1", "2", "2b"], {"task": "classification"}, ["1", "2", "2b"]),
        (["1.5", "2", "QC"], {"exclude_labels": "QC"}, [1.5, 2.0, "QC"]),
        (["1", "2", "1"], {"classes": '["2", "1"]'}, ["1", "2", "1"]),
    ],
)
def test_targets_get_the_type_that_json_would_give(cells, fields, y):
    file = "id,y,a\n" + "".join(f"s{at},{cell},1\n" for at, cell in enumerate(cells))
    assert repr(read(file, target="y", **fields).y) == repr(y)


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("id,y,a\ns1,1.5,1\ns2,<LOD,1\ns3,2,1\n", {"target": "y"}, "B3.*`task`"),
        (TABLE, {"target": "y", "features": '["y", "a"]'}, "Take it off"),
        (TABLE, {"ignore": "nothing"}, "no column 'nothing'"),
        (TABLE, {"target": "y", "group_column": "note"}, "'s2' has no group"),
        ("Wine,88.1,70.2,93.5\ns1,1,2,4\ns2,3,2,1\n", {}, "Set `header`"),
        (GENES, {"samples": "id,y\nt1,a\n", "target": "y"}, "No sample of the table"),
        (GENES, {"samples": "id,y\ns1,a\ns1,b\n", "target": "y"}, "'s1' more than once"),
        (GENES, {"samples": b"id,y\n\xe9,a\n", "target": "y"}, "In the `samples` file"),
    ],
)
def test_faults_are_explained(file, fields, message):
    with pytest.raises(UnusableInput, match=message):
        read(file, **fields)


@pytest.mark.parametrize(
    ("file", "fields", "names", "n"),
    [
        ("1.5,2,9\n4,5,7\n", {}, None, 2),
        ("s1,1.5,2,9\ns2,4,5,7\n", {}, None, 2),
        ("0,1,2\n4,5,7\n", {}, ["0", "1", "2"], 1),
        ("Spectra\nSample,900,950\ns1,4,5\n", {}, ["900", "950"], 1),
        ("88.1,70.2\n4,5\n", {"header": "true"}, ["88.1", "70.2"], 1),
        ("0,1,2\n4,5,7\n", {"header": "false"}, None, 2),
    ],
)
def test_a_first_row_of_numbers(file, fields, names, n):
    data = read(file, **fields)
    assert (data.feature_names, len(data.X)) == (names, n)


def test_a_label_merged_over_replicates_belongs_to_each():
    book = workbook([["id", "y", "a"], ["s1", "red", 1], ["s2", None, 2], ["s3", None, 3]])
    merged = b'</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>'
    book = rewritten(book, lambda xml: xml.replace(b"</sheetData>", merged))
    assert read(book, target="y").y == ["red", "red", None]


def test_several_targets():
    assert_array_equal(read(TABLE, target=["c", "y"]).y, [[3, 1.5], [6, 2.5]])


@pytest.mark.parametrize(
    "samples",
    [
        "id,y,pair\nS3,c,2\nextra,z,9\ns1,a,1\n",
        "Plate 4\n\ny;tube;pair\nc;s3;2\na;s1;1\na;s1;1\n",
        workbook([["id", "y", "pair"], ["s3", "c", 2], ["s1", "a", 1]]),
    ],
    ids=["csv", "IDs in second column", "workbook"],
)
def test_a_samples_file_is_joined_on_id(samples):
    data = read(GENES, samples=samples, target="y", group_column="pair")
    assert (data.y, data.groups, data.sample_ids) == (
        ["a", None, "c"],
        ["1", "", "2"],
        ["s1", "s2", "s3"],
    )
    assert (data.X.tolist(), codes(data)) == ([[1, 4], [2, 5], [3, 6]], ["samples_not_listed"])


def test_a_model_takes_its_columns_and_no_other_can_spoil_the_reading():
    file = "b,y,junk,A\n1,9,<LOD,2\n,8,3,4\n,7,3,5\n"
    data = read(file, Expected(feature_names=["a", "b"], target_names=["y"]))
    assert_array_equal(data.X, [[2, 1], [4, np.nan], [5, np.nan]])
    assert data.warnings[0].message.endswith("ignored: 'junk'.")


def test_a_model_without_names_goes_by_position():
    data = read("id,y,a,b,note\ns1,9,,2,ok\n", Expected(feature_names=None, target_names=["y"]))
    assert_array_equal(data.X, [[np.nan, 2]])


def test_an_evaluation_reads_the_models_target_as_its_classes_are_typed():
    model = {"feature_names": ["a"], "target_names": ["Y"], "labelled": True}
    assert read("y,a\n1,5\n", Expected(classes=["1", "x"], **model)).y == ["1"]
    assert read("y,a\n1,5\n", Expected(classes=[1, 2], **model)).y == [1]
    assert read("z,a\n2,5\n", Expected(**model), target="z").y == [2]


def test_a_test_table_follows_the_training_table():
    found = form(TABLE, target="y", features="a:b", group_column="batch", test="b,a,y\n1,2,3.5\n")
    data, _ = found.test.read()
    assert (data.X.tolist(), data.y) == ([[2, 1]], [3.5])


def test_a_preview_needs_no_target_and_reports_a_fault():
    preview = form(workbook([["id", "y", "a"], ["s1", "r", 1], ["s2", "w", "<1"]], [])).preview()
    assert (preview.column_names, preview.text_columns) == (["id", "y", "a"], ["id", "y"])
    assert (preview.sheets, preview.sheet) == (["Plate 1", "Plate 2"], "Plate 1")
    assert (preview.n_samples, preview.n_features, preview.sample_ids) == (2, 1, ["s1", "s2"])
    assert "C3" in preview.problem


def test_a_preview_finds_samples_in_columns_by_their_row_of_labels():
    preview = form("Sample,s1,s2\nwine,red,white\nFe,1,2\nCu,3,4\n").preview()
    assert (preview.orientation, preview.text_columns) == ("columns", ["Sample", "wine"])


def test_a_wide_preview_is_capped_but_keeps_text_columns():
    names = [f"f{at}" for at in range(2000)]
    row = ["1"] * 1000 + ["red"] + ["1"] * 999
    preview = form(",".join(names) + "\n" + ",".join(row)).preview()
    assert (preview.n_columns, len(preview.column_names)) == (2000, 501)
    assert preview.text_columns == ["f1000"]


@pytest.mark.parametrize("heading", ["id", "tube", "Sample No"])
@pytest.mark.parametrize("counter", ["", "run order", "Unnamed: 0"])
def test_a_sheet_is_not_joined_on_a_counter_that_has_the_same_numbers_as_the_ids(counter, heading):
    samples = f"{counter},{heading},y\n1,3,30\n2,1,10\n3,2,20\n"
    assert read("tube,a\n1,1.5\n2,3.5\n3,5.5\n", samples=samples, target="y").y == [10, 20, 30]


def test_of_two_columns_of_ids_a_sheet_is_joined_on_the_one_that_the_table_has_too():
    samples = "Patient ID,sample id,y\n1,3,30\n2,1,10\n3,2,20\n"
    assert read("Sample ID,a\n1,1.5\n2,3.5\n3,5.5\n", samples=samples, target="y").y == [10, 20, 30]


def test_a_counter_does_not_stand_in_for_the_ids_of_a_sheet_that_lacks_a_sample():
    data = read(
        "id,a\n1,1.5\n2,3.5\n3,5.5\n", samples=",id,y\n1,3,30\n2,1,10\n3,4,40\n", target="y"
    )
    assert (data.y, codes(data)) == ([10, None, 30], ["samples_not_listed"])


@pytest.mark.parametrize("name", ["Ble\u0301 1", "Blé\u00a01", "Blé  1"])
def test_ids_that_look_the_same_are_joined(name):
    data = read("id,a\nBlé 1,1.5\ns2,2\n", samples=f"id,y\ns2,b\n{name},a\n", target="y")
    assert (data.y, data.sample_ids, codes(data)) == (["a", "b"], ["Blé 1", "s2"], [])


def test_a_no_break_space_makes_no_second_class_or_group():
    file = "id,y,lot,a\ns1,red wine,lot 1,1.5\ns2,red\u00a0wine,lot\u202f1,2.5\n"
    data = read(file, target="y", group_column="lot")
    assert (data.y, data.groups) == (["red wine"] * 2, ["lot 1"] * 2)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ("", "^In the `samples` file: The table is empty"),
        ("id,y\n", "^In the `samples` file: .* no samples"),
        ("id,y\ns1,1.5\ns2,#DIV/0!\ns3,2\n", "^In the `samples` file: Cell B3"),
        ("wine,y\nred,1.5\nred,2.5\n", "^No sample of the table"),
    ],
)
def test_a_fault_of_the_samples_file_names_that_file_and_the_cause(samples, message):
    with pytest.raises(UnusableInput, match=message):
        read(GENES, samples=samples, target="y")


@pytest.mark.parametrize(
    ("samples", "fields", "option"),
    [
        ("id,y,y\ns1,1,1\ns2,2,2\ns3,3,3\n", {}, "target"),
        ("id\ty\ns1\t1,228\ns2\t850\ns3\t900\n", {}, "decimal"),
        ("id,y,lot\ns1,1,a\ns2,2,\ns3,3,b\n", {"group_column": "lot"}, "group_column"),
    ],
)
def test_a_fault_that_names_an_option_also_names_the_samples_file(samples, fields, option):
    with pytest.raises(UnusableInput, match=r"^In the `samples` file: ") as caught:
        read({"genes.tsv": GENES}, samples=samples, target="y", **fields)
    assert caught.value.field == option


def test_a_column_is_found_however_its_accents_are_stored():
    composed, apart = "mati\u00e8re", "Matie\u0300re"
    for header, target in (composed, apart), (apart, composed):
        assert read(f"id,{header},a\ns1,1.5,1\ns2,2.5,2\n", target=target).y == [1.5, 2.5]


def test_two_columns_that_pair_the_samples_differently_are_refused_unless_one_is_named():
    file = "id,a\n" + "".join(f"{n},{n}.5\n" for n in range(1, 7))
    samples = "order,flask,y\n1,3,30\n2,1,10\n3,2,20\n4,5,50\n5,4,40\n6,9,90\n"
    with pytest.raises(UnusableInput, match="both 'order' and 'flask' could hold"):
        read(file, samples=samples, target="y")
    assert read(file, samples=samples, target="y", id_column="flask").y == [
        10,
        20,
        30,
        40,
        50,
        None,
    ]


def test_two_columns_that_pair_the_samples_alike_leave_no_doubt():
    samples = "file,copy,y\ns2.raw,s2.mzML,20\ns1.raw,s1.mzML,10\n"
    assert read("id,a\ns1,1.5\ns2,2.5\n", samples=samples, target="y").y == [10, 20]


def test_a_label_takes_the_spelling_of_the_known_class_that_looks_the_same():
    classes = ["red\u00a0wine", "ros\u00e9"]
    file = "id,y,a\ns1,red\u00a0wine,1.5\ns2,red wine,2.5\ns3,rose\u0301,3.5\n"
    assert read(file, target="y", classes=classes).y == [classes[0], *classes]
