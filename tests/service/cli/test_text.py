"""Values as the terminal shows them."""

import re

import pytest

from plserve.cli import history, result_views
from plserve.cli.text import percent, table
from plserve.client.decoding import decode
from plserve.numerals import digits_for
from plserve.schemas.replies import ModelPrediction
from tests.service.api.helpers import ok
from tests.service.report.cases import quantities


@pytest.mark.parametrize(
    ("size", "width", "digits"),
    [
        (1001.71, 0.12, 6),
        (-1001.71, 0.012, 7),
        (87.3, 40, 2),
        (0, 1, 2),
        (5, 0, 2),
        (1e9, 1e-9, 15),
    ],
)
def test_digits_come_from_the_width(size, width, digits):
    assert digits_for(size, width) == digits


def test_a_narrow_interval_round_a_large_value_keeps_its_digits(client):
    data = quantities(noise=0.3)
    sent = {"X": data.X.tolist(), "y": (1001.7 + 0.01 * data.y).tolist(), "alias": "density"}
    ok(client.post("/train", json=sent), 201)
    new = {"model_id": "density", "X": sent["X"][:1], "sample_ids": ["tank"]}
    reply = ok(client.post("/predict", json=new))
    exact = [reply[name][0][0] for name in ("values", "lower", "upper")]

    row = result_views.prediction(decode(ModelPrediction, reply)).splitlines()[2]
    assert list(map(float, row.split()[1:4])) == pytest.approx(exact, abs=0.0006)
    row = history._records(ok(client.get("/predictions"))["items"]).splitlines()[2]
    assert float(row.split()[2]) == pytest.approx(exact[0], abs=0.0006)
    report = client.get("/models/density/report").text
    assert re.search(r"%\{x:\.[7-9]~g\}, %\{y:\.[7-9]~g\}", report)


def test_a_share_under_one_is_never_shown_as_certain():
    shares = [0.99999, 1.0, 0.5, None, float("nan")]
    assert list(map(percent, shares)) == [">99.9%", "100.0%", "50.0%", "-", "-"]
    assert table([("P", map(percent, shares[:3]))]).splitlines()[2:] == [
        ">99.9%",
        "100.0%",
        " 50.0%",
    ]
