import json

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_array_equal
from tritonclient.utils import np_to_triton_dtype

from plserve.errors import Malformed, TooLarge
from plserve.readers.bodies.mlflow import read_invocation
from plserve.readers.bodies.oip import read_infer
from plserve.readers.payload import Expected
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import LIMITS

X = [[1, 2], [3, 4]]
MODEL = Expected(feature_names=["a", "b"])


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", ["f4", "f8", "i4", "i8", "u1"])
def test_tensors_from_tritonclient(kind, binary):
    array = np.arange(200_000 if kind == "f8" else 4).astype(kind).reshape(-1, 2)
    tensor = triton.InferInput("any", array.shape, np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array, binary_data=binary)
    body, length = triton.InferenceServerClient.generate_request_body([tensor], request_id="r")
    request = read_infer(body, length and str(length), LIMITS)
    assert_array_equal(request.data.X, array)
    assert (request.id, request.outputs, request.binary) == ("r", {}, True)


def infer(length=None, **changes):
    tensor = {"name": "X", "shape": [2, 2], "datatype": "FP64", "data": X} | changes
    return read_infer(json.dumps({"inputs": [tensor]}).encode(), length, LIMITS)


def test_nested_data_and_one_flat_sample():
    assert_array_equal(infer().data.X, X)
    assert_array_equal(infer(shape=[2], data=[1, None]).data.X, [[1, np.nan]])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"shape": [1, 4]}, UnusableInput, "does not fill"),
        ({"shape": [-1, 2]}, UnusableInput, "shape"),
        ({"shape": [10**6, 10**6]}, TooLarge, "cells"),
        ({"datatype": "BYTES"}, UnusableInput, "FP64"),
        ({"data": [1, 2, {}, 4]}, UnusableInput, "column 3"),
        ({"dtype": "FP64"}, UnusableInput, "unknown field dtype"),
        ({"data": []}, UnusableInput, "no numbers"),
        ({"parameters": {"binary_data_size": 32}}, Malformed, "need 32 bytes"),
        ({"length": "9999"}, Malformed, "Content-Length"),
    ],
)
def test_faulty_tensors(changes, error, message):
    with pytest.raises(error, match=message):
        infer(**changes)


def invoke(body):
    return read_invocation("application/json", json.dumps(body).encode(), LIMITS, MODEL)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ({"dataframe_split": {"columns": ["a", "b"], "data": X, "index": [0, 1]}}, ["a", "b"]),
        ({"dataframe_split": {"columns": [0, 1], "data": X}}, None),
        (
            {"dataframe_split": {"columns": ["id", "a", "b"], "data": [["s", *r] for r in X]}},
            ["a", "b"],
        ),
        ({"dataframe_records": [{"a": 1, "b": 2, "id": "s"}, {"b": 4, "a": 3}]}, ["a", "b"]),
        ({"instances": X, "params": {}}, None),
        ({"instances": [{"a": 1, "b": 2}, {"a": 3, "b": 4}]}, ["a", "b"]),
        ({"inputs": X}, None),
        ({"inputs": {"spectra": X}}, None),
        ({"instances": [{"spectra": row} for row in X]}, None),
        ({"inputs": {"b": [[2], [4]], "a": [[1], [3]]}}, ["a", "b"]),
        ({"inputs": {"a": [1, 3], "b": [2, 4]}}, ["a", "b"]),
    ],
)
def test_mlflow_formats(body, names):
    data = invoke(body)
    assert (data.X.tolist(), data.feature_names) == (X, names)


@pytest.mark.parametrize(
    "body",
    [
        lambda rows: {"inputs": rows},
        lambda rows: {"inputs": {"NaN": rows}},
        lambda rows: {"dataframe_split": {"columns": ["a", "b"], "data": rows}},
        lambda rows: {"dataframe_records": [dict(zip("ab", row, strict=True)) for row in rows]},
    ],
)
def test_nan_is_missing_and_infinity_is_unreadable(body):
    data = invoke(body([[1, np.nan], [-np.inf, 2], [3, 4]]))
    assert_array_equal(data.X, [[1, np.nan], [np.nan, np.nan], [3, 4]])
    assert list(data.unreadable) == [1] and "'-Infinity'" in data.unreadable[1]


def test_mlflow_csv():
    assert read_invocation("text/csv", b"b,a\n2,1\n4,3\n", LIMITS, MODEL).X.tolist() == X


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "exactly one of"),
        ({"inputs": X, "parms": {}}, "'parms' is not a field"),
        ({"dataframe_split": {"colums": ["b", "a"], "data": X}}, "unknown field colums"),
        ({"inputs": X, "params": {"n_components": 1}}, "takes no `params`"),
        (
            {"dataframe_records": [{"a": 1, "b": 2}, {"a": 3, "bb": 4}]},
            "Record 2 lacks the feature 'b' and has the unknown key 'bb'",
        ),
        ({"instances": [{"a": "1", "b": "2"}, {"a": "3", "bb": "4.5"}]}, "unknown key 'bb'"),
        ({"instances": [{"u": [1], "v": [2]}]}, "one list with all the features"),
        ({"inputs": {"a": [1], "b": [2, 4]}}, "differ in length"),
        ({"dataframe_split": {"columns": ["a", "b"], "data": [["s", 1, 2]]}}, "Row 1"),
    ],
)
def test_faulty_invocations(body, message):
    with pytest.raises(UnusableInput, match=message):
        invoke(body)
