"""Many files in one call: folders of scans, ZIP files, stacked tables, and their limits."""

import gc
import gzip
import tracemalloc
import unicodedata
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from plserve.errors import Malformed, TooLarge
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Expected
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.errors import UnusableInput
from tests.service.readers import instruments as write
from tests.service.readers.instruments import AXIS, opus, spc, text, zipped
from tests.service.readers.uploads import codes, form, npz, read, workbook

X, _ = write.spectra(4)
NAMES = [f"{x:g}" for x in AXIS]
MODEL = Expected(feature_names=NAMES, n_features=40)
SCANS = {"s2.0": opus(X[0]), "s2.1": opus(X[1]), "s10.0": opus(X[2])}
SHEET = "Sample,fat\ns10,7.5\ns2,1.5\n"


def test_a_zip_as_windows_and_macos_make_it():
    accented = unicodedata.normalize("NFD", "ü.0")
    files = {f"run/{name}": content for name, content in reversed(SCANS.items())}
    files |= {"run/": "", "__MACOSX/run/._s2.0": "x", "run/.DS_Store": "x", "run/Thumbs.db": "x"}
    files |= {"run/~$fat.xlsx": "x", "run/fat.csv": SHEET, "run\\zzz.0": opus(X[3])}
    unflagged = zipped(files).replace(b"zzz.0", accented.encode())
    data = read(unflagged, samples=SHEET, target="fat")
    assert (data.sample_ids, data.y) == (["s2", "s2", "s10", "ü"], [1.5, 1.5, 7.5, None])
    assert data.X.tolist() == X.tolist()


def test_a_name_in_an_archive_is_never_a_path(tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    data = read(zipped({"../a.0": opus(X[0]), f"{tmp_path}/b.0": opus(X[1])}))
    assert sorted(data.sample_ids) == ["a", "b"]
    assert list(tmp_path.rglob("*")) == [inner]


def test_training_names_every_unreadable_file_and_prediction_rejects_each_alone():
    stored = zipped({"crc.0": opus(X[0])}, zipfile.ZIP_STORED).replace(b"DXU", b"DXV")
    files = {"cut.0": opus(X[0])[:-9], **SCANS, "notes.txt": "Measured by\nJo\n", "z.zip": stored}
    files["short.dpt"] = text(X[0, :30], AXIS[:30])
    with pytest.raises(Malformed, match=r"In 'cut\.0'.*'crc\.0', 'short\.dpt'"):
        read(files)
    data = read(files, MODEL)
    assert data.sample_ids == ["cut", "s2", "s2", "s10", "notes", "crc", "short"]
    assert data.X[1:4].tolist() == X[:3].tolist()
    named = {row: reason.split("'")[1] for row, reason in data.unreadable.items()}
    assert named == {0: "cut.0", 4: "notes.txt", 5: "crc.0", 6: "short.dpt"}
    preview = form({name: files[name] for name in ["cut.0", *SCANS]}).preview()
    assert (preview.n_files, preview.n_samples, "cut.0" in preview.problem) == (4, 3, True)


@pytest.mark.parametrize("expected", [None, MODEL])
@pytest.mark.parametrize(
    ("odd", "code"),
    [
        (opus(X[0], kind=write.TRANSMITTANCE), "signal_mismatch"),
        (spc(X[0], kinds=(3, 2)), "axis_mismatch"),
    ],
)
def test_signals_and_units_are_never_mixed(odd, code, expected):
    with pytest.raises(UnusableInput, match=r"'odd\.x'") as raised:
        read(SCANS | {"odd.x": odd}, expected)
    assert raised.value.code == code


@pytest.mark.parametrize("odd", [opus(X[0], kind=write.TRANSMITTANCE), spc(X[0], kinds=(3, 2))])
def test_a_scan_that_differs_from_the_model_is_rejected_alone(odd):
    trained = replace(MODEL, declared_axis=DeclaredAxis("cm-1", "absorbance"))
    data = read(SCANS | {"odd.x": odd}, trained)
    assert list(data.unreadable) == [3] and "'odd.x': The model was trained" in data.unreadable[3]


@pytest.mark.parametrize(
    ("sheet", "ids", "y"),
    [
        (None, ["a/s", "b/s"], None),
        ("id,fat\nb/s,2\na/s,1\n", ["a/s", "b/s"], [1, 2]),
        ("id,fat\nB,2\nA,1\n", ["a", "b"], [1, 2]),
        ("id,fat\nt,2\ns,1\n", ["s", "s"], [1, 1]),
    ],
)
def test_one_name_in_two_folders(sheet, ids, y):
    fields = {"samples": sheet, "target": "fat"} if sheet else {}
    data = read(zipped({"run/a/s.0": opus(X[0]), "run/b/s.0": opus(X[1])}), **fields)
    assert (data.sample_ids, data.y) == (ids, y)
    assert ("repeated_file_names" in codes(data)) == (ids == ["s", "s"])


@pytest.mark.parametrize(
    ("system", "encoding"), [(0, "cp850"), (3, "utf-8")], ids=["Windows", "Mac"]
)
def test_a_name_in_a_zip_that_does_not_flag_its_encoding(system, encoding):
    name = "Bodøÿ".encode(encoding)
    packed = bytearray(zipped({"z" * len(name) + ".0": opus(X[0])}).replace(b"z" * len(name), name))
    packed[packed.index(b"PK\1\2") + 5] = system
    assert read(bytes(packed)).sample_ids == ["Bodøÿ"]


def test_stray_files_are_skipped_with_a_warning():
    documents = {"README.txt": "Scans, by Jo.\n", "plot.png": b"\x89PNG\0\0", "run.log": "ok\n"}
    documents |= {"scans/Thumbs.db": b"\xd0\xcf\x11\xe0\0\0", "~$fat.xlsx": b"\2Jo\0\0"}
    data = read(SCANS | documents | {"old.csv": SHEET + "s3,1\n"}, samples=SHEET, target="fat")
    assert (data.X.tolist(), codes(data)) == (X[:3].tolist(), ["files_skipped"])
    assert all(name in data.warnings[0].message for name in [*documents, "old.csv"])
    assert read(SCANS | documents, MODEL).sample_ids == ["s2", "s2", "s10"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda lines: ['"' + line.replace(",", '","') + '"' for line in lines],
        lambda lines: [lines[0], "(nm),AU", *lines[1:]],
        lambda lines: [*lines[:9], "  ", ",", *lines[9:]],
        lambda lines: [line.replace("-", "\N{MINUS SIGN}") for line in lines],
        lambda lines: ["\r".join(lines)],
    ],
    ids=["quoted", "units", "blank lines", "minus sign", "CR"],
)
def test_a_text_spectrum_as_spreadsheets_save_it(saved):
    lines = ["Wavelength (nm),Absorbance", *(f"{900 + at},{-at / 8}" for at in range(30))]
    data = read({"a.csv": "\n".join(saved(lines)), "b.csv": "\n".join(lines)})
    assert (data.sample_ids, codes(data)) == (["a", "b"], [])
    assert data.X.tolist() == [[-at / 8 for at in range(30)]] * 2


def test_doubts_about_a_folder_are_warnings():
    assert codes(read(SCANS | {"a.dpt": text(X[0])})) == ["unit_assumed", "signal_assumed"]
    scales = {f"{top}.spc": spc(X[0] * top, kinds=(1, 128)) for top in (1, 100)}
    assert codes(read(scales)) == ["mixed_scales"]


@pytest.mark.parametrize("expected", [None, MODEL])
def test_scans_on_a_slightly_different_axis_are_resampled(expected):
    shifted = AXIS[::-1] + 0.3
    data = read({"a.0": opus((shifted - 3900) / 100, shifted), **SCANS}, expected)
    assert (data.feature_names, codes(data)) == (NAMES, ["resampled"])
    np.testing.assert_allclose(data.X, [(AXIS - 3900) / 100, *X[:3]], rtol=1e-6)


def test_a_lone_scan_is_set_against_the_model():
    with pytest.raises(UnusableInput, match=r"'cut\.dpt'.*do not cover"):
        read({"cut.dpt": text(X[0])[:-200]}, MODEL)
    trained = replace(MODEL, declared_axis=DeclaredAxis("cm-1", "absorbance"))
    assert codes(read(text(X[0]), trained)) == ["signal_assumed"]
    assert codes(read(text(X[0]), trained, signal="absorbance")) == []


def test_an_empty_file_among_scans():
    assert "'new.0': The file is empty" in read(SCANS | {"new.0": b""}, MODEL).unreadable[3]


def test_lists_of_masses_are_never_interpolated():
    peaks = {f"{at}.txt": text(X[0], AXIS + at / 10, "m/z,intensity\n") for at in range(2)}
    with pytest.raises(UnusableInput, match=r"'1\.txt'.*must have"):
        read(peaks)


def test_scans_need_a_sheet_of_reference_values():
    with pytest.raises(UnusableInput, match=r"no 'fat'.*`samples`"):
        read(SCANS | {"fat.csv": SHEET}, target="fat")
    with pytest.raises(UnusableInput, match=r"'old\.csv'.*among spectra"):
        read({"s2.csv": text(X[0]), "old.csv": SHEET + "s3,1\n"}, samples=SHEET, target="fat")


LAST_YEAR = "id,fat,site,Fe,Cu\na,1,N,1.5,2.5\nb,2,S,3.5,4.5\nc,3,S,5.5,6.5\n"


@pytest.mark.parametrize(
    "later",
    [
        "Sample;cu;site;fat;Fe\nd;8,5;N;4,5;\n",
        gzip.compress(b"id,fat,site,Fe,Cu\nd,4.5,N,,8.5\n", mtime=0),  # The bytes name the test.
        workbook([["id", "Cu", "Fe", "site", "fat"], ["d", 8.5, None, "N", 4.5]]),
        "id,d\nfat,4.5\nsite,N\nFe,NA\nCu,8.5\n",
    ],
)
def test_tables_stack_by_column_name(later):
    fields = {"target": "fat", "group_column": "site"}
    stacked = read({"new": later, "old": LAST_YEAR}, **fields)
    header, rows = LAST_YEAR.split("\n", 1)
    assert stacked.sha256() == read(f"{header}\nd,4.5,N,,8.5\n{rows}", **fields).sha256()


def test_tables_that_differ():
    def stacked(later, **fields):
        return read({"old.csv": LAST_YEAR, "new.csv": later}, target="fat", **fields)

    with pytest.raises(UnusableInput, match=r"'new\.csv'.*lacks 'Cu'; it has 'Fe', 'Zn'"):
        stacked("id,fat,Fe,Zn\nd,4,1.5,2.5\n")
    with pytest.raises(UnusableInput, match=r"'new\.csv'.*C3 "):
        stacked("id,fat,Fe,Cu\nd,4,1.5,2.5\ne,5,<1,2\n")
    assert stacked("id,fat,Fe\nd,4,1.5\n", ignore="Cu").feature_names == ["Fe"]
    assert "'Zn'" in stacked("fat,Fe,Cu,Zn\n4,1.5,2.5,1\n").warnings[-1].message
    assert stacked("fat,Fe,Cu\n4,1.5,2.5\n").sample_ids[-1] == "new#1"
    assert stacked(npz(X=[[2.0, 1]], y=[4], feature_names=["Cu", "Fe"])).X[-1].tolist() == [1, 2]
    with pytest.raises(UnusableInput, match="no column 'Typo'"):
        stacked("id,fat,Fe,Cu\nd,4,1.5,2.5\n", ignore="Typo")


@pytest.mark.parametrize(
    ("later", "fields", "y"),
    [("01", {}, "01"), ("x", {"task": "classification"}, "x")],
)
def test_class_numbers_stack_with_classes_in_text(later, fields, y):
    files = {"a.csv": "kind,Fe\n10,1.5\n10,2.5\n", "b.csv": f"kind,Fe\n{later},3.5\n"}
    assert read(files, target="kind", **fields).y == ["10", "10", y]


def test_an_error_names_a_lone_table_but_not_for_the_fault_of_its_sheet():
    with pytest.raises(UnusableInput, match=r"^In 'old\.csv'.*no column 'oil'"):
        read({"old.csv": LAST_YEAR}, target="oil")
    with pytest.raises(UnusableInput, match=r"^No sample of the table"):
        read({"old.csv": LAST_YEAR}, samples=SHEET, target="fat")


def test_peaks_of_xcms_under_an_empty_corner_are_features():
    data = read('""\tQC1\tHU7\tHU8\nM53T345\t1.5\t2\t3\nM58T69_1\t4\t5.5\t6\nM61T7\t7\t8\t9\n')
    assert data.sample_ids == ["QC1", "HU7", "HU8"]


def test_a_table_stacks_with_scans():
    table = f"id,fat,{','.join(NAMES)}\nold,3.5,{','.join(map(str, X[3]))}\n"
    data = read(SCANS | {"old.csv": table}, samples=SHEET, target="fat")
    assert (data.X.tolist(), data.y) == (X.tolist(), [1.5, 1.5, 7.5, 3.5])


def test_a_test_set_of_scans():
    upload = form(SCANS, samples=SHEET, target="fat", test={"s10.1": opus(X[3])})
    test, _ = upload.test.read()
    assert (test.X.tolist(), test.y) == ([X[3].tolist()], [7.5])


def test_file_names_are_part_of_the_fingerprint():
    renamed = dict(zip("abc", SCANS.values(), strict=True))
    assert form(SCANS).fingerprint() == form(SCANS).fingerprint() != form(renamed).fingerprint()


ZEROS = bytes(2**19)


@pytest.mark.parametrize("expected", [None, MODEL])
@pytest.mark.parametrize("bad", [opus(X[1])[:-50], "a,b\n1,2\n", b"\x1f\x8b"], ids=[*"abc"])
def test_an_unreadable_file_does_not_keep_the_upload_in_memory(bad, expected):
    packed = zipped({"a.0": opus(X[0]) + 8 * ZEROS, "b.0": bad})
    read(packed, MODEL)
    gc.disable()
    tracemalloc.start()
    try:
        with suppress(Malformed, UnusableInput):
            read(packed, expected)
        assert tracemalloc.get_traced_memory()[0] < 4 * len(ZEROS)
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        (zipped({"a": ZEROS * 3}), "1 MB"),
        (zipped({name: zipped({"x": ZEROS}) for name in "abc"}), "1 MB"),
        ({name: gzip.compress(ZEROS) for name in "abc"}, "1 MB"),
        (zipped({"a.zip": zipped({"b.zip": zipped(SCANS)})}), "2 deep"),
        ({f"{at}.0": opus(X[0]) for at in range(30)}, "1,000 cells"),
    ],
    ids=["ZIP", "ZIPs together", "gzips together", "nesting", "cells together"],
)
def test_limits_hold_for_all_files_together(files, limit):
    reserved = []
    limits = ReadLimits(max_cells=1000, max_unpacked_bytes=2**20, reserve=reserved.append)
    with pytest.raises(TooLarge, match=limit):
        read(files, MODEL, limits=limits)
    assert sum(reserved) < 2**22


def test_text_scans_share_the_memory_for_parsing():
    axis, reserved = np.arange(1000.0, 3000), []
    files = {f"{at}.dpt": text(axis / 1000, axis) for at in range(20)}
    data = read(files, limits=ReadLimits(reserve=reserved.append))
    assert data.X.nbytes < sum(reserved) < 20 * data.X.nbytes


def test_rejected_scans_count_toward_the_limit_on_cells():
    trained = replace(MODEL, declared_axis=DeclaredAxis("nm"))
    files = {f"{at}.0": opus(X[0]) for at in range(30)}
    with pytest.raises(TooLarge, match="1,000 cells"):
        read(files, trained, limits=ReadLimits(max_cells=1000))


@pytest.mark.parametrize("count", [6, 21])
@pytest.mark.parametrize("pack", [dict, zipped])
def test_the_limit_on_the_count_of_files(pack, count, monkeypatch):
    for module in ("bodies.form", "formats.archive", "formats.folders"):
        monkeypatch.setattr(f"plserve.readers.{module}.MAX_FILES", 5)
    assert len(read(pack({f"{at}.0": opus(X[0]) for at in range(5)})).X) == 5
    with pytest.raises(TooLarge, match="files"):
        read(pack({f"{at}.0": opus(X[0]) for at in range(count)}))


def test_a_preview_has_thinned_spectra_with_the_odd_one_among_them():
    axis = np.linspace(4000, 3900, 700)
    rows = write.spectra(90, axis)[0]
    rows[37] += 5
    preview = form({"plate.spc": spc(rows, axis)}).preview()
    shown = preview.spectra
    assert (preview.n_samples, preview.n_features, preview.signals) == (90, 700, ["absorbance"])
    assert (shown.unit, shown.span, len(shown.axis)) == ("cm-1", [3900, 4000], 500)
    assert 50 <= len(shown.values) <= 60
    odd = shown.values[shown.sample_ids.index("plate#38")]
    np.testing.assert_allclose(odd, np.interp(shown.axis, axis[::-1], rows[37, ::-1]), rtol=1e-6)
    assert form(LAST_YEAR).preview().spectra is None
