"""Spectral steps follow the axis: its order, its spacing and its unbroken stretches."""

import numpy as np
import pytest
from scipy.signal import savgol_filter

from plserve_models.data.axis import Axis
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.preprocessing import STEPS, pipeline
from tests.models.helpers import assert_close, noise, refused, step_name, train

EVEN = np.arange(980.0, 1040, 2)
SLOPE = {"step": "savgol", "window": 5, "derivative": 1}


def named(positions, form="{:g}"):
    return [form.format(position) for position in positions]


def processed(X, names, *steps):
    model = train(X, engine="pca", cv=None, preprocess=list(steps), feature_names=names)
    return pipeline.run(from_plain(to_plain(model)).predictor.stages, X).X


def parabolas(positions):
    """Rows whose true derivative is known, and that derivative per unit of the axis."""
    a, b = noise(2, 6)[:, :, None]
    x = positions - positions.mean()
    return a * x**2 + b * x, 2 * a * x + b


@pytest.mark.parametrize(
    "names",
    [
        named(EVEN),
        named(EVEN[::-1], "{:g} cm-1"),
        named(EVEN, "X{:g}"),
        named(1799.12 - 3.857 * np.arange(30), "{:.0f}"),
        named(1799.12 - 3.857 * np.arange(30), "{:.2f}"),
        named(range(30), "M{}"),
        [f"{a}{b}" for a in "zyxwv" for b in "abcdef"],
        None,
    ],
)
def test_an_even_ordered_axis_gives_the_plain_filter(names):
    X = noise(6, 30)
    assert_close(processed(X, names, SLOPE), savgol_filter(X, 5, 2, 1), 1e-13)


@pytest.mark.parametrize(
    "form", ["{:g}", "{:g} nm", "X{:g}", "spc.{:g}", "{:g} [nm]", "Abs ({:g} nm)"]
)
@pytest.mark.parametrize("order", [np.argsort(named(EVEN)), np.argsort(noise(1, 30)[0])])
def test_the_order_of_the_columns_does_not_matter(order, form):
    X = noise(6, 30)
    found = processed(X[:, order], named(EVEN[order], form), SLOPE)
    assert_close(found, savgol_filter(X, 5, 2, 1)[:, order])


@pytest.mark.parametrize("cut", ["before", "by position", "by name"])
def test_no_window_reaches_across_a_cut_region(cut):
    X, kept = noise(6, 30), np.r_[:12, 19:30]
    if cut == "before":
        found = processed(X[:, kept], named(EVEN[kept]), SLOPE)
    elif cut == "by position":
        found = processed(X, named(EVEN), {"step": "select", "drop": [1004, 1016]}, SLOPE)
    else:
        names = [f"{a}{b}" for a in "vwxyz" for b in "abcdef"]
        found = processed(X, names, {"step": "select", "drop": names[12:19]}, SLOPE)
    expected = [savgol_filter(part, 5, 2, 1) for part in (X[:, :12], X[:, 19:])]
    assert_close(found, np.hstack(expected))


@pytest.mark.parametrize(
    "positions",
    [
        np.delete(EVEN, 11),
        np.delete(np.arange(400.0, 430), 15),
        np.r_[EVEN, 1040 + 10 * np.arange(12)],
        np.r_[EVEN, 1100, 1102, 1104],
        (1e7 / np.arange(10000, 6000, -100)).round(3),
    ],
)
def test_derivatives_follow_uneven_spacing(positions):
    X, slopes = parabolas(positions)
    usual_step = np.median(np.diff(positions))
    assert_close(processed(X, named(positions, "{:.3f}"), SLOPE), slopes * usual_step, 1e-8)


def test_two_detectors_that_overlap_stay_apart():
    X, positions = noise(6, 30), np.r_[EVEN[:15], EVEN[10:25] + 0.3]
    expected = [savgol_filter(half, 5, 2, 1) for half in np.hsplit(X, 2)]
    assert_close(processed(X, named(positions), SLOPE), np.hstack(expected))


def test_a_gap_is_bridged_along_the_axis():
    positions = np.delete(EVEN, 11)
    X = np.outer([1, 2, 3.0], positions)
    X[1, 10] = np.nan
    found = processed(X, named(positions), SLOPE, {"step": "impute"})
    assert_close(np.delete(found[1], 10), np.full(28, 4.0))


def test_a_lone_point_has_no_derivative():
    with refused("only 1 point at '1200'"):
        processed(noise(6, 31), [*named(EVEN), "1200"], SLOPE)


@pytest.mark.parametrize("kind", [kind for kind in STEPS if kind.spectral])
@pytest.mark.parametrize("form", ["{:g}", "M{:g}"])
def test_spectral_steps_pass_over_a_covariate(kind, form):
    step = {"step": step_name(kind)}
    X, names = noise(6, 31) + 30 + 5 * np.sin(np.arange(31)), named(EVEN, form)
    found = processed(X, [*names[:4], "Temp", *names[4:]], step)
    np.testing.assert_array_equal(found[:, 4], X[:, 4])
    assert_close(np.delete(found, 4, axis=1), processed(np.delete(X, 4, axis=1), names, step))


@pytest.mark.parametrize(
    "names",
    [
        [*named(100 + np.cumsum(np.exp(noise(1, 40)[0])), "{:.4f}"), "alanine", "citrate"],
        [*named(range(80), "Unknown {}"), *(f"acid {letter}" for letter in "abcdefghijklmno")],
        [*named(np.random.default_rng(0).permutation(9999)[:90], "Hsa.{}"), "UMGAP"],
    ],
)
def test_lists_of_compounds_and_genes_have_no_covariates(names):
    axis = Axis(names)
    assert not axis.numeric
    assert axis.spectrum.tolist() == list(range(len(names)))
