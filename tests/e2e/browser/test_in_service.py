"""Models in use: their names, their results, the history and the monitor."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.browser.steps import (
    drawn_report,
    drop_samples,
    go_to,
    newest,
    plate,
    press,
    saved,
    stored,
    table,
)
from tests.service.api.helpers import ok
from tests.service.report.cases import MARKUP, quantities

pytestmark = pytest.mark.slow


def name(server, alias, model_id):
    ok(server.http.put(f"/aliases/{alias}", json={"model_id": model_id, "reason": "A test"}))


def test_a_name_is_answered_by_the_model_that_has_it_now(home, own_server):
    old, new = (stored(own_server, quantities(seed=seed)) for seed in (0, 1))
    name(own_server, "line", old)
    menu = home.locator("#predict").get_by_label("Model", exact=True)
    go_to(home, "Predict")
    expect(menu).to_have_value("Choose a model")
    home.goto(f"{own_server.url}/#predict/{old}")
    expect(menu).to_have_value(re.compile(old))
    menu.select_option("line")
    go_to(home, "Models")
    with home.expect_response("**/aliases"):
        home.go_back()
    name(own_server, "line", new)
    drop_samples(home, plate(quantities())[:3])
    expect(home.locator("#predictions")).to_contain_text(f"From line, which is the model {new}")


def test_names_are_moved_and_a_model_is_retired(home, own_server):
    def confirm(action, **typed):
        for label, value in (typed | {"Reason": "A test"}).items():
            home.get_by_role("dialog").get_by_label(label).fill(value)
        press(home, action)

    old, new = stored(own_server, quantities(), alias="prod"), stored(own_server, quantities(m=2))
    name(own_server, "also", old)
    go_to(home, "Models")
    expect(home.get_by_role("link", name="also, prod")).to_be_visible()
    home.get_by_role("link", name=new).click()
    press(home, "Give a name")
    confirm("Give the name", Name="prod")
    expect(home.get_by_role("dialog")).to_contain_text("or tick “Do it anyway”")
    home.get_by_label("Do it anyway").check()
    press(home, "Give the name")
    expect(home.locator("#report-names .badge")).to_have_text("prod")
    assert own_server.http.get("/models/prod").json()["model_id"] == new

    press(home, "Remove a name")
    confirm("Remove the name")
    press(home, "Retire")
    confirm("Retire the model")
    expect(drawn_report(home).locator(".retired")).to_be_visible()
    expect(home.get_by_role("link", name="Predict with this model")).to_have_count(0)
    press(home, "Restore")
    confirm("Restore the model")
    expect(home.get_by_role("link", name="Predict with this model")).to_be_visible()


def test_many_narrow_results_keep_their_digits_and_fit_any_width(home, own_server):
    data = quantities(m=14)
    data = replace(data, y=1001.7 + 0.1 * data.y)
    model_id = stored(own_server, data)
    home.goto(f"{own_server.url}/#predict/{model_id}")
    first = drop_samples(home, plate(data)[:2]).locator(".figures > div")
    expect(first).to_have_count(14)
    reply = ok(
        own_server.http.post("/predict", json={"model_id": model_id, "X": data.X[:1].tolist()})
    )
    shown = [float(text) for text in re.findall(r"100\d[.\d]*", first.last.inner_text())]
    exact = [reply[part][0][-1] for part in ("values", "lower", "upper")]
    assert shown == pytest.approx(exact, abs=0.005)

    results = home.get_by_role("region", name="Predictions")
    for width in (1280, 700, 360):
        home.set_viewport_size({"width": width, "height": 800})
        assert results.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_drift_is_traced_seen_and_mended(home, own_server):
    data = quantities(n=100)
    known, later = (
        replace(data, X=data.X[rows], y=data.y[rows]) for rows in np.split(np.arange(100), [60])
    )
    parent = stored(own_server, known, alias="syrup", target_names=["kind"])
    ids = [f"{MARKUP}{i}" for i in range(40)]
    rows = plate(replace(later, y=later.y + 2, sample_ids=ids))
    home.goto(f"{own_server.url}/#predict/syrup")
    home.locator("#predict").get_by_label("Instrument").fill("NIR 2")
    drop_samples(home, rows)

    home.goto(f"{own_server.url}/#monitor/syrup")
    findings = home.locator("#findings")
    expect(findings.locator("h2")).to_contain_text("NIR 2")
    references = table([*(row[:2] for row in rows), ["late", 1.0]])
    home.get_by_label("Drop reference values here").set_input_files(references)
    expect(home.locator("#receipt")).to_contain_text("40 values joined")
    expect(home.locator("#receipt")).to_contain_text("next prediction: late.")
    expect(findings.locator("h2 .badge")).to_have_text("drifting")
    expect(findings.locator("figure").first.locator(".point")).to_have_count(40)

    home.get_by_label("Drop the standards here").set_input_files(table(rows[:16]))
    expect(home.locator("#adjust .drop")).to_contain_text("table.csv")
    press(home, "Adjust")
    expect(home.locator("#adjusted .badge")).to_have_text("chosen")
    assert newest(own_server)["parent_id"] == parent

    go_to(home, "History")
    home.get_by_role("searchbox").fill(ids[7])
    found = home.locator("#history tbody tr")
    expect(found).to_have_count(1)
    for part in (ids[7], parent, "syrup", "NIR 2", f"{later.y[7] + 2:.7g}"):
        expect(found).to_contain_text(part)
    expect(home.locator("main b")).to_have_count(0)
    assert len(saved(home, "Download CSV").splitlines()) == 2


def test_replicates_are_averaged_when_asked(home, own_server):
    header, first, second, *_ = plate(quantities())
    home.goto(f"{own_server.url}/#predict/{stored(own_server, quantities())}")
    results = drop_samples(home, [header, first, [first[0], *second[1:]]])
    home.get_by_label("Average replicates").select_option("yes")
    expect(results).to_have_count(0)
    press(home, "Predict")
    expect(results.locator("[data-label=Replicates]")).to_contain_text(["2 (SD "])
