"""The page, on a real server."""

import csv
import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.e2e.browser.steps import (
    choose_table,
    drawn_report,
    newest,
    plate,
    predict,
    saved,
    table,
    train,
    unfold,
)
from tests.service.report.cases import MARKUP, classes, quantities, with_markup

PCA = "pca: explore, without a target"


def test_upload_train_report_predict_download(page, own_server):
    header, *rows = plate()
    page.goto(own_server.url)
    choose_table(page, [header, *rows])
    expect(page.locator("#table-shape")).to_contain_text("6 features, from gene0 to gene5")
    report = train(page, engine=None)
    expect(report.locator(".verdict")).to_contain_text("100.0% of held-out samples")
    assert newest(own_server)["engine"] == "auto"

    strange = ["strange", "", *[90, -90] * 3]
    results = predict(page, [header, rows[0], rows[1], strange, ["empty", "", 1, *[""] * 5]])
    expect(results.locator(".badge")).to_have_text(["rejected", "review", "ok", "ok"])
    expect(results.nth(0)).to_contain_text("It lacks 5 of the model's 6 values.")
    expect(results.nth(1)).to_contain_text("unlike the training samples")
    expect(results.nth(1).locator(".doubtful").last).to_contain_text("%")
    expect(results.nth(2).locator(".doubtful")).to_have_count(0)
    expect(page.locator("#predictions .scatterlayer .point")).to_have_count(30 + 3)
    lines = list(csv.DictReader(io.StringIO(saved(page, "Download CSV"))))
    assert [line["label"] for line in lines[:2]] == ["class 0", "class 1"]
    assert {line["model_id"] for line in lines} == {newest(own_server)["model_id"]}
    recorded = own_server.http.get("/predictions", params={"sample_id": "strange"})
    assert (len(recorded.json()["items"]), lines[0]["recorded"].lower()) == (1, "true")


@pytest.mark.slow
def test_the_colon_example_by_keyboard_alone(home):
    def tab_to(control):
        for _ in range(60):
            if control.evaluate("element => element === document.activeElement"):
                return
            home.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    tab_to(home.get_by_label("Drop your data here"))
    tab_to(home.get_by_role("button", name="Load the Colon example"))
    home.keyboard.press("Enter")
    expect(home.locator("#table-shape")).to_contain_text("2,000 features")
    tab_to(home.get_by_role("button", name="Train", exact=True))
    home.keyboard.press("Enter")
    verdict = drawn_report(home).locator(".verdict h2")
    expect(verdict).to_contain_text("Better than")
    assert "Content-Security-Policy" in saved(home, "Download report")
    with home.expect_download() as figure:
        drawn_report(home).get_by_role("button", name="PNG").first.press("Enter")
    assert figure.value.path().read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_dropped_table_can_be_corrected_and_options_reach_the_model(home, own_server):
    content = table(plate(quantities()))["buffer"].decode()
    dropped = home.evaluate_handle(
        "t => { const d = new DataTransfer(); d.items.add(new File([t], 'a.csv')); return d }",
        content,
    )
    home.locator("#table .drop").dispatch_event("drop", {"dataTransfer": dropped})
    shape = home.locator("#table-shape")
    expect(shape).to_contain_text("7 features, from kind to gene5")
    home.get_by_role("combobox", name="Target", exact=True).select_option("kind")
    home.get_by_role("button", name="Add another").click()
    home.get_by_label("Target 2").select_option("gene0")
    expect(shape).to_contain_text("5 features, from gene1 to gene5")
    unfold(home, "Features, IDs")
    home.get_by_label("Last feature").fill("gene4")
    home.keyboard.press("Tab")
    expect(shape).to_contain_text("4 features, from gene1 to gene4")

    form = home.locator("#train")
    form.get_by_label("Engine").select_option("pls")
    unfold(home, "Preprocessing")
    form.get_by_role("button", name="Add impute").click()
    form.get_by_label("By", exact=True).select_option("median")
    form.get_by_label("Components", exact=True).fill("2")
    form.get_by_label("Description").fill("123")
    form.get_by_text("More options").click()
    form.get_by_label("Folds").fill("5")
    train(home)
    model = newest(own_server)
    assert (model["target_names"], model["n_features"]) == (["kind", "gene0"], 4)
    assert (model["n_components"], model["validation"]["n_folds"]) == (2, 5)
    assert (model["options"]["preprocess"][0]["by"], model["description"]) == ("median", "123")


@pytest.mark.slow
def test_a_table_is_trained_in_the_orientation_that_was_shown(home, own_server):
    choose_table(home, list(zip(*plate(), strict=True)))
    home.get_by_role("combobox", name="Target", exact=True).select_option("none")
    train(home, PCA)
    assert (newest(own_server)["n_samples"], newest(own_server)["n_features"]) == (30, 6)


@pytest.mark.slow
def test_a_target_that_a_wide_table_does_not_list_can_be_typed(home, own_server):
    choose_table(home, plate(quantities(p=900)))
    target = home.get_by_role("combobox", name="Target", exact=True)
    target.focus()
    for key in ("ArrowDown", "Tab"):
        home.keyboard.press(key)
    home.keyboard.type("gene600\n")
    expect(home.locator("#table-shape")).to_contain_text("900 features")
    expect(target).to_have_value("gene600")
    expect(target).to_be_focused()
    train(home)
    assert newest(own_server)["target_names"] == ["gene600"]


@pytest.mark.slow
def test_a_workbook_that_opens_with_notes_can_be_read_from_another_sheet(home, tmp_path):
    header, *rows = plate()
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(columns=["Measured in May"]).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(rows, columns=header).to_excel(book, sheet_name="Data", index=False)
    home.get_by_label("Drop your data here").set_input_files(tmp_path / "book.xlsx")
    expect(home.locator("#table .problem:visible")).to_contain_text("'Data'")
    home.locator("#table").get_by_label("Sheet", exact=True).select_option("Type a name…")
    home.get_by_label("Name", exact=True).fill("Data")
    home.keyboard.press("Enter")
    expect(home.locator("#table-shape")).to_contain_text("6 features, from gene0 to gene5")
    expect(home.get_by_role("combobox", name="Target", exact=True)).to_have_value("kind")


@pytest.mark.slow
def test_a_message_names_a_field_by_its_label(home):
    rows = plate()
    rows[5][4] = "<LOD"
    choose_table(home, rows)
    expect(home.locator("#table .problem:visible")).to_contain_text("“Missing values”")


@pytest.mark.slow
def test_on_noise_no_candidate_is_called_the_best(home):
    home.get_by_role("link", name="Compare").click()
    choose_table(home, plate(quantities(noise=1000.0)))
    home.get_by_role("combobox", name="Target", exact=True).select_option("kind")
    home.get_by_role("button", name="Add pls").click()
    home.get_by_role("button", name="Compare").click()
    expect(home.locator("#comparison .badge")).to_have_text(["little or no use"])


@pytest.mark.slow
def test_the_report_prints_by_itself_and_predictions_print_whole(home):
    choose_table(home, plate())
    body = train(home).locator("body")
    body.evaluate("body => { onbeforeprint = () => body.classList.add('printed') }")
    home.get_by_role("button", name="Print").click()
    expect(body).to_contain_class("printed")
    predict(home, plate())
    home.emulate_media(media="print")
    results = home.get_by_role("region", name="Predictions")
    assert results.evaluate("box => box.scrollHeight <= box.clientHeight")


@pytest.mark.slow
def test_errors_stand_beside_their_field(home):
    def refused(place, name):
        home.get_by_role("button", name="Train", exact=True).click()
        problem = home.locator(f"{place} [data-field={name}] > .problem")
        expect(problem).to_be_visible()
        expect(home.locator(".problem:visible")).to_have_count(1)
        expect(home.locator(f"{place} [data-field={name}] [aria-invalid]")).to_be_focused()
        return problem

    expect(refused("#table", "file")).to_have_text("Choose your data first.")
    choose_table(home, plate(quantities()))
    expect(refused("#table", "target")).to_have_text("Choose the column to predict.")
    home.get_by_role("combobox", name="Target", exact=True).select_option("kind")
    more = home.locator("#train").get_by_text("More options", exact=True)
    more.click()
    home.get_by_label("Alpha").fill("7")
    more.click()
    expect(refused("#train", "alpha")).to_contain_text("0.5")


@pytest.mark.slow
def test_engines_are_compared_and_a_candidate_can_be_trained(home, own_server):
    home.get_by_role("link", name="Compare").click()
    choose_table(home, plate(classes(shift=0.7)))
    for engine in ("pls", "svm"):
        home.get_by_role("button", name=f"Add {engine}").click()
    home.locator("#compare").get_by_label("Kernel").select_option("rbf")
    home.get_by_role("button", name="Compare").click()
    rows = home.locator("#comparison tbody tr")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("best")
    rows.filter(has_text="rbf").get_by_role("button", name="Train this").click()
    train(home, engine=None)
    assert newest(own_server)["options"]["kernel"] == "rbf"


@pytest.mark.slow
def test_models_are_searched_and_markup_stays_text(home):
    rows = plate(with_markup(classes()))
    choose_table(home, rows)
    expect(home.locator("#table-shape")).to_contain_text(f"from {MARKUP}0 to")
    home.locator("#train").get_by_label("Description").fill(f"needle {MARKUP}")
    train(home)
    expect(predict(home, rows[:2]).locator("td").first).to_have_text(f"{MARKUP}0")
    expect(home.locator("#predictions .legendtext").first).to_have_text(f"{MARKUP}0")

    home.get_by_role("link", name="Models").click()
    home.get_by_role("searchbox").fill("no such model")
    expect(home.locator("#models .count")).to_have_text("No model matches.")
    home.get_by_role("searchbox").fill("NEEDLE kind")
    expect(home.locator("#models tbody tr")).to_contain_text([f"needle {MARKUP}"])
    expect(home.locator("main b")).to_have_count(0)
    home.locator("#models td a").first.click()
    expect(drawn_report(home).locator(".description")).to_have_text(f"needle {MARKUP}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "engine", "validated", "verdict"),
    [
        (quantities(p=1), "pls", True, "ok"),
        (classes(), "pca", True, "ok"),
        (classes(), "perceptron", False, "review"),
    ],
    ids=["one feature", "pca", "no validation"],
)
def test_other_kinds_of_model_predict_and_are_placed(home, data, engine, validated, verdict):
    rows = plate(data)
    choose_table(home, rows)
    home.get_by_role("combobox", name="Target", exact=True).select_option("kind")
    form = home.locator("#train")
    form.get_by_label("Engine").select_option({"pca": PCA}.get(engine, engine))
    form.get_by_text("More options").click()
    form.get_by_role("group", name="Cross-validation").get_by_label("Use").set_checked(validated)
    train(home, engine=None)
    results = predict(home, rows[:2])
    expect(results.locator(".badge")).to_have_text(verdict)
    expect(results.locator(".figures .name").first).to_have_text(
        "Score 1" if engine == "pca" else "kind"
    )
    expect(home.locator("#predictions .scatterlayer .point")).to_have_count(31)
