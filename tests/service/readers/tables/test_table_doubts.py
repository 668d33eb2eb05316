"""Tables in which a row or a column could be taken for something else."""

import io

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from plserve.readers.payload import Expected
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import codes, read

NAN = np.nan
SPECTRA = "900,.1,.5\n902,.2,.7\n904,.3,.2\n"


@pytest.mark.parametrize("name", ["NO", "Cell number", "Acid number", "Index"])
def test_a_first_column_named_like_a_quantity_holds_ids_only_if_it_counts_upward(name):
    data = read(f"{name},a\n34,1\n12,2\n51,3\n")
    assert (data.feature_names, codes(data)) == ([name, "a"], ["first_column_is_feature"])
    assert read(f"{name},a\n1,1\n2,2\n5,3\n").sample_ids == ["1", "2", "5"]


@pytest.mark.parametrize("name", ["No.", "Lot number", "Patient", "index"])
def test_other_numbered_samples_may_come_in_any_order(name):
    assert read(f"{name},a\n34,1\n12,2\n").sample_ids == ["34", "12"]


@pytest.mark.parametrize(
    ("file", "names"),
    [
        (",Unnamed: 0,a,b\n0,4,1,5\n1,2,2,3\n", ["a", "b"]),
        ("...1,a,b\n1,1,5\n2,2,3\n", ["a", "b"]),
        ('"","X","a","b"\n"1",1,1,5\n"2",2,2,3\n', ["a", "b"]),
        ("X,a,b\n1,1,5\n3,2,3\n", ["X", "a", "b"]),
        ("X,Y\n1,1\n2,2\n", ["X", "Y"]),
    ],
)
def test_row_numbers_left_by_pandas_and_r_are_no_feature(file, names):
    assert read(file).feature_names == names


@pytest.mark.parametrize(
    ("file", "X"),
    [
        ("1,NA,NA\n1,2,7\n1,5,3\n", [[1, NAN, NAN], [1, 2, 7], [1, 5, 3]]),
        ("s1,1,,\ns2,1,2,7\ns3,1,5,3\n", [[1, NAN, NAN], [1, 2, 7], [1, 5, 3]]),
    ],
)
def test_without_a_header_a_first_sample_with_gaps_is_kept(file, X):
    assert_array_equal(read(file).X, X)


def test_a_short_header_of_evenly_spaced_numbers_is_pointed_out():
    assert codes(read("1,2,3\n5,1,7\n")) == ["numeric_header"]
    assert codes(read("1,2,3\n5,1,7\n", Expected(feature_names=["1", "2", "3"]))) == []


@pytest.mark.parametrize(
    "how",
    [
        {"orientation": "columns"},
        {"orientation": "columns", "header": "false"},
        {"expected": Expected(feature_names=["900", "902", "904"])},
    ],
)
def test_spectra_in_columns_need_no_header(how):
    data = read(SPECTRA, **how)
    assert (data.feature_names, data.sample_ids) == (["900", "902", "904"], None)
    assert data.X.tolist() == [[0.1, 0.2, 0.3], [0.5, 0.7, 0.2]]


def test_a_bare_matrix_in_columns_loses_nothing():
    data = read("1.5,4\n2.5,3\n1.1,8\n", orientation="columns")
    assert (data.feature_names, data.X.tolist()) == (None, [[1.5, 2.5, 1.1], [4, 3, 8]])


@pytest.mark.parametrize("separator", [" ", ","])
def test_the_header_that_numpy_writes(separator):
    file = io.StringIO()
    np.savetxt(file, [[1, 2, 3.5], [4, 5, 7]], delimiter=separator, header=separator.join("yab"))
    data = read(file.getvalue(), target="y")
    assert (data.y, data.feature_names, data.X.tolist()) == ([1, 4], ["a", "b"], [[2, 3.5], [5, 7]])


def test_sodium_is_no_missing_value():
    assert read("y,a\nNa,1\nNA,2\nK,3\n", target="y").y == ["Na", None, "K"]


def test_a_class_or_a_wanted_feature_is_no_total():
    assert len(read("y,a\nlow,1\naverage,2\nlow,1\naverage,3\n", target="y").X) == 4
    model = Expected(feature_names=["Fe", "Total"])
    assert read("id,s1\nFe,1\nTotal,2\n", model).X.tolist() == [[1, 2]]


def test_ids_join_across_lost_zeros_but_not_by_value():
    file, samples = "id,a\n007,1\n8,1\n2.1,1\n1E1,1\n", "id,y\n7,a\n8.0,b\n2.10,c\n10,d\n"
    assert read(file, samples=samples, target="y").y == ["a", "b", None, None]


def test_ids_that_are_mostly_numbers_are_asked_about():
    with pytest.raises(UnusableInput, match="`id_column`"):
        read("Flask,a\n101,1\n102,2\n102b,3\n")


def test_skipped_rows_are_pointed_out_where_results_go_by_row_number():
    model = Expected(feature_names=["a", "b"])
    assert codes(read("a,b\n1,2\n,\n3,4\n", model)) == ["rows_skipped"]
    assert codes(read(",id,a,b\n0,s1,1,2\n,,,\n1,s2,3,4\n", model)) == []


@pytest.mark.parametrize(
    ("style", "ids"), [("000", ["007", "1234"]), ('"S-"00', ["S-07", "S-1234"])]
)
def test_a_workbooks_ids_read_as_they_are_shown(style, ids):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Plate")
    for row in (["Flask", "a"], [7, 1.5], [1234, 2]):
        sheet.append(row)
    for address in ("A2", "A3", "A9", "B2"):
        sheet[address].number_format = style
    file = io.BytesIO()
    book.save(file)
    data = read(file.getvalue())
    assert (data.sample_ids, data.X.tolist()) == (ids, [[1.5], [2]])
