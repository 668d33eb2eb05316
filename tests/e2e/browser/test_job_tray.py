"""Jobs on the page: through a reload, an outage and a change of table."""

import pytest
from playwright.sync_api import expect

from tests.e2e.browser.steps import choose_table, go_to, plate, press, unfold
from tests.servers import wait_for
from tests.service.report.cases import classes

pytestmark = pytest.mark.slow


def test_a_job_outlasts_a_reload_and_a_cancel_outlasts_an_outage(make_page, own_server):
    before = own_server.http.get("/models").json()
    page = make_page(refusals=["ERR_FAILED"])
    page.goto(own_server.url)
    choose_table(page, plate(classes(n=150, p=200)))
    page.locator("#train").get_by_label("Engine").select_option("pls")
    unfold(page, "More options")
    page.get_by_label("Permutations").fill("100000")
    press(page, "Train")
    page.wait_for_function("() => document.querySelector('progress')?.value > 0")
    page.reload()
    job = page.locator(".job", has_text="Training on table.csv")
    expect(job).to_contain_text("%")

    page.route("**/jobs/*", lambda route: route.abort())
    press(page, "Cancel")
    expect(job).to_contain_text("Cancelling… Waiting for the service")
    page.unroute("**/jobs/*")
    expect(job).to_contain_text("Cancelled.")
    assert own_server.http.get("/models").json() == before


def test_a_job_that_failed_out_of_sight_is_shown_under_models(home, own_server):
    sent = {"X": [[1, 1], [1, 1], [1, 1], [1, 1]], "y": [1.5, 2.5, 3.5, 4.5]}
    job = own_server.http.post("/train", json=sent, headers={"Prefer": "respond-async"})
    assert job.status_code == 202
    wait_for(lambda: own_server.http.get(job.headers["Location"]).json()["state"] == "failed")
    go_to(home, "Models")
    failed = home.locator(".job", has_text="Failed: ")
    failed.get_by_role("button", name="Dismiss").click()
    expect(failed).to_have_count(0)


def test_a_late_comparison_does_not_stand_under_another_table(home):
    held = []
    home.route("**/jobs/*", lambda route: held.append(route), times=1)
    go_to(home, "Compare")
    choose_table(home, plate(), "first.csv")
    press(home, "Add pls")
    press(home, "Compare")
    expect(home.locator(".job")).to_contain_text("Comparison on first.csv")
    choose_table(home, plate(classes(seed=1)), "second.csv")
    held.pop().continue_()
    done = home.get_by_role("link", name="Done: see the result")
    expect(done).to_be_visible()
    expect(home.locator("#comparison")).to_be_empty()
    done.click()
    expect(home.locator("#comparison h2")).to_have_text("Comparison on first.csv")
    expect(home.get_by_role("button", name="Train this")).to_have_count(0)
