"""New samples under other names, or on another axis, than the model's."""

import numpy as np
import pytest
from scipy.interpolate import BarycentricInterpolator

from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis, unit_named
from plserve_models.data.matching import match_columns
from plserve_models.data.names import positions
from plserve_models.data.resampling import resample
from plserve_models.errors import UnusableInput

NIR = np.arange(1100.0, 1200, 2)
FTIR = 1799.1234567 - 3.856959063158 * np.arange(50)
MASSES = np.sort(np.random.default_rng(0).uniform(100, 900, 50))


def band(x):
    return np.sin(np.asarray(x) / 15)[None]


def named(x, form="{}"):
    return [form.format(value) for value in np.asarray(x).tolist()]


def match(names, sent, X=None, declared=None, **more):
    X = np.arange(len(sent))[None] if X is None else X
    X, notices = match_columns(
        Dataset(X=X, feature_names=sent, **more), names, len(names), declared
    )
    return X, [notice.code for notice in notices]


def refusal(*args, **more):
    with pytest.raises(UnusableInput) as caught:
        match(*args, **more)
    return caught.value


def test_resampling_is_the_cubic_through_the_four_nearest_points():
    rng = np.random.default_rng(1)
    source, X = np.cumsum(rng.uniform(1, 2, 12)), rng.normal(size=(3, 12))
    target = source[:-1] + 0.4
    found = resample(X[:, ::-1], source[::-1], target)
    for at, position in enumerate(target):
        near = slice(start := min(max(at - 1, 0), 8), start + 4)
        cubic = BarycentricInterpolator(source[near], X[:, near], axis=1)
        np.testing.assert_allclose(found[:, at], cubic(position), atol=1e-12)


def test_resampling_continues_the_ends_in_a_line_and_keeps_gaps_local():
    X = np.tile(NIR**2, (3, 1))
    X[1, 20], X[2, 20] = np.nan, np.inf
    found = resample(X, NIR, NIR - 1)
    assert found[0, 0] == pytest.approx(1.5 * 1100**2 - 0.5 * 1102**2)
    assert np.flatnonzero(np.isnan(found[1])).tolist() == [19, 20, 21, 22]
    assert np.isinf(found[2]).all()
    np.testing.assert_array_equal(resample(X[:2], NIR, NIR[::-1]), X[:2, ::-1])


def test_each_side_of_a_gap_is_resampled_alone():
    source = np.r_[NIR[:20], NIR[30:]]
    step = np.where(source < 1150, 0.0, 9.0)[None]
    np.testing.assert_allclose(resample(step, source, source + 0.7), step, atol=1e-12)


@pytest.mark.parametrize("form", ["{}", "X{}", "{} nm"])
@pytest.mark.parametrize(
    "axis",
    [
        NIR + 0.001,
        NIR + 0.4,
        NIR[::-1] - 1,
        np.arange(1090, 1210, 0.5).round(1) + 0.1,
        np.arange(1100.0, 1200, 4),
        1e7 / np.arange(8300, 9120, 8.0),
    ],
)
def test_spectra_on_another_axis_are_resampled(axis, form):
    X, codes = match(named(NIR, "{:g}"), named(axis, form), band(axis))
    assert codes == ["resampled"]
    np.testing.assert_allclose(X[:, 1:-1], band(NIR)[:, 1:-1], atol=3e-4)
    np.testing.assert_allclose(X, band(NIR), atol=0.03)


def test_a_covariate_beside_resampled_spectra_is_found_by_name():
    names, sent = ["Temp", *named(NIR)], [*named(NIR + 0.5), "Lot", "temp"]
    X, codes = match(names, sent, np.c_[band(NIR + 0.5), 1, 21])
    assert (X[0, 0], codes) == (21, ["resampled", "extra_features"])
    assert "'Temp'" in refusal(names, sent[:-1]).detail


@pytest.mark.parametrize("axis", [NIR + 1.1, NIR[:-1], np.r_[NIR[:20], NIR[30:]], NIR + 4000])
def test_spectra_must_cover_the_axis(axis):
    error = refusal(named(NIR), named(axis))
    assert error.code == "axis_mismatch"
    assert "50 points from 1100 to 1198" in error.detail
    assert f"from {axis[0]:g} to {axis[-1]:g}" in error.detail


@pytest.mark.parametrize(
    ("names", "sent"),
    [
        (named(MASSES, "{:.4f}"), named(MASSES + 0.002, "{:.4f}")),
        (named(NIR, "mz{}"), named(NIR + 0.7, "mz{}")),
        (named(NIR, "{} m/z"), named(NIR + 0.7, "{} m/z")),
        (named(NIR, "gene{:g}"), named(NIR + 1, "gene{:g}")),
        (named(range(7892501, 7892600)), named(range(7892501, 7892600, 2))),
        (named(range(1, 400)), named(range(1, 400, 2))),
        (named(NIR / 200), named(NIR / 200 + 0.006)),
        (named(NIR), named(np.delete(NIR, 25))),
        (["150.13", "160.1234"], ["150.1312", "160.1234"]),
        (["X1", "X2"], ["1.2", "2.3"]),
        (["CD4+", "a"], ["CD4-", "a"]),
        (["CD4+", "a"], ["cd4", "a"]),
        (["(+)-catechin"], ["(-)-catechin"]),
        (["a-1", "a+1"], ["a.1", "a.1.1"]),
        (["150.1"], ["150.12", "150.13"]),
        (["7/150.1277mz/1.05min"], ["7/310.2001mz/4.20min"]),
    ],
)
def test_other_features_are_neither_interpolated_nor_guessed(names, sent):
    assert refusal(names, sent).code == "feature_mismatch"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (named(NIR, "{:g}"), named(NIR, "X{:g}")),
        (named(NIR, "{:g}"), named(NIR, "{:.1f} nm")),
        (named(NIR, "{:g} nm"), named(NIR, "X{:g}.nm")),
        *((named(FTIR), named(FTIR, form)) for form in ("{:.6f}", "{:.2f}", "{:.0f}", "X{:g}")),
        (named(NIR, "Abs ({:g} nm)"), named(NIR, "{:g}")),
        (named(FTIR), named(FTIR.astype(np.float32))),
        (named(MASSES), named(MASSES, "{:.3f}")),
        (["PC 34:1", "2-HG", "CD4+"], ["PC.34.1", "X2.HG", "CD4."]),
        (["P02768;P02769", "A0AVT1;Q9BYH8"], ["P02768", "A0AVT1;O75223"]),
        (["PC(34:1)", "2-HG"], ["pc_34_1", "x2_hg"]),
        (["7/150.1277mz/1.05min", "9/151.0000mz"], ["7", "9"]),
    ],
)
def test_rewritten_names_match_either_way_round(one, other):
    for names, sent in ((one, other), (other, one)):
        X, codes = match(names, sent[::-1])
        assert (X[0].tolist(), codes) == (list(range(len(names)))[::-1], [])


def test_a_real_mismatch_shows_both_sides():
    detail = refusal(["Fe", "Cu"], ["ala", "gly"], mismatch_advice="Try 'Plate 2'.").detail
    assert all(part in detail for part in ("'Fe'", "'ala'", "right model", "'Plate 2'"))


def test_a_declared_axis_may_be_uneven():
    pixels = np.arange(60.0)
    axis, declared = 900 + 3 * pixels + 0.02 * pixels**2, DeclaredAxis("nm")
    names, sent = named(axis[1:-1]), named(axis + 0.8)
    assert refusal(names, sent).code == "feature_mismatch"
    for sides in ({"declared": declared}, {"declared_axis": declared}):
        X, _ = match(names, sent, band(axis + 0.8), **sides)
        np.testing.assert_allclose(X, band(axis[1:-1]), atol=1e-3)


def test_units_and_signals_are_never_mixed():
    names, model = named(NIR), DeclaredAxis("nm", "absorbance")
    for sent, code in (
        (DeclaredAxis("cm-1", "absorbance"), "axis_mismatch"),
        (DeclaredAxis(None, "transmittance"), "signal_mismatch"),
    ):
        assert refusal(names, names, declared=model, declared_axis=sent).code == code
    assert refusal(names, named(NIR, "{} 1/cm"), declared=model).code == "axis_mismatch"
    assert refusal(named(NIR, "{} nm"), named(NIR, "{} cm-1")).code == "axis_mismatch"
    assert match(names, names, declared=model, declared_axis=DeclaredAxis())[1] == []


def test_units_are_known_by_their_usual_names():
    labels = ["1/CM", "Wavenumber [cm^-1]", "NANOMETERS", "Wavelength (µm)", "m/z", "column"]
    assert list(map(unit_named, labels)) == ["cm-1", "cm-1", "nm", "um", None, None]


def test_a_remembered_header_gives_each_caller_its_own_answer():
    wanted = [f"{number} nm" for number in range(400, 600)]
    sent = [name.upper() for name in reversed(wanted)]
    positions(wanted, sent).clear()
    assert positions(wanted, sent) == list(range(199, -1, -1))
    sent[0] = "Moisture"
    assert positions(wanted, sent) == [*range(199, 0, -1), None]
    assert positions([" moisture", "fat"], sent) == [0, None]


def test_accents_match_however_they_are_stored():
    X, notices = match(["prot\u00e9ine", "mati\u00e8re"], ["matie\u0300re", "prote\u0301ine"])
    assert (X.tolist(), notices) == ([[1, 0]], [])


def test_a_name_in_another_spelling_is_not_called_unknown():
    error = refusal(["400", "Fat", "ash"], ["400.0", "fat", "salt"])
    assert "They have 'salt', which the model lacks" in error.detail
