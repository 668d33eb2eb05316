"""What a person does on the page."""

import csv
import io

from playwright.sync_api import expect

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


def choose_table(page, rows):
    page.get_by_label("Drop a table here").set_input_files(table(rows))
    expect(page.locator("#table-shape")).to_contain_text("×")  # noqa: RUF001


def train(page):
    """Press Train, and return the report's frame once it is drawn."""
    page.get_by_role("button", name="Train", exact=True).click()
    return drawn_report(page)


def drawn_report(page):
    report = page.frame_locator("iframe")
    report.locator("body.drawn").wait_for()
    return report


def predict(page, rows):
    """Go from a report to its model's predictions, and return their table's rows."""
    page.get_by_role("link", name="Predict with this model").click()
    page.get_by_label("Drop new samples here").set_input_files(table(rows, "new.csv"))
    results = page.get_by_role("region", name="Predictions").locator("tbody tr")
    expect(results).to_have_count(len(rows) - 1)
    return results


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text(encoding="utf-8-sig")
