"""The monitor's charts for classes and check samples, and a transfer without references."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.browser.steps import plate, press, stored, table
from tests.service.api.helpers import ok
from tests.service.report.cases import classes, quantities

pytestmark = pytest.mark.slow


def record(server, model_id, X, ids):
    sent = {"model_id": model_id, "X": X.tolist(), "sample_ids": ids}
    ok(server.http.post("/predict", json=sent))


def red_points(chart):
    fills = chart.locator(".point").evaluate_all("all => all.map(point => point.style.fill)")
    return [i for i, fill in enumerate(fills) if fill == "rgb(176, 58, 8)"]


def test_a_classifier_shows_its_disagreements_and_no_empty_chart(home, own_server):
    data = classes()
    model_id = stored(own_server, data, n_components=data.X.shape[1])  # which leaves no Q
    header, *rows = (row[:2] for row in plate(data))
    record(own_server, model_id, data.X, [name for name, _ in rows])
    rows[4][1] = next(kind for _, kind in rows if kind != rows[4][1])
    home.goto(f"{own_server.url}/#monitor/{model_id}")
    expect(home.locator("#findings")).to_contain_text("30 predictions")
    home.get_by_label("Drop reference values here").set_input_files(table([header, *rows]))
    agreement = home.locator("#findings figure", has_text="Agreement")
    expect(agreement.locator(".point")).to_have_count(30)
    assert red_points(agreement) == [4]
    expect(home.locator("#findings")).not_to_contain_text("Median Q")
    expect(home.locator("#adjust")).to_be_hidden()


def test_a_check_sample_is_marked_where_it_leaves_its_limits(home, own_server):
    data = quantities()
    model_id = stored(own_server, data, n_components=3)
    repeats = data.X[0] + np.random.default_rng(0).uniform(-0.01, 0.01, (25, data.X.shape[1]))
    for scan in [*repeats, data.X[1]]:
        record(own_server, model_id, scan[None], ["QC"])
    home.goto(f"{own_server.url}/#monitor/{model_id}")
    chart = home.locator("#findings figure", has_text="Check sample QC")
    expect(chart.locator(".point")).to_have_count(26)
    assert red_points(chart) == [25]
    expect(home.locator("#findings h2 .badge")).to_have_text("in doubt")
    expect(home.locator("#findings")).to_contain_text("Median Q")


def test_a_transfer_says_what_its_errors_compare_with(home, own_server):
    data = quantities()
    first, second = (
        [[name, *x] for name, _, *x in plate(replace(data, X=X))[:16]]
        for X in (data.X, data.X + 0.3)
    )
    home.goto(f"{own_server.url}/#monitor/{stored(own_server, data, target_names=['kind'])}")
    expect(home.locator("#adjust")).to_be_visible()
    home.get_by_label("Drop the standards here").set_input_files(table(second))
    expect(home.locator("#adjust .drop")).to_contain_text("table.csv")
    press(home, "Adjust")
    expect(home.locator(".problem:visible")).to_contain_text("give that as “Sample sheet”")
    primary = home.locator("#adjust [data-field=primary]")
    primary.locator("input").set_input_files(table(first, "first.csv"))
    expect(primary).to_contain_text("first.csv")
    press(home, "Adjust")
    expect(home.locator("#adjusted")).to_contain_text(
        "15 standards against their results on the first instrument"
    )
