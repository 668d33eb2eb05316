"""What a person does on the page."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.service.api.helpers import ok
from tests.service.report.cases import classes


def table(rows, name="table.csv"):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return {"name": name, "mimeType": "text/csv", "buffer": text.getvalue().encode()}


def plate(data=None):
    """The rows of a table with IDs, a class and features; its header first."""
    data = data or classes()
    names = data.feature_names or [f"gene{j}" for j in range(data.X.shape[1])]
    ids = data.sample_ids or [f"S{i:02}" for i in range(len(data.X))]
    rows = [[name, y, *row] for name, y, row in zip(ids, data.y, data.X.tolist(), strict=True)]
    return [["sample", "kind", *names], *rows]


def choose_table(page, rows, name="table.csv"):
    page.get_by_label("Drop your data here").set_input_files(table(rows, name))
    expect(page.locator("#table .drop")).to_contain_text(name)
    expect(page.locator("#table:not([aria-busy]) #table-shape")).to_contain_text("×")  # noqa: RUF001


def target(page):
    return page.get_by_role("combobox", name="Target", exact=True)


def unfold(page, summary):
    page.locator("summary:visible", has_text=summary).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, tab):
    page.get_by_role("navigation").get_by_role("link", name=tab).click()


def newest(server):
    return server.http.get("/models").json()["items"][0]


def stored(server, data, **fields):
    """The ID of a model that is trained through the API, on the features that `plate` names."""
    sent = {
        "X": data.X.tolist(),
        "y": list(map(_plain, data.y)),
        "feature_names": plate(data)[0][2:],
    }
    return ok(server.http.post("/train", json=sent | fields), 201)["model_id"]


def _plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def train(page, engine="pls"):
    """Press Train, and return the report's frame once it is drawn. `None` keeps the engine."""
    if engine:
        page.locator("#train").get_by_label("Engine").select_option(engine)
    press(page, "Train")
    return drawn_report(page)


def drawn_report(page):
    report = page.frame_locator("iframe")
    report.locator("body.drawn").wait_for()
    return report


def predict(page, rows):
    """Go from a report to its model's predictions, and return their table's rows."""
    page.get_by_role("link", name="Predict with this model").click()
    return drop_samples(page, rows)


def drop_samples(page, rows):
    expect(page.locator("#predict").get_by_label("Model", exact=True)).not_to_have_value("")
    page.get_by_label("Drop new samples here").set_input_files(table(rows, "new.csv"))
    results = page.get_by_role("region", name="Predictions").locator("tbody tr")
    expect(results).to_have_count(len(rows) - 1)
    return results


def needs_chromium(page, deed):
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip(f"Playwright can {deed} only in Chromium.")


def saved(page, button):
    needs_chromium(page, "see a download")
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text(encoding="utf-8-sig")
