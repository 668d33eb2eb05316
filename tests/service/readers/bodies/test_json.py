import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plserve.errors import Malformed, TooLarge
from plserve.readers.bodies.request import read_request
from plserve.readers.limits import ReadLimits
from plserve_models.errors import UnusableInput


def payload(body, **limits):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read_request("application/x-www-form-urlencoded", body, ReadLimits(**limits))


def test_data_fields_become_a_dataset_and_the_rest_stay_fields():
    found = payload(
        {
            "description": 'say "X": [[oops]]',
            "X": [[1, 2.5], [None, -3e2]],
            "y": ["a", None],
            "feature_names": ["f", 1102.5],
            "sample_ids": ["007", 8],
            "groups": [1, 1],
            "sample_weight": [1, 0.5],
            "exclude_samples": [8],
            "cv": None,
        }
    )
    data, columns = found.read()
    assert found.fields == {"description": 'say "X": [[oops]]', "cv": None}
    assert_array_equal(data.X, [[1, 2.5], [np.nan, -300]])
    assert (data.y, data.sample_ids, data.exclude_samples) == (["a", None], ["007", "8"], ["8"])
    assert (data.feature_names, data.groups, columns) == (["f", "1102.5"], [1, 1], None)
    assert_array_equal(data.sample_weight, [1, 0.5])


@pytest.mark.parametrize("y", [[True, False], [0, 1], [0.0, 1.0], ["0", "1"]])
def test_labels_keep_their_type(y):
    assert repr(payload({"X": [[1], [2]], "y": y}).data.y) == repr(y)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40_000), (40_000, 2), (300, 200)])
@pytest.mark.parametrize("indent", [None, 1])
def test_numbers_are_read_exactly_across_blocks(shape, indent):
    X = np.random.default_rng(0).normal(size=shape) * 1e3
    rows = X.tolist()
    X[-1, 0], rows[-1][0] = np.nan, None
    assert_array_equal(payload(json.dumps({"X": rows}, indent=indent).encode()).data.X, X)


@pytest.mark.parametrize("rows_before", [1, 40_000])
@pytest.mark.parametrize("cell", ["true", "false", '"1.5"', "[2]", "[]", "{}", '"]"', "1e999"])
def test_a_cell_that_is_no_number_is_named(cell, rows_before):
    body = '{"X": [' + "[1.5, 2, 3], " * rows_before + f'[null, {cell}, 3], [1, 2, 3]], "a": 1}}'
    with pytest.raises(UnusableInput, match=f"row {rows_before + 1}, column 2 of `X`"):
        payload(body.encode()).read()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"X": [[1, 2], [3]]}, "Row 2 of `X` has 1 value, but row 1 has 2"),
        ({"X": [[1], [None, 3]]}, "Row 2 of `X` has 2 values"),
        ({"X": [[1] * 9000] + [[1]] * 9000}, "Row 2 of `X` has 1 value"),
        ({"X": [[[1]], [[2]]]}, "row 1, column 1"),
        ({"X": [[[None]]]}, "row 1, column 1"),
        ({"X": [1, 2, 3]}, r"one sample as \[\[1, 2, 3\]\]"),
        ({"X": [[1], None]}, "row 2 is not a list"),
        ({"X": []}, "no rows"),
        ({"X": [[]]}, "has 0 values"),
        ({"X": "table.csv"}, "list of rows"),
        ({"y": [1]}, "`X` is required"),
        ({"X": [[1]], "y": [1, 2]}, "`y` has 2 entries"),
        ({"X": [[1], [2]], "y": [[1, 2], [3]]}, "Row 2 of `y`"),
        ({"X": [[1], [2]], "y": [[1, 2], ["a", 2]]}, "row 2, column 1"),
        ({"X": [[1]], "y": [10**30]}, "too large"),
        ({"X": [[1]], "seed": [10**30]}, "too large"),
        ({"X": [[1]], "sample_weight": [True]}, "entry 1"),
        ({"X": [[1]], "test": {"X": [[1]], "why": 1}}, "'why' is not a field of `test`"),
        ({"X": [[1]], "test": {}}, "`X` is required in `test`"),
    ],
)
def test_unusable_data_are_explained(fields, message):
    with pytest.raises(UnusableInput, match=message):
        payload(fields)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "JSON object"),
        (b"a,b\n1,2", "form field `file`"),
        (b'{"X": [[1, NaN]]}', "row 1, column 2.*null"),
        (b'{"X": [[1]], "y": [NaN]}', "null, after the name 'y'"),
        (b'{"X": [[1, 2], [3', "row 2"),
        (b'{"X": [[1],]}', "row 2"),
        (b'{"X": [[1] [2]]}', "after row 1"),
        (b'{"X": [[1]]', "ends too soon"),
        (b'{"description": "\\ud800 and more"}', "surrogate"),
        (b'{"description": "\xff"}', "UTF-8"),
        (b'{"cv": ' + b"[" * 100 + b"]" * 100 + b"}", "nested too deeply"),
        (b'{"cv": ' + b"[" * 50_000 + b"]" * 50_000 + b"}", "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_malformed_json_is_explained(body, message):
    with pytest.raises(Malformed, match=message):
        payload(body)


def test_a_test_set_an_escaped_key_and_a_byte_order_mark():
    found = payload(b'\xef\xbb\xbf{"test": {"X": [[3]], "y": [1]}, "\\u0058": [[1], [2]]}')
    assert (found.data.X.tolist(), found.test.read()[0].X.tolist()) == ([[1], [2]], [[3]])
    assert payload({"X": None, "y": None, "test": None}).read() == (None, None)


def test_limits_come_before_the_memory():
    claims = []
    with pytest.raises(TooLarge):
        payload({"X": [[0]] * 101}, max_cells=100, reserve=claims.append)
    assert not claims
    payload({"X": [[0]] * 100}, max_cells=100, reserve=claims.append)
    assert claims == [800]


@pytest.mark.parametrize("name", [b"sample_ids", b"preprocess"])
def test_a_huge_field_is_refused_unread(name):
    with pytest.raises(TooLarge):
        payload(b'{"X": [[1]], "%b": [%b0]}' % (name, b"0," * 2**23))
