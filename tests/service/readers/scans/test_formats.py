"""Each instrument format gives the numbers that were written, or says what is wrong."""

import gzip
import struct

import numpy as np
import pytest

from plserve.errors import Malformed, TooLarge, UnsupportedFormat
from plserve.readers.payload import Expected
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.errors import PlserveError, UnusableInput
from tests.service.readers import instruments as write
from tests.service.readers.instruments import AXIS, asd, jcamp, opus, spc, text
from tests.service.readers.uploads import form, read

X, _ = write.spectra(2)
Y = X[0]
ANY_MODEL = Expected(feature_names=None, n_features=40)
INFRARED = DeclaredAxis("cm-1", "absorbance")
UNSTATED = DeclaredAxis()


def scan(content, name="s1.x", **fields):
    return read({name: content}, ANY_MODEL, **fields)


FILES = {
    "OPUS": (opus(Y), INFRARED),
    "OPUS, gzipped": (gzip.compress(opus(Y)), INFRARED),
    "OPUS, corrected later": (opus(Y, others=[(write.ABSORBANCE, Y + 1)]), INFRARED),
    "OPUS, with other signals": (opus(Y, others=[(write.TRANSMITTANCE, Y + 1)]), INFRARED),
    "SPC, floats": (spc(Y), INFRARED),
    "SPC, whole numbers": (spc(Y, exponent=3), INFRARED),
    "SPC, listed axis": (spc(Y, listed=True, kinds=(3, 129)), DeclaredAxis("nm", "reflectance")),
    "SPC, old": (spc(Y, exponent=3, old=True), INFRARED),
    "JCAMP-DX": (write.plain_jcamp(Y), INFRARED),
    "JCAMP-DX, pairs": (write.plain_jcamp(Y, form="(XY..XY)"), INFRARED),
    "text": (text(Y), UNSTATED),
    "text, tabs and CRLF": (text(Y, row="{}\t{}\r\n"), UNSTATED),
    "text, aligned": (
        text(Y, header="Made 1, 2\n3 4\n\nData\n", row="  {}   {:.15E} \n"),
        UNSTATED,
    ),
    "text, decimal commas": (text(Y, row="{};{};\n").replace(b".", b","), UNSTATED),
    "text, names": (text(Y, header="Wavenumber (cm-1),Abs\n"), INFRARED),
    "text, %T": (text(Y, header="title\nnm,%T\n"), DeclaredAxis("nm", "transmittance")),
    "text, UTF-16": (text(Y, header="cm-1,A\n").decode().encode("utf-16"), INFRARED),
    "text, cp1252 and a footer": (
        b"T,25 \xb0C\nXUNITS,1/CM\nYUNITS,ABSORBANCE\nXYDATA\n" + text(Y) + b"\nOperator,x\n",
        INFRARED,
    ),
    "text, with raw signals": (
        text(Y, header="Wavenumber,Sample Signal,Absorbance (AU)\n", row="{},7,{}\n"),
        INFRARED,
    ),
    "text, with errors": (
        text(Y, header="cm-1,%T,Error\n", row="{},{},0.1\n"),
        DeclaredAxis("cm-1", "transmittance"),
    ),
    "text, with noise": (
        text(Y, header="Raman shift,Dark,Intensity,Noise\n", row="{},7,{},0.1\n"),
        DeclaredAxis("cm-1", "raman"),
    ),
    "text, with pixels": (
        text(Y, header="Pixel;Wavenumber;Abs\n", row="1;{};{}\n"),
        INFRARED,
    ),
    "text, the signal first": (text(Y, header="Abs,Wavenumber\n", row="{1},{0}\n"), INFRARED),
    "text, x y e": (text(Y, header="x y e\n", row="{} {} 0.1\n"), UNSTATED),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_one_row_named_after_it(kind):
    content, declared = FILES[kind]
    data = scan(content)
    np.testing.assert_allclose(data.X, [Y], rtol=1e-14)
    assert list(map(float, data.feature_names)) == AXIS.tolist()
    assert (data.sample_ids, data.declared_axis) == (["s1"], declared)


@pytest.mark.parametrize("details", [{}, {"exponent": 2, "width": 2}, {"exponent": 2, "old": True}])
def test_an_spc_file_with_several_spectra(details):
    data = scan(spc(X, **details))
    np.testing.assert_allclose(data.X, X, atol=2**-15)
    assert data.sample_ids == ["s1#1", "s1#2"]


@pytest.mark.parametrize(
    "lines",
    [
        "1 1 2 3 3 2\n6 1 0 -1 -2 -3",
        "1 1.0E+00 2e0 0.3E1 3,2,1 0 -1E0 -2 -3",
        "1+1+2+3+3+2+1+0-1-2-3",
        "1ABCCBA@abc",
        "1ABCTBA@abc",
        "1AJJ%jjjjjj",
        "1AJT%jX\n10c",
        "1AJT%j\n5BjW\n10@",
        "1AJJCBjj $$ a remark\n7@ajj",
    ],
)
def test_the_packed_forms_of_jcamp_dx(lines):
    assert scan(jcamp(lines, 10, factor=2)).X.tolist() == [[2, 4, 6, 6, 4, 2, 0, -2, -4, -6]]


def test_jcamp_dx_counts_and_differences_of_several_digits():
    assert scan(jcamp("1E00J0S1E", 13)).X.tolist() == [[*range(500, 620, 10), 5]]


@pytest.mark.parametrize("lines", ["1AJT%j\n5CjW", "1AJT%jW", "1AJT%js999999999999", "1JJ", "1A!"])
def test_jcamp_dx_that_fails_its_checks(lines):
    with pytest.raises(Malformed, match=r"'s1\.x'.*JCAMP-DX"):
        scan(jcamp(lines, 10))


def test_asd_counts_become_reflectance():
    white = np.linspace(100, 900, 40)
    data = scan(asd(Y * white, white))
    np.testing.assert_allclose(data.X, [Y])
    assert (data.feature_names[-1], data.declared_axis) == (
        "389",
        DeclaredAxis("nm", "reflectance"),
    )
    with pytest.raises(UnusableInput, match="`signal` may be 'sample'"):
        scan(asd(Y, white, taken=False))
    assert scan(asd(Y, white, taken=False), signal="sample").X.tolist() == [Y.tolist()]


def test_the_choice_of_signal():
    both = opus(Y, others=[(write.TRANSMITTANCE, Y + 1), (write.SAMPLE, Y + 2)])
    assert scan(both, signal="Transmission").X[0, 0] == Y[0] + 1
    trained = Expected(feature_names=None, declared_axis=DeclaredAxis("cm-1", "sample"))
    assert read(both, trained).X[0, 0] == Y[0] + 2
    only = opus(Y, kind=write.TRANSMITTANCE, others=[(write.REFERENCE, Y)])
    assert scan(only).declared_axis.signal == "transmittance"
    assert scan(text(Y), signal="reflectance").declared_axis.signal == "reflectance"
    columns = text(Y, header="pixel,dark,net\n", row="{},7,{}\n")
    assert scan(columns, signal="net").X.tolist() == [Y.tolist()]
    with pytest.raises(UnusableInput, match=r"no signal 'raman'.*'transmittance', 'reference'"):
        scan(only, signal="raman")
    with pytest.raises(UnusableInput, match="`signal` is for instrument files"):
        read("id,a\ns,1\n", signal="absorbance")


@pytest.mark.parametrize(("header", "signal"), [("pixel,Dark,Net\n", "Net"), ("", "3")])
def test_a_model_finds_the_column_that_it_was_trained_on(header, signal):
    files = {name: text(Y, header=header, row="{},7,{}\n") for name in ("a.txt", "b.txt")}
    trained = read(files, signal=signal).declared_axis
    model = Expected(feature_names=None, n_features=40, declared_axis=trained)
    assert read({"c.txt": files["a.txt"]}, model).X.tolist() == [Y.tolist()]


def test_files_of_several_columns_without_names_need_a_signal():
    with pytest.raises(UnusableInput, match="`signal` may be '2', '3'"):
        read({name: text(Y, row="{},{},0.1\n") for name in ("a.xye", "b.xye")})


@pytest.mark.parametrize("content", [opus(Y), spc(X), asd(Y, Y + 1), write.plain_jcamp(Y)[:-2]])
def test_a_file_cut_anywhere_is_refused_by_name(content):
    for end in [*range(30, len(content), 41), len(content) - 1]:
        with pytest.raises(Malformed, match=r"'s1\.x'.*cut short"):
            scan(content[:end])


def test_a_damaged_line_does_not_shorten_a_spectrum():
    with pytest.raises(Malformed, match="line 11 "):
        scan(text(Y).replace(b"3980.0,", b"3980.0,?"))


COUNTS = np.arange(40) * 27 + 850


def counted(row, form, marks=",."):
    """A spectrum of counts on both sides of 1,000, with these thousands and decimal marks."""
    marked = str.maketrans(",.", marks)
    cells = [format(count, form).translate(marked) for count in COUNTS]
    return text(cells, axis=range(400, 440), row=row)


@pytest.mark.parametrize(
    ("row", "marks"),
    [
        ("{}\t{}\n", ",."),
        ('{},"{}"\n', ",."),
        ("{};{}\n", ".,"),
        ("{};{}\n", " ,"),
        ("{}\t{}\n", "\u00a0,"),
        ("{};{}\n", "'."),
    ],
)
def test_a_text_spectrum_with_thousands_separators(row, marks):
    assert scan(counted(row, ",.1f", marks)).X.tolist() == [COUNTS.tolist()]


@pytest.mark.parametrize(("row", "marks"), [("{}\t{}\n", ",."), ("{};{}\n", ".,")])
def test_a_mark_that_may_part_thousands_is_refused_until_decimal_tells(row, marks):
    content = counted(row, ",d", marks)
    with pytest.raises(UnusableInput, match=r"row 7.*1[.,]012") as caught:
        scan(content)
    assert caught.value.code == "ambiguous_number"
    assert scan(content, decimal=marks[1]).X.tolist() == [COUNTS.tolist()]
    assert scan(content, decimal=marks[0]).X[0, 6] == 1.012


def test_a_signal_before_an_unnamed_axis_is_refused_with_the_cause():
    with pytest.raises(UnusableInput, match="Put the axis first"):
        scan(text(Y, row="{1},{0}\n"))


def test_an_opus_parameter_that_points_back_to_itself():
    content = opus(Y).replace(b"NPT\0\0\0\2\0", b"NPT\0\0\0" + struct.pack("<h", -4))
    with pytest.raises(Malformed):
        scan(content)


def test_declared_sizes_take_no_memory():
    with pytest.raises(TooLarge, match="1,000,000 points"):
        scan(jcamp("1As999999999", 10**10))
    with pytest.raises(Malformed):
        scan(opus(Y).replace(b"NPT\0\0\0\2\0(\0\0\0", b"NPT\0\0\0\2\0\xff\xff\xff\x7f"))


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.dat", b"Spectral Data File\r\n" + bytes(99), "OMNIC.*JCAMP-DX or CSV"),
        ("a.sp", b"PEPE2D constant" + bytes(99), "PerkinElmer"),
        ("a.NIR", b"\1\0\0\0" * 9, "FOSS"),
        ("a.jdx", b"##TITLE=a\n##JCAMP-DX=5\n##PEAK TABLE=(XY..XY)\n1,2\n##END=", "Peak tables"),
        ("a.ods", write.zipped({"mimetype": "x", "content.xml": "y"}), "XLSX or CSV"),
    ],
)
def test_other_formats_are_refused_by_name(name, content, advice):
    with pytest.raises(UnsupportedFormat, match=f"{name}.*{advice}"):
        scan(content, name)


def test_narrow_tables_stay_tables():
    standards = text(Y, header="conc,response\n")
    assert read(standards, target="conc").X.shape == (40, 1)
    assert read(standards, Expected(feature_names=["response"], n_features=1)).X.shape == (40, 1)
    assert form(standards).preview().n_samples == 40
    assert read(text(Y), header="false").X.shape == (40, 2)
    assert read({"a.csv": standards, "b.csv": standards}, target="conc").X.shape == (80, 1)
    assert scan(text(Y, header="Wavelength,leaf 7\n")).sample_ids == ["leaf 7"]
    twice = text(Y, header="Wavelength,Abs 1,Abs 2\n", row="{0},{1},{1}\n")
    assert scan(twice).sample_ids == ["Abs 1", "Abs 2"]
    for ids in ["A", "B"], ["AB-12", "CD-13"], ["Raman test", "blank"]:
        header = f"Wavelength,{','.join(ids)}\n"
        assert scan(text(Y, header=header, row="{0},{1},{1}\n")).sample_ids == ids
    with pytest.raises(PlserveError, match="not a table"):
        read(standards, samples=opus(Y))
