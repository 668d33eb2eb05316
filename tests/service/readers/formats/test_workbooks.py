"""Calamine gets only what was measured, and the quick measure misses nothing."""

import io
import re
import zipfile

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from python_calamine import CalamineError, CalamineWorkbook

from plserve.errors import Malformed, TooLarge
from plserve.readers.formats.workbook import survey
from plserve.readers.limits import ReadLimits
from tests.service.readers.uploads import form, read, rewritten, workbook

ROWS = [["id", "y", "a"], ["s1", "red", 1], ["s2", None, 2], ["s3", None, 3]]
SHEET = "xl/worksheets/sheet1.xml"
FAR = {"A1": 1, "XFD1048576": 1}


def test_only_the_sheet_that_is_read_must_fit():
    assert read(workbook(ROWS, FAR), target="y").X.tolist() == [[1], [2], [3]]
    for book, fields in (workbook(ROWS, FAR), {"sheet": "Plate 2"}), (workbook([], FAR), {}):
        with pytest.raises(TooLarge):
            read(book, **fields)


def test_hidden_and_empty_sheets_are_passed_over():
    book = rewritten(
        workbook(FAR, [], ROWS), lambda xml: xml.replace(b'state="visible"', b'state="hidden"', 1)
    )
    assert form(book).preview().sheet == "Plate 3"


def test_calamine_cannot_reach_a_member_that_was_not_measured():
    archive = zipfile.ZipFile(io.BytesIO(workbook(ROWS, ROWS)))
    members = [path for path in archive.namelist() if "sheet2" not in path]
    opened = CalamineWorkbook.from_filelike(
        survey.surveyed_copy(archive, members, {}, ReadLimits())
    )
    assert opened.get_sheet_by_index(0, load_merged_cells=False).height == 4
    with pytest.raises(CalamineError):
        opened.get_sheet_by_index(1, load_merged_cells=False)


def test_a_member_that_is_longer_than_it_declares_is_refused():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(ROWS * 500))) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
        sheet = new.getinfo("xl/worksheets/sheet1.xml")
        sheet.file_size, sheet.CRC = 10, zipfile.crc32(old.read(sheet.filename)[:10])
    with pytest.raises(Malformed):
        read(file.getvalue())


@pytest.mark.parametrize("target", ["worksheets/sheet1.xml", "/xl/worksheets/Sheet1.XML"])
def test_merged_cells_are_found_however_the_sheet_is_linked(target):
    spans = b"<mergeCell ref='B2:B3' /><mergeCell ref='A4:B4'/>"
    book = rewritten(
        workbook(ROWS),
        lambda xml: xml.replace(
            b"</sheetData>", b"</sheetData><mergeCells>%b</mergeCells>" % spans
        ).replace(b"/xl/worksheets/sheet1.xml", target.encode()),
    )
    assert read(book, target="y").y == ["red", "red", None]


@pytest.mark.parametrize("prefix", [b"", b"x:"])
@pytest.mark.parametrize("seed", range(8))
def test_the_limit_holds_to_the_cell_wherever_the_farthest_lies(seed, prefix, monkeypatch):
    monkeypatch.setattr(survey, "_CHUNK", 700)
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, rng.choice([5, 40]), size=rng.integers(2, 30))
    book = rewritten(
        workbook([[0.5] * width for width in widths]),
        lambda xml: re.sub(rb"(</?)(?=(?:c|v|row)[ >])", rb"\1" + prefix, xml),
    )
    archive, cells = zipfile.ZipFile(io.BytesIO(book)), len(widths) * widths.max()
    survey.surveyed_copy(
        archive, archive.namelist(), {SHEET: survey.Survey()}, ReadLimits(max_cells=cells)
    )
    with pytest.raises(TooLarge):
        survey.surveyed_copy(
            archive, archive.namelist(), {SHEET: survey.Survey()}, ReadLimits(max_cells=cells - 1)
        )


def test_a_sheet_is_read_whole_across_pieces(monkeypatch):
    monkeypatch.setattr(survey, "_CHUNK", 700)
    X = np.random.default_rng(0).normal(size=(40, 3)).round(6)
    assert_array_equal(read(workbook([list("abc"), *X.tolist()])).X, X)


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml,
        lambda xml: xml.replace(b'"A2:A3"', b'"$A$2:$A$3"'),
        lambda xml: b"\n<?xml version='1.0'?>" + xml if xml.startswith(b"<workbook") else xml,
        lambda xml: re.sub(rb"(</?)(?=(?:c|v|row)[ >])", rb"\1x:", xml),
    ],
)
def test_a_merged_code_keeps_its_replicates_in_one_group(change):
    book = openpyxl.Workbook()
    for row in [["patient", "y", "a"], [1, "red", 0.5], [None, "red", 0.6], [2, "blue", 0.7]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active["A2"].number_format = book.active["A4"].number_format = "000"
    book.save(file := io.BytesIO())
    data = read(rewritten(file.getvalue(), change), target="y", group_column="patient")
    assert data.groups == ["001", "001", "002"]


@pytest.mark.parametrize("far", [b"XFD2", b"B900000"])
def test_a_far_number_counts_even_out_of_order(far):
    book = rewritten(workbook([[0.5] * 4] * 3), lambda xml: xml.replace(b'"B2"', b'"%b"' % far))
    with pytest.raises(TooLarge, match="farthest cell"):
        read(book, limits=ReadLimits(max_cells=40_000))


def test_cells_with_only_a_format_neither_count_nor_reach_the_parser():
    empty = "".join(f'<c r="{letter}9" s="1"/>' for letter in "BCDEFGH")
    xml = f'<row r="1"><c r="A1"><v>1</v></c></row><row r="9">{empty}</row>'.encode()
    found = survey.Survey()
    found.parser.Parse(rest := found.without_plain_cells(b"<sheetData>%b</sheetData>" % xml))
    assert (found.cells, rest.count(b"<c ")) == (1, 2)


@pytest.mark.parametrize("stale", [False, True])
@pytest.mark.parametrize("chunk", [311, 10_000])
def test_measuring_cells_in_bulk_finds_what_the_parser_alone_finds(stale, chunk):
    rng = np.random.default_rng(chunk)
    insides = ["<v>1.5</v>", "<v>0</v>", "<f>A1</f><v>0</v>", "<f>A1</f><v>0.5</v>", "<f>é</f>"]
    insides += ["<f>A1</f><v></v>", '<f t="shared"/><v>2</v>', "", "<is><t>a</t></is>"]
    attributes = ["", ' s="1"', ' s="11" t="n"', ' t="s"', ' t="str"', ' t="e"']
    row_attributes = ["", ' spans="1:5" ht="9"', ' hidden="1"', ' ht="9" hidden="true"']
    rows = (
        f'<row r="{row}"{rng.choice(row_attributes)}>'
        + "".join(
            f'<c r="{column}{row}"{rng.choice(attributes)}>{rng.choice(insides)}</c>'
            for column in ["A", "B", "Z", "AB", "ABC"][: rng.integers(6)]
        )
        + rng.choice(["<c><f>B1</f></c></row>", "</row>", "</row>"])
        for row in range(1, 200)
    )
    xml = f"<sheetData>{''.join(rows)}</sheetData>".encode().replace(b'"1"></c>', b'"1"/>')
    alone, bulk = survey.Survey({"1"}, stale), survey.Survey({"1"}, stale)
    alone.parser.Parse(xml)
    for at in range(0, len(xml), chunk):
        bulk.parser.Parse(bulk.without_plain_cells(xml[at : at + chunk]))
    assert alone.formulas and alone.styles and alone.text_uses
    for name in ("height", "width", "formulas", "styles", "text_uses", "hidden_rows"):
        assert getattr(bulk, name) == getattr(alone, name)
