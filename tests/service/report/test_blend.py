"""The section on what the automatic search found."""

import numpy as np
import pytest

from tests.service.report.cases import model_of, report_of


def test_the_gain_is_that_over_the_baseline():
    summary, report = model_of("auto, spectra").summary, report_of("auto, spectra")
    own, plain = summary.validation.metrics.rmse[0], summary.baseline.metrics.rmse[0]
    _, *errors, change, _, _ = report.tables["Gain over plain PLS"][1]
    assert list(map(float, errors)) == pytest.approx([own, plain], rel=5e-3)
    assert int(change[:-1]) == round(100 * (own / plain - 1))
    assert "may be optimistic" not in report.text


@pytest.mark.parametrize(("case", "views"), [("auto, classes", 1), ("auto, two responses", 2)])
def test_each_blend_shares_out_all_of_its_weight(case, views):
    plots = report_of(case).figures["Weight by preprocessing"]
    totals = [sum(sum(bars["x"]) for bars in plot["data"]) for plot in plots]
    assert totals == pytest.approx([100] * views)


def test_each_wavelength_has_the_weight_of_the_members_that_use_it():
    [curve] = report_of("auto, spectra").figures["Weight along the spectrum"][0]["data"]
    axis, expected = np.arange(900, 1701, 16), np.zeros(51)
    for member in model_of("auto, spectra").summary.members:
        low, high = member.region or (900, 1700)
        expected[(axis >= low) & (axis <= high)] += 100 * member.weight * (member.kind != "mean")
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(np.interp(axis, curve["x"], curve["y"]), expected, atol=1e-9)
