"""One small table, in the forms in which labs save it."""

import datetime
import gzip
import io
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plserve.errors import TooLarge
from plserve.readers.formats.text.delimited import read_delimited
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Expected
from plserve.readers.tables.layout import find_table
from plserve.schemas.requests import TableFields
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import codes, form, read, rewritten, workbook

NAMES = ["Fe", "Cu", "Zn µg"]
IDS = ["s1", "s2", "s3", "s4"]
Y = ["red", "white", "red", "white"]
X = [[1.5, 1234.25, -3.0], [2.125, 20.0, np.nan], [0.1, 7e-05, 6.0], [4.0, 5.5, 1234567.0]]
ROWS = [["id", "wine", *NAMES]] + [
    [name, label, *("" if np.isnan(value) else value for value in row)]
    for name, label, row in zip(IDS, Y, X, strict=True)
]
COLUMNS = [list(column) for column in zip(*ROWS, strict=True)]


def text(rows=ROWS, separator=",", number=repr, word=str):
    def cell(value):
        return word(value) if isinstance(value, str) else number(value)

    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def in_quotes(value):
    return f'"{value}"'


CLEAN = text()
FORMS = {
    "clean": CLEAN,
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "semicolons": text(separator=";"),
    "decimal commas": text(separator=";").replace(".", ","),
    "tabs and decimal commas": text(separator="\t").replace(".", ","),
    "quoted decimal commas": text(number=lambda v: in_quotes(v).replace(".", ",")),
    "thousands points": text(separator=";", number=german),
    "thousands commas": text(number=lambda v: f'"{v:,}"'),
    "thousands spaces": text(separator=";", number=german).replace(".", "\u00a0"),
    "typographic minus": CLEAN.replace("-3", "\u22123"),
    "all quoted": text(number=in_quotes, word=in_quotes),
    "wrapped for Excel": text(number=lambda v: f'="{v}"', word=lambda v: f'="{v}"'),
    "wrapped and quoted": text(word=lambda v: f'"=""{v}"""'),
    "spaces around": text(separator=" , "),
    "spaces before quotes": text(separator=", ", word=in_quotes),
    "R's write.table": text(separator=" ", word=in_quotes).removeprefix('"id" '),
    "short header": text(separator="\t").removeprefix("id\t"),
    "empty corner": CLEAN.removeprefix("id"),
    "pandas index": text([[at - 1 if at else "", *row] for at, row in enumerate(ROWS)]),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "no last line end": CLEAN.rstrip(),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": 'sep=,\nRun 7, 5" column\nTarget,wine\nGain,4\n\n' + CLEAN,
    "padded titles": "Export,,,,\nDate,2026-01-01,By,AB,\n" + CLEAN,
    "long preamble": "key,1\n" * 150 + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading empty column": text([["", *row] for row in ROWS]),
    "footer": CLEAN + "\nExported by: AB\nSamples,4\nEND\n",
    "totals": CLEAN + "Mean,,1,2,3\nSD,,1,1,1\n",
    "comment": CLEAN.replace("s3", "# second day\ns3"),
    "repeated header": CLEAN.replace("s3", text(ROWS[:1]) + "s3"),
    "NA": CLEAN.replace("20.0,", "20.0,#N/A"),
    "letter case": CLEAN.replace("wine", " Wine "),
    "columns": text(COLUMNS),
    "columns under a title": "Export\n\n" + text(COLUMNS),
    "columns, short header": text(COLUMNS).removeprefix("id,"),
    "columns, described": text([[row[0], "about", *row[1:]] for row in COLUMNS]),
    "workbook": workbook(ROWS),
    "workbook, broken header": workbook([["id", "wine", "Fe", "Cu", "Zn\nµg"], *ROWS[1:]]),
    "workbook, offset": workbook([["Export"], [], *([None, *row] for row in ROWS)]),
    "workbook, columns": workbook(COLUMNS),
    "workbook, as text": workbook([list(map(str, row)) for row in ROWS]),
    "workbook, empty first sheet": workbook([], ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_trains_on_the_same_data(name):
    data = read(FORMS[name], target="wine")
    assert (data.feature_names, data.sample_ids, data.y) == (NAMES, IDS, Y)
    assert_array_equal(data.X, X)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_predicts_on_the_same_data(name):
    data = read(FORMS[name], Expected(feature_names=["zn µg", "Fe"], target_names=["wine"]))
    assert (data.feature_names, data.sample_ids, data.y) == (["zn µg", "Fe"], IDS, None)
    assert_array_equal(data.X, np.array(X)[:, [2, 0]])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (CLEAN.replace("20.0", "<LOD"), "D3 .row 3, 'Cu'. holds '<LOD'.*`missing_values`"),
        (text(COLUMNS).replace("20.0", "inf"), "C4 .row 4, 'Cu'. holds 'inf'"),
        ("id,wine,a\ns1,r,<1\ns2,w,<1\ns3,r,2\n", "C2.*not a number"),
        (CLEAN.replace("s1", ",,mg,mg,mg\ns1"), "row of units"),
        (CLEAN.replace("1.5", "1,5"), "Row 2 has 6 cells, but the header in row 1 has 5"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("1.5", "1,5").replace("\n", ",\n"), "F2.*no name"),
        (CLEAN[:-15], "Row 5 has 3 of the table's 5 cells"),
        (CLEAN.replace("1.5,", "").replace("\n", ",\n"), "Row 2 has 5 of"),
        (CLEAN.replace("s2", '"s2'), "line 3 of the file is never closed"),
        (CLEAN.encode("cp1252"), "Line 1.*`encoding`"),
        (CLEAN.replace("wine", "wines"), "Did you mean 'wines'"),
        (CLEAN.replace("Fe", "wine"), "several columns named 'wine'"),
        (text(ROWS[:1]), "no samples"),
        ("id,wine\ns1,red\n", "no columns of numbers"),
        (CLEAN.replace("20.0", '"1,234"'), "D3.*`decimal`"),
        ("id;wine;a\ns1;r;1.234\ns2;w;987\n", "C2.*`decimal`"),
        ("id\twine\ta\ns1\tr\t1,234\ns2\tw\t987\n", "C2.*`decimal`"),
        (workbook([*ROWS, ["s5", "red", datetime.date(2026, 5, 1), 1, 1]]), "holds '2026-05-01'"),
        (workbook([*ROWS, ["s5", "red", "#DIV/0!", 1, 1]]), "holds '#DIV/0!'"),
        (workbook([["Cover"], ["Notes"]], ROWS), "`sheet` may be 'Plate 1', 'Plate 2'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_safely_is_explained(file, message):
    with pytest.raises(UnusableInput, match=message):
        read(file, target="wine")


@pytest.mark.parametrize(
    ("file", "fields", "values"),
    [
        ("id;a\ns1;1,234\ns2;987\n", {}, [1.234, 987]),
        ("id;a\ns1;1,234\ns2;987\n", {"decimal": "."}, [1234, 987]),
        ("id;a\ns1;1.234\ns2;987\n", {"decimal": ","}, [1234, 987]),
        ("id;a\ns1;1.234\ns2;1.000,5\n", {}, [1234, 1000.5]),
        ('id,a\ns1,"1,234"\ns2,"1,000,000"\n', {}, [1234, 1e6]),
        (
            "id,a\ns1,<lod\ns2,-999.0\ns3,1\n",
            {"missing_values": ["<LOD", "-999"]},
            [np.nan] * 2 + [1],
        ),
        ("id,é\ns1,1\n".encode("cp1252"), {"encoding": "cp1252"}, [1]),
        (workbook([["id", "a"], ["s1", 1.234], ["s2", "2,5"]]), {"decimal": ","}, [1.234, 2.5]),
        (workbook(ROWS, [["id", "a"], ["s1", 9]]), {"sheet": "plate 2"}, [9]),
    ],
    ids=range(9),
)
def test_numbers_follow_the_evidence_or_the_fields(file, fields, values):
    assert_array_equal(read(file, **fields).X[:, 0], values)


def test_a_last_sample_or_gene_named_max_is_no_summary():
    assert read(CLEAN + "Max,red,1,2,3\n", target="wine").sample_ids == [*IDS, "Max"]
    assert read(CLEAN + "Max,,1,2,3\n", target="wine").sample_ids == IDS
    assert read(text(COLUMNS) + "MAX,1,2,3,4\n", target="wine").feature_names == [*NAMES, "MAX"]


def test_the_features_settle_the_decimal_mark_of_the_target():
    assert read("id;y;a\ns1;1.125;0.5\n", target="y").y == [1.125]


def test_with_samples_in_columns_ignore_takes_rows_and_columns():
    data = read(
        "gene,Length,s1\ng1,900,1\ng2,80,2\n", orientation="columns", ignore=["length", "g1"]
    )
    assert (data.sample_ids, data.X.tolist()) == (["s1"], [[2]])


def test_a_last_sample_without_values_is_no_footer():
    data = read(CLEAN + "s5,,,,\nChecked by AB,,,,\n", target="wine")
    assert (data.sample_ids, codes(data)) == ([*IDS, "s5"], ["rows_skipped"])


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setattr("plserve.readers.formats.text.delimited._CELLS_PER_BLOCK", 5000)


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("shape", [(5200, 4), (4, 3000)])
@pytest.mark.parametrize("ending", ["", "\n\n", "\nEnd of report\n"])
def test_long_and_wide_tables_are_read_exactly(shape, separator, ending, in_blocks):
    rng = np.random.default_rng(1)
    values = rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, size=shape)
    ids = [f"{number:05}" for number in range(len(values))]
    values[-2, 1] = np.nan
    rows = [["Tube", *(f"f{at}" for at in range(shape[1])), "y"]]
    rows += [[name, *row, "a"] for name, row in zip(ids, values.tolist(), strict=True)]
    file = ("Title\n" + text(rows, separator) + ending).replace("\n", "\r\n")
    file = file.replace(".", ",") if separator == ";" else file
    data = read(file, target="y")
    assert_array_equal(data.X, values)
    assert (data.sample_ids, set(data.y)) == (ids, {"a"})
    with pytest.raises(UnusableInput, match=f"C{len(values) + 1} .*holds 'n.d.'"):
        read(file.replace("nan", "n.d."), target="y")


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "-nan", "#N/A", " "])
def test_gaps_and_codes_late_in_a_long_table(cell, in_blocks):
    X = np.random.default_rng(2).integers(9, size=(5200, 6)) + 0.5
    rows = [[str(at), "10", *map(str, row)] for at, row in enumerate(X)]
    rows[4000][:3], X[4000, 0] = ["NA", "01", cell], np.nan
    data = read(text([["id", "y", *"abcdef"], *rows]), target="y")
    assert_array_equal(data.X, X)
    assert (data.sample_ids[4000], data.y[3999:4001]) == ("NA", ["10", "01"])


def test_late_in_a_long_table_a_row_of_na_is_a_sample_and_infinity_a_fault(in_blocks):
    file = "a,b\n" + "1.5,2.5\n" * 5200
    assert len(read(file + "NA,NA\n,\n1,2\n").X) == 5202
    with pytest.raises(UnusableInput, match=r"B5202 .*holds 'inf'"):
        read(file + "1,inf\n")


def test_a_long_table_with_samples_in_columns(in_blocks):
    X = np.random.default_rng(3).normal(size=(3, 5200))
    rows = [[f"g{at}", *column] for at, column in enumerate(X.T.tolist())]
    data = read(text([["gene", "a", "b", "c"], ["y", "u", "v", "u"], *rows]), target="y")
    assert_array_equal(data.X, X)
    assert (data.sample_ids, data.y) == (["a", "b", "c"], ["u", "v", "u"])


def test_a_long_table_with_a_short_and_a_long_row_is_refused(in_blocks):
    with pytest.raises(UnusableInput, match="Row 6003 has 4 cells"):
        read("id,a,b\n" + "s,1,2\n" * 6000 + "s,1\ns,1,2,3\n")


FAR = workbook({"A1": 1, "XFD1048576": 1})


@pytest.mark.parametrize(
    "book",
    [
        FAR,
        workbook({"XFD1": 1, "A1048576": 1}),
        rewritten(FAR, lambda xml: re.sub(rb"<dimension[^>]*>", b"", xml).replace(b'"', b"'")),
        rewritten(
            workbook({"A1048576": 1}),
            lambda xml: xml.replace(b'<c r="A1048576"', b"<c/>" * 99 + b"<c"),
        ),
        rewritten(workbook(ROWS), lambda xml: xml.replace(b"</worksheet>", b" " * 2**21)),
    ],
    ids=["far cell", "two far cells", "undeclared", "no addresses", "unpacked"],
)
def test_a_workbook_over_the_limits_is_refused_unloaded(book):
    with pytest.raises(TooLarge):
        form(book, limits=ReadLimits(max_unpacked_bytes=2**21)).read()


@pytest.mark.parametrize("last", ["C9", "D5", "AA1", "B10", "B6"])
def test_a_workbook_is_measured_whatever_range_it_declares(last):
    book = workbook({"A1": 1, "C5": 1, last: 1})
    book = rewritten(book, lambda xml: re.sub(rb'ref="A1:\w+"', b'ref="A1:C5"', xml))
    with pytest.raises(TooLarge, match="farthest cell"):
        form(book, limits=ReadLimits(max_cells=15)).read()


def test_a_far_cell_that_only_has_a_format_is_harmless():
    styled = b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    book = rewritten(workbook(ROWS), lambda xml: xml.replace(b"</sheetData>", styled))
    assert_array_equal(read(book, target="wine").X, X)


@pytest.mark.parametrize("uses", [3, 300])
def test_a_shared_text_counts_once_for_each_cell_that_uses_it(uses):
    rows = [["note", "a"], *[["x", 1]] * uses]
    shared = b't="s"><v>0</v>'
    file = io.BytesIO(
        rewritten(
            workbook(rows),
            lambda xml: re.sub(rb't="inlineStr"><is><t>x</t></is>', shared, xml),
        )
    )
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
    found = form(file.getvalue(), limits=ReadLimits(max_unpacked_bytes=2**21))
    if uses == 3:
        assert found.read()[0].sample_ids == ["x" * 30_000] * 3
    else:
        with pytest.raises(TooLarge, match="workbook's text"):
            found.read()


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["1100", "1102", "1104", "1106"], ["s1", "s2"]),
        (["1100", "1102", "1104", "1106"], ["1", "2"]),
        (["88.1", "70.2", "93.5", "41"], ["s1", "s2"]),
    ],
)
def test_a_header_from_r_may_hold_only_numbers(names, ids):
    values = [[0.1, 0.5, 0.3, 0.9], [0.2, 0.1, 0.6, 0.4]]
    rows = [names, *([name, *row] for name, row in zip(ids, values, strict=True))]
    data = read(text(rows, " ", word=in_quotes))
    assert (data.feature_names, data.sample_ids, data.X.tolist()) == (names, ids, values)


def test_finding_a_table_leaves_the_sheet_as_it_was():
    sheet = read_delimited(b"a\tb\ns1\t1\t2\ns2\t3\t4\n", ReadLimits())
    kinds = sheet.kinds.copy()
    assert find_table(sheet, TableFields()).names == ["", "a", "b"]
    assert_array_equal(sheet.kinds, kinds)
