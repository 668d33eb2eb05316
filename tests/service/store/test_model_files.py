import io
import pickle
from fractions import Fraction

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from plserve.store.files.model_files import decode, encode, footprint

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS | st.lists(SCALARS, min_size=16, max_size=20),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


def dumped(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    return file.getvalue()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(VALUES)
def test_built_in_values_come_back_with_their_types(value):
    assert repr(decode(encode({"value": value}))) == repr({"value": value})


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    arrays.arrays(
        st.sampled_from(["f8", "f4", "i8", "u1", "?"]), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_arrays_come_back_bit_for_bit_in_any_layout(array):
    back = decode(encode({"plain": array, "turned": array.T}))
    for name, original in (("plain", array), ("turned", array.T)):
        assert (back[name].dtype, back[name].shape) == (original.dtype, original.shape)
        assert back[name].tobytes() == original.tobytes()


def test_numpy_scalars_become_built_in_ones():
    plain = {"a": np.float64(0.1), "b": [np.int64(2)] * 20, "c": (np.True_, np.str_("x"))}
    assert repr(decode(encode(plain))) == repr({"a": 0.1, "b": [2] * 20, "c": (True, "x")})


def test_long_lists_keep_odd_entries():
    odd = ["007", "\x00", "\ud800", "é\n", 7, 7.0, True, None, 10**30, float("nan")] * 3
    assert repr(decode(encode({"odd": odd}))["odd"]) == repr(odd)


def test_stock_joblib_reads_the_file():
    plain = joblib.load(io.BytesIO(encode({"format": 1, "weights": np.arange(3.0)})))
    assert plain["format"] == 1
    assert plain["weights"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("value", [Fraction(1, 2), np.array(["a"]), np.array([None]), b"[]", {1}])
def test_what_would_not_load_is_not_written(value):
    with pytest.raises(TypeError):
        encode({"value": value})


@pytest.mark.parametrize(
    "value",
    [
        Fraction(1, 2),
        print,
        np.float64(1),
        np.array([Fraction(1, 2)]),
        np.array([1, None]),
        np.array(["text"]),
        np.zeros(1, dtype=[("field", object)]),
        np.zeros(1, dtype=complex),
        np.ma.array([1.0]),
    ],
)
def test_anything_but_numeric_arrays_and_built_in_values_is_refused(value):
    with pytest.raises(pickle.UnpicklingError):
        decode(dumped({"value": value}))


def test_footprint_covers_arrays_and_names():
    assert footprint({"x": np.zeros(1000), "names": ["gene"] * 100}) > 8000 + 100 * 60
