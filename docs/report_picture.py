"""Make report.png, the README's picture: `python docs/report_picture.py`, with Chromium on PATH."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from plserve.report import render
from plserve_models.data.dataset import Dataset
from plserve_models.options import train_options
from plserve_models.training import train

WIDTH = 1200
OPTIONS = {"preprocess": [{"step": "log"}, {"step": "snv"}], "permutations": 1000}


def colon_report() -> str:
    with as_file(files("plserve") / "data" / "colon.csv.gz") as path:
        table = pd.read_csv(path, index_col="sample_id")
    tissue = table.pop("tissue")
    data = Dataset(
        X=table.to_numpy(),
        y=list(tissue),
        feature_names=list(table.columns),
        sample_ids=list(table.index),
        target_names=["tissue"],
    )
    return render(train(data, train_options(OPTIONS)), {"model_id": "colon"})


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.set_content(colon_report())
        page.locator("body.drawn").wait_for()
        last = page.locator("figure").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 20}
        page.screenshot(path=Path(__file__).with_name("report.png"), full_page=True, clip=top)


if __name__ == "__main__":
    main()
