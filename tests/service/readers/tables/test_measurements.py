"""Which columns of numbers are measurements, and which names may be matched."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plserve.readers.payload import Expected
from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_columns
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import codes, form, read

N = 14
COUNT = list(range(1, N + 1))
SHUFFLED = np.random.default_rng(0).permutation(N) + 101
AXIS = [str(nm) for nm in range(1100, 1124, 2)]
SERIES = [f"M{number}" for number in range(1, 13)]


def table(*columns, n=N):
    """A name gives a column of measurements, and a pair (name, cells) gives those cells."""
    random = np.random.default_rng(1)
    pairs = [(c, random.normal(5, 1, n).round(3)) if isinstance(c, str) else c for c in columns]
    rows = zip(*([name, *cells] for name, cells in pairs), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "column",
    [
        ("k", COUNT),
        ("k", SHUFFLED),
        ("k", ["", *SHUFFLED[SHUFFLED > 101].astype(float)]),
        ("Idx", [3 * number for number in COUNT]),
        ("injectionOrder", [2 * number for number in COUNT]),
        ("Run order", [1, 2] * 7),
        ("Batch", [1, 2] * 7),
        ("analytical_batch", [1, 2] * 7),
        ("is_QC", [0, 1] * 7),
        ("QC flag", [0, 1] * 7),
    ],
)
def test_counters_batches_and_flags_are_features_only_if_listed(column, place):
    columns = ["a", "b"]
    columns.insert(place, column)
    data, used = form(file := table(*columns)).read()
    assert (data.feature_names, used.ignored) == (["a", "b"], [column[0]])
    assert repr(column[0]) in data.warnings[0].message
    assert read(file, features=[column[0], "a"]).feature_names == [column[0], "a"]


@pytest.mark.parametrize(
    "column",
    [
        ("k", [*COUNT[:-1], 13]),
        ("k", [*COUNT[:-1], 15]),
        ("k", [number + 0.5 for number in COUNT]),
        ("k", [*COUNT[:11], "", "", ""]),
        ("Batch yield", [70, 85] * 7),
        ("Bond order", [1, 2] * 7),
        ("age", [30, 41] * 7),
    ],
)
def test_other_numbers_are_measurements(column):
    assert read(table("a", column)).feature_names == ["a", column[0]]


def test_the_last_feature_stays():
    assert read(table("y", ("dose", COUNT)), target="y").feature_names == ["dose"]
    assert read(table(("Idx", COUNT), ("dose", SHUFFLED))).feature_names == ["dose"]


def test_ranks_are_measurements():
    ranks = [(name, np.roll(COUNT, at)) for at, name in enumerate(SERIES)]
    assert read(table("M0", *ranks)).feature_names == ["M0", *SERIES]


@pytest.mark.parametrize(
    "family",
    [
        AXIS,
        SERIES,
        sorted(SERIES),
        [f"{nm} nm" for nm in AXIS],
        [f"X{nm}" for nm in AXIS],
        [f"{nm[0]} {nm[1:]}" for nm in AXIS],
        [f"{int(nm):.18e}" for nm in AXIS],
        ["1.1E+03", *AXIS[1:], "1124", "1126"],
        [f"abs_{nm}" for nm in AXIS],
        [f"{4000 - 3.857 * at:.2f} cm-1" for at in range(12)],
        [f"{ppm / 10:.1f}" for ppm in range(-3, 9)],
        [f"M{number}" for number in (1, 2, 4, 7, 8, 11, 15, 16, 20, 23, 24, 30)],
        [*(f"M{number}" for number in range(1, 21)), "M7_dup1"],
    ],
)
def test_reference_values_beside_a_family_are_left_out(family):
    file = table("y", "Nt", *family, "25-OH D")
    data, used = form(file, target="y").read()
    assert (data.feature_names, used.ignored) == (family, ["Nt", "25-OH D"])
    assert codes(data) == ["other_columns_ignored"]
    assert "'Nt', '25-OH D'" in form(file, target="y").preview().warnings[0]


@pytest.mark.parametrize(
    "names",
    [
        [*SERIES[:9], "Fe"],
        [*SERIES, "Fe", "Cu", "Zn", "Mn"],
        [*(f"Hsa.{number**3}" for number in range(5, 30)), "UMGAP", "HSAC07"],
        [*(f"ENSG{number:011}" for number in range(3, 30)), "XIST"],
        [*(f"{number}_at" for number in range(1415670, 1415700)), "1415701_s_at"],
    ],
)
def test_without_a_family_every_column_stays(names):
    assert read(table(*names)).feature_names == names


def test_age_is_no_part_of_a_profile():
    compounds = [f"{a}{b}ine" for a in "abcdefgh" for b in "abcdefgh"]
    assert read(table("Age (years)", "BMI", *compounds)).feature_names == compounds


def test_features_mix_names_and_spans():
    file = table("y", "Temp", "Nt", *AXIS)
    data = read(file, target="y", features=["temp", "1100:1104", "1120:1122", "1102"])
    assert data.feature_names == ["Temp", "1100", "1102", "1104", "1120", "1122"]
    with pytest.raises(UnusableInput, match="no column '1999'"):
        read(file, features=["Temp", "1100:1999"])


def test_a_model_keeps_the_columns_that_it_was_trained_on():
    file = table(("Idx", COUNT), ("Batch", [1, 2] * 7), "Nt", *AXIS)
    names = ["Idx", "Batch", "Nt", *AXIS]
    for wanted in (names, None):
        assert read(file, Expected(feature_names=wanted, n_features=15)).feature_names == names
    assert read(file, Expected(feature_names=None, n_features=12)).feature_names == AXIS


def test_without_a_header_new_samples_lose_the_counter_as_training_did():
    _, used = form(table(("k", COUNT), "a", "b").split("\n", 1)[1], header="false").read()
    model = Expected(feature_names=None, n_features=2, ignored=used.ignored)
    assert read("15,0.5,7\n", model, header="false").X.tolist() == [[0.5, 7]]


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("Set", ["Cal"] * 10 + ["Val"] * 4, False),
        ("Site", ["north", "south"] * 7, False),
        ("Fruit", [f"f{at // 2}" for at in range(N)], True),
        ("Patient", ["p1", "p2"] * 7, True),
    ],
)
def test_a_first_column_of_categories_is_not_the_ids_but_one_of_replicates_is(name, cells, is_id):
    assert read(table((name, cells), "a")).sample_ids == (cells if is_id else None)


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [("aab", "baa"), ("aab", "aba"), ("aab", "aaab"), ("ab", "aba"), ("ab", "aab")],
)
def test_repeated_names_that_need_a_guess_are_refused(wanted, sent):
    with pytest.raises(UnusableInput, match="several columns named 'a'"):
        read(table(*sent), Expected(feature_names=list(wanted)))
    matrix = Dataset(X=np.ones((1, len(sent))), feature_names=list(sent))
    with pytest.raises(UnusableInput, match="several columns named 'a'"):
        match_columns(matrix, list(wanted), len(wanted))


def test_repeated_names_in_the_order_of_training_are_matched():
    model = Expected(feature_names=["a", "a", "b"])
    assert_array_equal(read("x,a,x,a,b\n9,1,9,2,3\n", model).X, [[1, 2, 3]])
    model = Expected(feature_names=["a", "b"], ignored=["a"])
    assert_array_equal(read("id,a,a,b\ns1,,2,3\n", model).X, [[2, 3]])
    with pytest.raises(UnusableInput, match="several columns named 'a'"):
        read("a,a,b\n1,2,3\n", features=["a", "b"])
