"""What the forms keep, what they clear, and how they read what is typed."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.e2e.browser.steps import (
    choose_table,
    go_to,
    needs_chromium,
    newest,
    plate,
    press,
    table,
    target,
    train,
    unfold,
)
from tests.service.readers import instruments
from tests.service.report.cases import classes, quantities

pytestmark = pytest.mark.slow


def test_a_candidates_options_go_with_their_table_and_typed_ones_stay(home, own_server):
    form = home.locator("#train")
    unfold(home, "More options")
    form.get_by_label("Permutations").fill("1.000")
    go_to(home, "Compare")
    choose_table(home, plate(quantities()))
    target(home).select_option("kind")
    for _ in range(2):
        press(home, "Add pls")
    home.locator("#compare").get_by_label("Components", exact=True).last.fill("2")
    press(home, "Compare")
    rows = home.locator("#comparison tbody tr")
    rows.filter(has_text="pls (components: 2)").get_by_role("button", name="Train this").click()
    expect(form.get_by_label("Components", exact=True)).to_have_value("2")
    expect(form.locator(".in-use")).to_contain_text("Task: regression; Permutations: 1000")

    header, *rows = plate()
    choose_table(home, [header, *([name, int(kind[-1]), *x] for name, kind, *x in rows)], "b.csv")
    expect(form.locator(".in-use")).to_have_text("Also set: Permutations: 1000. Reset these")
    train(home)
    model = newest(own_server)
    assert (model["task"], model["options"]["permutations"]) == ("classification", 1000)


def test_a_corrected_table_keeps_its_roles_and_a_lost_one_is_told(home):
    header, *rows = plate()
    rows = [[*header, "donor"], *([*row, 100 + i // 2] for i, row in enumerate(rows))]
    choose_table(home, rows)
    home.locator("#table").get_by_label("Groups").select_option("donor")
    roles = home.locator("#table-roles")
    expect(roles).to_contain_text("Groups: donor (15 groups)")
    choose_table(home, rows[:-2], "corrected.csv")
    expect(roles).to_contain_text("Target: kind IDs: sample Groups: donor (14 groups)")

    choose_table(home, plate(), "other.csv")
    expect(roles).to_contain_text("Target: kind IDs: sample Groups: none")
    expect(home.locator("#table-notes")).to_contain_text("“Groups” was donor")


def test_the_groups_field_says_that_replicates_are_grouped(home):
    header, *rows = plate()
    choose_table(home, [header, *([f"S{i % 10}", *row[1:]] for i, row in enumerate(rows))])
    chosen = home.locator("#table").get_by_label("Groups").locator("option:checked")
    expect(chosen).to_have_text("samples with one ID")


def test_typed_options_outlast_a_change_of_engine_and_reach_the_model(home, own_server):
    form = home.locator("#train")
    choose_table(home, plate(classes(shift=1.0)))
    unfold(home, "Marker panel")
    unfold(home, "More options")
    typed = {"Panel size": "3", "Positive class": "class 0", "Alpha": "0,05", "Folds": "LOO"}
    for label, value in (typed | {"Permutations": "1,000"}).items():
        form.get_by_label(label).fill(value)
    form.get_by_label("Rule").select_option("reach a sensitivity of…")
    form.get_by_label("Value", exact=True).fill("90%")
    form.get_by_label("Engine").select_option(index=4)
    expect(form.get_by_label("Panel size")).to_have_count(0)
    form.get_by_label("Engine").select_option("pls")
    expect(form.get_by_label("Permutations")).to_have_value("1000")
    form.get_by_label("Permutations").fill("")
    form.get_by_label("Name (alias)").press_sequentially("Octane NIR 2027")
    train(home, engine=None)
    model = newest(own_server)
    options = model["options"]
    assert (options["alpha"], options["cv"]["folds"], model["n_features"]) == (0.05, "loo", 3)
    assert (options["threshold"], options["positive_class"]) == ({"sensitivity": 0.9}, "class 0")
    assert model["aliases"] == ["Octane-NIR-2027"]

    go_to(home, "Train")
    form.get_by_label("Name (alias)").fill("Octane NIR 2027")
    press(home, "Train")
    expect(form.locator(".problem:visible")).to_contain_text(
        "or leave it out and press “Give a name”"
    )


def test_numbers_are_read_as_people_type_them(home):
    cases = {
        ("1.000", True): 1000,
        ("1 000", True): 1000,
        ("1,000,000", False): 1e6,
        ("0,050", False): 0.05,
        ("1.250", False): 1.25,
        ("1,250", False): "1,250",
        ("1e-3", False): 0.001,
        ("5 %", False): 0.05,
        ("ten", True): "ten",
    }
    read = "async all => { const { readNumber } = await import('./static/typing.js');"
    found = home.evaluate(
        f"{read} return all.map(each => readNumber(...each)) }}", list(map(list, cases))
    )
    assert found == list(cases.values())


def test_messages_say_what_to_do_on_the_page(home):
    def refusal():
        press(home, "Train")
        return home.locator(".problem:visible")

    form = home.locator("#train")
    form.get_by_label("Engine").select_option("pls")
    choose_table(home, plate())
    unfold(home, "Preprocessing")
    press(home, "Add log")
    expect(refusal()).to_contain_text("put an “impute” step that fills “zeros” before it")
    press(home, "Reset these")
    unfold(home, "More options")
    form.get_by_label("Permutations").fill("many")
    expect(refusal()).to_contain_text("should be a whole number, such as 1000")
    form.get_by_label("Permutations").fill("10")
    form.get_by_label("Use", exact=True).uncheck()
    expect(refusal()).to_contain_text("but “Cross-validation” is switched off")


def test_a_folder_of_scans_is_plotted_and_trained_with_a_sample_sheet(home, own_server, tmp_path):
    needs_chromium(home, "choose a folder")
    X, y = instruments.spectra(16)
    X += np.random.default_rng(0).normal(0, 0.002, X.shape)
    for i, spectrum in enumerate(X):
        (tmp_path / f"soil{i}.dpt").write_bytes(instruments.text(spectrum))
    home.locator("#table input[webkitdirectory]").set_input_files(tmp_path)
    expect(home.locator("#table-shape")).to_contain_text("40 features")
    expect(home.locator("#table-spectra .scatterlayer .trace")).to_have_count(16)
    expect(home.locator("#table-notes")).to_contain_text("only spectra")

    sheet = home.locator("#table [data-field=samples]")
    rows = [["id", "carbon", "run"], *([f"soil{i}", value, i % 2] for i, value in enumerate(y))]
    sheet.locator("input").set_input_files(table(rows, "wrong.csv"))
    sheet.get_by_role("button", name="Remove").click()
    expect(home.locator("#table-roles")).not_to_contain_text("wrong.csv")
    sheet.locator("input").set_input_files(table(rows, "carbon.csv"))
    target(home).select_option("carbon")
    expect(home.locator("#table-notes")).not_to_contain_text("only spectra")
    unfold(home, "Features, IDs")
    home.locator("#table").get_by_label("Batches").select_option("run")
    labels = table([["feature", "label"], ["4000", "water"]], "labels.csv")
    home.locator("#table [data-field=variables] input").set_input_files(labels)
    expect(home.locator("#table-roles")).to_contain_text("labels.csv")
    train(home)
    model = newest(own_server)
    assert (model["n_samples"], model["columns"]["batch"]) == (16, "run")
    assert "water" in own_server.http.get(f"/models/{model['model_id']}/features").json()["labels"]


def test_a_dropped_folder_is_read_to_its_last_file(home, tmp_path):
    needs_chromium(home, "drag a folder in")
    for plot in range(2):
        (tmp_path / f"plot{plot}").mkdir()
    (tmp_path / ".DS_Store").write_bytes(b"no scan")
    for i, spectrum in enumerate(instruments.spectra(120)[0]):
        (tmp_path / f"plot{i // 110}" / f"soil{i % 110}.0").write_bytes(instruments.opus(spectrum))
    zone, session = home.locator("#table .drop").bounding_box(), home.context.new_cdp_session(home)
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        place = {"x": zone["x"] + 50, "y": zone["y"] + 20}
        session.send("Input.dispatchDragEvent", {"type": step, "data": data} | place)
    expect(home.locator("#table-shape")).to_contain_text("in 120 files")
    # One name in two folders is two samples, as it is in a ZIP.
    expect(home.locator("#table-roles")).to_contain_text("Groups: none")
    expect(home.locator("#table [data-field=id_column]")).to_contain_text("plot0/soil0")
    unfold(home, "How the files")
    expect(home.locator("#table").get_by_label("Signal")).to_have_value("absorbance (found)")


def test_a_failed_read_can_be_repeated_and_sample_columns_chosen(make_page, own_server):
    page = make_page(refusals=["ERR_FAILED", 422])
    page.goto(own_server.url)
    names = [f"{kind} S{i}" for kind in ("Area", "Height") for i in range(8)]
    rows = [[f"peak{j}", *row] for j, row in enumerate(abs(classes(n=20, p=16).X).tolist())]
    page.route("**/preview", lambda route: route.abort(), times=1)
    page.get_by_label("Drop your data here").set_input_files(table([["feature", *names], *rows]))
    expect(page.locator("#table .general")).to_contain_text("does not answer")
    with page.expect_response("**/preview"):
        press(page, "Read again")
    expect(page.locator("#table")).not_to_have_attribute("aria-busy", "true")
    page.locator("#table-layout").evaluate("fields => fields.parentElement.open = true")
    page.locator("#table").get_by_label("Sample columns").fill("Height *")
    page.keyboard.press("Enter")
    expect(page.locator("#table-shape")).to_contain_text("8 samples")
    expect(page.locator("#table-roles")).to_contain_text("Sample columns: Height *")
