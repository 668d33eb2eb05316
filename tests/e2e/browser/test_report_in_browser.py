"""A saved report, opened from disk as it would be from a LIMS record."""

from itertools import product
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.service.report.cases import CASES, MARKUP, html_of, model_of

pytestmark = pytest.mark.slow


@pytest.fixture
def open_report(tmp_path):
    def open_in(page, case, **record):
        path = tmp_path / "report.html"
        path.write_text(html_of(model_of(case), **record), encoding="utf-8")
        page.goto(path.as_uri())
        page.locator("body.drawn").wait_for()
        return page

    return open_in


@pytest.fixture(scope="module")
def webgl_browser(launch):
    return launch()


@pytest.fixture
def webgl_page(make_page, webgl_browser):
    return make_page(webgl_browser)


def figure(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title, exact=True))


def hover_text(page, point):
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    return page.locator(".hovertext").text_content()


@pytest.mark.parametrize("case", CASES)
def test_every_figure_is_drawn(page, open_report, case):
    open_report(page, case)
    plots = page.locator("figure:visible .plot")
    assert plots.count() > 0
    for plot in plots.all():
        assert plot.locator(".point, .js-line, .hm image, path.box").count() > 0


def test_a_long_legend_is_shown_whole_and_leaves_the_plot_its_height(page, open_report):
    def plot_height(case):
        scores = figure(open_report(page, case), "PLS scores, 1 and 2")
        expect(scores.locator(".scrollbar:visible")).to_have_count(0)
        return scores.locator(".nsewdrag").bounding_box()["height"]

    assert plot_height("many classes") == pytest.approx(plot_height("colon"), abs=15)


def test_held_out_scores_are_one_click_away(page, open_report):
    scores = figure(open_report(page, "colon"), "PLS scores, 1 and 2")
    point = scores.locator(".point").first
    before = point.get_attribute("transform")
    scores.get_by_role("button", name="Held-out").click()
    expect(point).not_to_have_attribute("transform", before)
    expect(scores.get_by_role("button", pressed=True)).to_have_text("Held-out")


def test_a_saved_figure_says_whose_values_it_shows(page, open_report):
    open_report(page, "markup, classes")

    def save(title, view=None):
        chosen = figure(page, title)
        if view:
            chosen.get_by_role("button", name=view).click()
        with page.expect_download() as saved:
            chosen.get_by_role("button", name="SVG").click()
        texts = set(ElementTree.parse(saved.value.path()).getroot().itertext())
        return saved.value.suggested_filename, texts & {"Training values", "Held-out values"}

    scores = "PLS scores, 1 and 2"
    assert save(scores) == ("pls-scores-1-and-2-training.svg", {"Training values"})
    assert save(scores, "Held-out") == ("pls-scores-1-and-2-held-out.svg", {"Held-out values"})
    assert save("Held-out ROC curve") == ("held-out-roc-curve.svg", {"Held-out values"})
    assert save("Scores by batch") == ("scores-by-batch-pca-training.svg", {"Training values"})


def test_markup_is_text_in_labels_legends_hovers_and_downloads(page, open_report):
    open_report(page, "markup, perceptron", description=MARKUP)
    expect(page.locator(".description")).to_have_text(MARKUP)
    plane = figure(page, "Training samples and the separating line")
    expect(plane.locator(".xtitle")).to_have_text(f"{MARKUP}0")
    expect(plane.locator(".legendtext")).to_have_text([f"{MARKUP}0", f"{MARKUP}1"])
    assert hover_text(page, plane.locator(".point").first).count(MARKUP) == 2

    with page.expect_download() as saved:
        plane.get_by_role("button", name="SVG").click()
    assert f"{MARKUP}1" in ElementTree.parse(saved.value.path()).getroot().itertext()


def test_markup_in_feature_names_is_text_in_hovers(page, open_report):
    open_report(page, "markup, quantities")
    bar = figure(page, "Top features by VIP").locator(".point").first
    assert hover_text(page, bar).startswith(MARKUP)


def test_3d_plots_rotate_and_download(webgl_page, open_report):
    page = open_report(webgl_page, "markup, classes")
    solid = figure(page, "PLS scores in 3-D")
    expect(figure(page, "PLS scores, 1 and 3")).to_be_hidden()
    plot = solid.locator(".plot")
    plot.hover()
    page.mouse.down()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 150, steps=4)
    page.mouse.up()
    page.wait_for_function("plot => plot.layout.scene.camera?.eye", arg=plot.element_handle())
    with page.expect_download() as saved:
        solid.get_by_role("button", name="PNG").click()
    assert saved.value.path().read_bytes().startswith(b"\x89PNG")


def test_markup_is_text_in_3d_hovers(webgl_page, open_report):
    page = open_report(webgl_page, "markup, classes")
    plot = figure(page, "PLS scores in 3-D").locator(".plot")
    plot.scroll_into_view_if_needed()
    box, hover = plot.bounding_box(), plot.locator(".hovertext")
    for right, down in product(range(-80, 81, 16), repeat=2):
        page.mouse.move(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down)
        page.evaluate("() => new Promise(requestAnimationFrame)")
        if texts := hover.all_text_contents():
            break
    assert [text.count(MARKUP) for text in texts] == [2]


def test_without_webgl_the_third_component_is_drawn_flat(page, open_report):
    open_report(page, "colon")
    expect(page.locator("figure.webgl:visible")).to_have_count(0)
    expect(figure(page, "PLS scores, 1 and 3").locator(".scatterlayer .point")).to_have_count(62)


def test_print_has_held_out_scores_and_no_plot_wider_than_the_paper(webgl_page, open_report):
    page = open_report(webgl_page, "colon")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 1000})
    expect(page.locator("figure.webgl:visible")).to_have_count(0)
    for title in ("PLS scores, 1 and 3", "Held-out PLS scores, 1 and 2"):
        expect(figure(page, title).locator(".point").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 690
