"""Damaged input gives a result or one of our own errors, and nothing else."""

import gzip
import json
import os
import random
import struct
from dataclasses import replace

import numpy as np
import pytest

from plserve.readers.bodies.mlflow import read_invocation
from plserve.readers.bodies.oip import read_infer
from plserve.readers.bodies.request import read_request
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Expected
from plserve_models.errors import PlserveError
from tests.service.readers import instruments
from tests.service.readers.tables.test_table_forms import CLEAN, FORMS
from tests.service.readers.uploads import form, npy, npz, rewritten

ROUNDS = int(os.environ.get("PLSERVE_FUZZ_ROUNDS", "120"))
LIMITS = ReadLimits(max_cells=100_000, max_unpacked_bytes=2**22)
MODEL = Expected(feature_names=["Fe", "Cu"], target_names=["wine"], labelled=True)
PIECES = [bytes([byte]) for byte in b',;\t \n\r"[]{}:.-#0\x00\xff'] + (
    b"null true NaN 1e999 99999999999999999999 1,234 wine id Fe \\ud800 \xef\xbb\xbf Mean".split()
)
FIELDS = [
    {},
    {"target": "wine"},
    {"target": ["Fe", "Cu"], "group_column": "wine"},
    {"target": "Fe", "weight_column": "Cu", "missing_values": "red"},
    {"orientation": "columns", "decimal": ","},
    {"features": "Fe:Cu", "id_column": "wine", "ignore": "Cu"},
    {"header": "false", "target": "2"},
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), rng.randbytes(1)])
        content[at : at + rng.choice([0, 1, len(piece), len(piece), 8, 60])] = piece
    return bytes(content)


def survives(attempt, rounds=ROUNDS):
    outcomes = set()
    for seed in range(rounds):
        try:
            attempt(random.Random(seed))
            outcomes.add("read")
        except PlserveError as error:
            assert len(error.detail.encode()) < 3000
            outcomes.add("refused")
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    assert outcomes == {"read", "refused"}


def upload(file, rng):
    samples = damaged(CLEAN.encode(), rng) if rng.random() < 0.15 else None
    found = form(file, limits=LIMITS, samples=samples, **rng.choice(FIELDS))
    if rng.random() < 0.2:
        return found.preview()
    return found.read(rng.choice([None, None, MODEL, Expected(feature_names=None)]))


def test_text_tables():
    texts = [text.encode() for text in FORMS.values() if isinstance(text, str)]
    survives(lambda rng: upload(damaged(rng.choice(texts), rng), rng))


def test_tables_of_scraps():
    cells = ["", "", "1", "2.5", "1,234", "007", "id", "wine", "Fe", "Cu", "NA", "# a", "Sum"]

    def attempt(rng):
        width = rng.randint(1, 5)
        rows = [
            rng.choices(cells, k=width + (rng.random() < 0.2)) for _ in range(rng.randint(1, 5))
        ]
        upload("\n".join(map(rng.choice(",;\t").join, rows)), rng)

    survives(attempt)


def test_workbooks():
    def attempt(rng):
        def change(xml):
            return damaged(xml, rng) if rng.random() < (0.7 if b"<row" in xml else 0.1) else xml

        upload(rewritten(FORMS["workbook"], change), rng)

    survives(attempt, ROUNDS // 3)


def test_archives_and_arrays():
    arrays = {"X": np.eye(3), "y": ["a", "b", "a"]}
    files = [npz(**arrays), npz(np.savez_compressed, **arrays), npy(np.eye(3))]
    files += [gzip.compress(CLEAN.encode(), mtime=0), FORMS["workbook"]]
    survives(lambda rng: form(damaged(rng.choice(files), rng), limits=LIMITS).read())


Y = instruments.spectra(1)[0][0]
SCANS = {
    "OPUS": instruments.opus(Y, others=[(instruments.SAMPLE, Y + 1), (instruments.ABSORBANCE, -Y)]),
    "SPC": instruments.spc([Y, Y], exponent=2, listed=True),
    "old SPC": instruments.spc([Y, Y], exponent=2, old=True),
    "ASD": instruments.asd(Y, Y + 1),
    "JCAMP-DX": instruments.jcamp("1A0JU%Tk1\n7hS5 +3-2.5E+01", 23),
    "JCAMP-DX pairs": instruments.jcamp("1,2; 2,3\n3,4", 3, form="(XY..XY)"),
    "text": instruments.text(Y, header="Title\nnm;%T\n", row="{};{}\n"),
}
SIZES = [struct.pack("<i", size) for size in (0, -1, -4, 2**31 - 1, -(2**31), 2**24, 0x7F800000)]


def altered(content, rng):
    """Binary formats keep sizes and offsets at even places, mostly near the start."""
    if rng.random() < 0.4:
        return damaged(content, rng)
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3])):
        at = 2 * rng.randrange(min(len(content), rng.choice([32, 256, 4000])) // 2)
        content[at : at + 4] = rng.choice([*SIZES, rng.randbytes(4)])
    return bytes(content)


@pytest.mark.parametrize("kind", SCANS)
def test_instrument_files(kind):
    reserved = []
    limits = replace(LIMITS, reserve=reserved.append)
    model = Expected(feature_names=None, n_features=40)

    def attempt(rng):
        try:
            form({"scan.0": altered(SCANS[kind], rng)}, limits=limits).read(model)
        except PlserveError as error:
            assert "'scan.0'" in error.detail
            raise

    survives(attempt)
    assert max(reserved) < 2**26


def test_folders_of_scans():
    files = {f"a/s{at}.0": instruments.opus(Y * at) for at in range(3)}
    files |= {"b.zip": instruments.zipped({"s4.dpt": instruments.text(Y)}), "c.csv": CLEAN}
    model = Expected(feature_names=[f"{x:g}" for x in instruments.AXIS], n_features=40)

    def attempt(rng):
        name = rng.choice(list(files))
        content = instruments.zipped(files | {name: altered(SCANS["OPUS"], rng)})
        found = form(altered(content, rng) if rng.random() < 0.7 else content, limits=LIMITS)
        rng.choice([found.preview, found.read, lambda: found.read(model)])()

    survives(attempt, ROUNDS // 2)


def test_multipart_framing():
    part = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    body = part % (b"cv", b'{"folds": 3}') + part % (b"file", npy(np.eye(2))) + b"--b--\r\n"
    kind = "multipart/form-data; boundary=b"
    survives(lambda rng: read_request(kind, damaged(body, rng), LIMITS).read())


def test_json_agrees_with_the_standard_library():
    body = json.dumps({"X": [[1.25, None, -3e-7]] * 4, "y": [1, 2, 3, 4], "cv": {"folds": 2}})

    def attempt(rng):
        text = damaged(body.encode(), rng)
        if (data := read_request("", text, LIMITS).data) is not None:
            np.testing.assert_array_equal(data.X, np.array(json.loads(text)["X"], dtype=float))

    survives(attempt, 10 * ROUNDS)


@pytest.mark.parametrize("binary", [False, True])
def test_tensors(binary):
    content = {"parameters": {"binary_data_size": 16}} if binary else {"data": [1.5, 2, 3, 4]}
    tensor = {"name": "X", "shape": [2, 2], "datatype": "FP32"} | content
    header = json.dumps({"inputs": [tensor], "outputs": [{"name": "q"}]}).encode()

    def attempt(rng):
        text = damaged(header, rng)
        read_infer(text + rng.randbytes(16 * binary), str(len(text)), LIMITS)

    survives(attempt, 5 * ROUNDS)


def test_invocations():
    bodies = [
        {"dataframe_split": {"columns": ["id", "Fe"], "index": [0], "data": [["s", 1.5]]}},
        {"dataframe_records": [{"Fe": 1.5, "Cu": None}]},
        {"inputs": {"Fe": [1.5, 2]}},
        {"instances": [1.5, 2]},
    ]
    texts = [json.dumps(body).encode() for body in bodies]
    survives(
        lambda rng: read_invocation("", damaged(rng.choice(texts), rng), LIMITS, MODEL), 5 * ROUNDS
    )
