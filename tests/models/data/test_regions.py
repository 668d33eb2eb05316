"""Regions as people type them."""

import numpy as np
import pytest

from plserve_models.data.axis import Axis
from plserve_models.data.regions import regions_meant, typed_regions
from plserve_models.model import inspection
from tests.models.helpers import latent, refused, train

NAMES = [f"{1100 + 2 * column} nm" for column in range(16)]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("1100-1350", [(1100, 1350)]),
        (" 1350 \N{EN DASH} 1100 ", [(1350, 1100)]),
        ("1100.5\N{EM DASH}1350,25", [(1100.5, 1350.25)]),
        ("1100 nm to 1350 NM", [(1100, 1350)]),
        ("4000 cm-1-400 cm-1", [(4000, 400)]),
        ("-0.5--0.1 ppm", [(-0.5, -0.1)]),
        ("1100-1350,1600-1800", [(1100, 1350), (1600, 1800)]),
        ("1,5-2,5; 3-4, 5-6", [(1.5, 2.5), (3, 4), (5, 6)]),
        *((text, []) for text in ["1e-3", "-5", "1-3 butanediol", "2024-01-05", "miR-21-5p"]),
        *((text, []) for text in ["1100-", "1100-1350, Temp", "5 nm-7 ppm", "1" * 400 + "-1", ""]),
    ],
)
def test_what_counts_as_a_region(text, ends):
    assert [region[:2] for region in typed_regions(text)] == ends


@pytest.mark.parametrize("text", ["1100-1104 cm-1", "1100-1104, 5-6"])
def test_another_unit_or_an_empty_region_marks_nothing(text):
    assert not regions_meant(text, Axis(NAMES)).any()


def kept(choice, names=NAMES):
    steps = [{"step": "select"} | choice]
    model = train(*latent(20, len(names)), preprocess=steps, feature_names=names, n_components=1)
    return inspection.components(model).feature_names


@pytest.mark.parametrize("keep", ["1104-1108", ["1109.5-1103 nm"], ["1104-1106", "1108 nm"]])
def test_select_takes_typed_regions(keep):
    assert kept({"keep": keep}) == NAMES[2:5]
    assert kept({"drop": keep}) == list(np.delete(NAMES, [2, 3, 4]))


@pytest.mark.parametrize("text", ["1104-1108", "1104\N{EN DASH}1108"])
def test_a_real_name_comes_before_a_region(text):
    assert kept({"keep": text}, [*NAMES, "1104-1108"]) == ["1104-1108"]


def test_an_empty_region_is_refused():
    with refused("no feature with '1300-1400'.*'1100 nm' to '1130 nm'"):
        kept({"keep": ["1100-1110", "1300-1400"]})
