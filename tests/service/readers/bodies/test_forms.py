"""Form fields, and the files that hold arrays."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plserve.errors import Malformed, TooLarge, UnsupportedFormat
from plserve.readers.bodies.request import read_request
from plserve.readers.limits import ReadLimits
from plserve_models.errors import UnusableInput
from tests.service.readers.uploads import LIMITS, form, npy, npz, read

TABLE = "id,1,a\ns1,x,1\ns2,y,2\n"
X = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("description", "123", "123"),
        ("description", "null", "null"),
        ("description", '{"a', '{"a'),
        ("model_id", "007", "007"),
        ("alias", "1e3", "1e3"),
        ("description", "-1\r\n--\r\n", "-1\r\n--\r\n"),
        ("n_components", "3", 3),
        ("n_components", "auto", "auto"),
        ("alpha", "0.05", 0.05),
        ("nested", "True", True),
        ("cv", "null", None),
        ("class_weight", "null", None),
        ("classes", "null", None),
        ("cv", '{"folds": 5}', {"folds": 5}),
        ("preprocess", '[{"step": "snv"}]', [{"step": "snv"}]),
        ("preprocess", ['{"step": "log"}', '{"step": "snv"}'], [{"step": "log"}, {"step": "snv"}]),
        ("exclude_labels", "QC", ["QC"]),
        ("exclude_labels", "[blank]", ["[blank]"]),
        ("classes", ["0", "01"], [0, "01"]),
    ],
)
def test_fields_are_decoded_by_their_declared_type(name, text, value):
    assert repr(form(TABLE, **{name: text}).fields) == repr({name: value})


def test_table_and_data_fields_are_taken_by_the_reader():
    found = form(TABLE, target="1", exclude_samples="007", groups="[1, 2]", seed="")
    data, _ = found.read()
    assert (found.fields, data.y) == ({}, ["x", "y"])
    assert (data.exclude_samples, data.groups) == (["007"], [1, 2])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"file": TABLE, "seed": ["1", "2"]}, UnusableInput, "more than once"),
        ({"file": TABLE, "cv": "{folds: 5}"}, Malformed, "`cv` is not valid JSON"),
        ({"file": TABLE, "orientation": "up"}, UnusableInput, "`orientation`"),
        ({"target": "y"}, UnusableInput, "`file` is absent"),
        ({"file": ""}, UnusableInput, "empty"),
        ({"file": b"\xd0\xcf\x11\xe0 old workbook"}, UnsupportedFormat, "XLSX or CSV"),
        ({"file": b"%PDF\x00\xff"}, UnsupportedFormat, "control bytes"),
        ({"file": gzip.compress(TABLE.encode())[:-9]}, Malformed, "cut short"),
        ({"file": npz(X=X), "target": "y"}, UnusableInput, "is for tables"),
        ({"file": npz(arr_0=X)}, UnusableInput, "needs `X`"),
        ({"file": npz(X=X, y=np.array([{}, 1, 2]))}, UnusableInput, "Python objects"),
        ({"file": npz(X=X > 1)}, UnusableInput, "array of numbers"),
        ({"file": npz(X=X, y=np.array(["\ud800"] * 3))}, UnusableInput, "not valid"),
        ({"file": npz(X=X).replace(X.tobytes(), (X + 1).tobytes())}, Malformed, "damaged"),
    ],
)
def test_faults_are_explained(fields, error, message):
    with pytest.raises(error, match=message):
        form(**fields).read()


def test_a_file_may_start_as_a_boundary_does():
    assert read("-1,5\n-3,2\n").X.tolist() == [[-1, 5], [-3, 2]]


def test_a_cut_form_is_malformed():
    body = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nid,a\ns1,1\n'
    with pytest.raises(Malformed, match="cut short"):
        read_request("multipart/form-data; boundary=b", body, LIMITS)


def test_the_fingerprint_ignores_the_boundary_and_the_order_of_fields():
    first = form(TABLE, target="1", seed="2").fingerprint()
    assert first == form(TABLE, seed="2", target="1").fingerprint()
    assert first != form(TABLE, target="1", seed="3").fingerprint()
    assert first != form(TABLE + "s3,x,3\n", target="1", seed="2").fingerprint()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("matrix", [X, np.asfortranarray(X), X.astype(">f4"), X.astype("u1")])
def test_npz(save, matrix):
    data = read(npz(save, X=matrix, y=[True, False, True], sample_ids=[b"007", b"b", b"c"]))
    assert_array_equal(data.X, X)
    assert data.X.flags.aligned and data.X.flags.writeable
    assert (data.y, data.sample_ids) == ([True, False, True], ["007", "b", "c"])


def test_npy():
    assert_array_equal(read_request("application/x-npy", npy(X), LIMITS).read()[0].X, X)
    with pytest.raises(Malformed, match="cut short"):
        read_request("application/x-npy", npy(X)[:-1], LIMITS)


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", content)
    return file.getvalue()


HUGE = npy(X).replace(b"(3, 2), }" + b" " * 10, b"(999999, 999999), }")
BOMB = gzip.compress(b"0" * 3_000_000)


@pytest.mark.parametrize(
    "file",
    [
        HUGE,
        zipped(HUGE),
        npz(np.savez_compressed, X=np.zeros((1000, 1000))),
        BOMB,
        BOMB + gzip.compress(b"0"),
        gzip.compress(b"," * 200_000),
        b"," * 2000 + b"\n" * 2000,
    ],
    ids=["npy", "declared", "npz", "gzip", "gzip that understates", "cells", "ragged"],
)
def test_small_files_that_would_be_huge_are_refused(file):
    claims = []
    limits = ReadLimits(max_cells=100_000, max_unpacked_bytes=2**21, reserve=claims.append)
    with pytest.raises(TooLarge):
        read(file, limits=limits)
    assert sum(claims) < 2**23


def test_the_declarations_load_without_numpy():
    code = "import sys, plserve.schemas.data_fields; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
