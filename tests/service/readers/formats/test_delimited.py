"""A text table reads the same wherever its cells are cut into blocks."""

import random

import pytest

from plserve.errors import TooLarge
from plserve.readers.formats.text import delimited
from plserve.readers.limits import ReadLimits
from plserve_models.errors import PlserveError
from tests.service.readers.uploads import read

ODD_CELLS = ["", "NA", "nan", " ", "<LOD", "inf", '"1,5"', '"a\nb"', '5" disk', '"open', "1.5 "]
ODD_CELLS += ['="007"', "007", "x^2", "é", "1,234", "1.234", '"2.5"', "\ufeff1", "1 000", "a\rb"]


def untidy_table(rng):
    separator, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n", "\r"])
    mark = "." if separator == "," else rng.choice(".,")
    rows = [["id", "y", "a", "b", "c"]]
    for row in range(rng.randint(10, 60)):
        numbers = [f"{rng.uniform(-9, 99):.2f}".replace(".", mark) for _ in "ab"]
        rows.append([f"{row:03}", str(row % 3), *numbers, str(rng.randint(0, 50))])
    for row in rng.sample(rows[1:], rng.randint(0, 2)):
        row[rng.randrange(5)] = rng.choice(ODD_CELLS)
    extra = rng.choice([None] * 6 + [[], ["# note"], rows[0], ["NA"] * 5, [""] * 5, ["1"] * 6])
    if extra is not None:
        rows.insert(rng.randint(2, len(rows)), extra)
    text = end.join(map(separator.join, rows)) + rng.choice(["", end, f"{end}{end}End of file"])
    return text.encode().replace(b"041", b"\xe9" if rng.random() < 0.1 else b"041")


def outcome(file, **fields):
    try:
        data = read(file, **fields)
    except PlserveError as error:
        return error.code, error.detail
    return repr(data.X.tolist()), data.y, data.sample_ids, data.feature_names, data.warnings


@pytest.mark.parametrize("fields", [{"target": "y"}, {"features": ["c", "a"]}])
def test_cuts_change_neither_the_data_nor_the_place_of_a_fault(fields, monkeypatch):
    rng = random.Random(0)
    files = [untidy_table(rng) for _ in range(120)]
    uncut = [outcome(file, **fields) for file in files]
    assert 60 < sum(len(result) > 2 for result in uncut) < 110
    for file, expected in zip(files, uncut, strict=True):
        monkeypatch.setattr(delimited, "_CELLS_PER_BLOCK", rng.randint(30, 100))
        assert outcome(file, **fields) == expected, file


def test_rows_come_in_the_order_asked_for():
    file = "gene,s1,s2\n" + "".join(f"g{at},{at},{-at}\n" for at in range(9))
    data = read(file, orientation="columns", features=["g7", "g1", "g4"])
    assert data.X.tolist() == [[7, 1, 4], [-7, -1, -4]]


def test_too_many_cells_are_refused_before_any_is_read():
    file, claims = "a,b\n" + "1.5,2.5\n" * 499, []
    assert len(read(file, limits=ReadLimits(max_cells=1000)).X) == 499
    with pytest.raises(TooLarge):
        read(file, limits=ReadLimits(max_cells=999, reserve=claims.append))
    assert sum(claims) <= 2 * len(file)
    with pytest.raises(TooLarge):
        read("a,b\n" + "1.5,2.5\r" * 499, limits=ReadLimits(max_cells=999))


def test_a_first_name_that_starts_like_a_compressed_stream():
    assert read("x^2,b\n1,2\n").feature_names == ["x^2", "b"]


@pytest.mark.parametrize(
    ("separator", "name"), [(" ", "cg{}"), ("\t", "chr1,{},+"), (",", "G|{}|x")]
)
def test_the_separator_is_found_in_rows_longer_than_any_sample(separator, name):
    rows = [[name.format(1000 + j) for j in range(400)], *[["1.25"] * 400] * 4]
    assert read("\n".join(map(separator.join, rows)).encode()).X.shape == (4, 400)


@pytest.mark.parametrize("separator", "\t;|")
def test_decimal_commas_in_every_cell_do_not_pass_for_the_separator(separator):
    text = "a b c\n1,5 2,5 3,1\n2,5 1,2 4,4\n".replace(" ", separator)
    assert read(text.encode()).X.tolist() == [[1.5, 2.5, 3.1], [2.5, 1.2, 4.4]]


@pytest.mark.parametrize("separator", ",;\t")
def test_spaces_wrappers_and_quoted_line_breaks_leave_no_trace(separator):
    rows = [
        ['"id\r\n"', " a ", '"\nb\nc"'],
        ['="007"', '"1\n"', " 2"],
        ['" =""008"" "', "3 ", "4"],
    ]
    data = read("\r\n".join(map(separator.join, rows)).encode())
    assert (data.sample_ids, data.feature_names) == (["007", "008"], ["a", "b c"])
    assert data.X.tolist() == [[1, 2], [3, 4]]
