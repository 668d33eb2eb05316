"""The page and /docs with keys on, behind a proxy that strips its sub-path."""

import pytest
from playwright.sync_api import expect

from plserve.store import Actor, Store
from tests.e2e.browser.proxy import behind_a_proxy
from tests.e2e.browser.steps import (
    drawn_report,
    plate,
    predict,
    press,
    saved,
    table,
    train,
)
from tests.service.api.helpers import ok
from tests.service.report.cases import classes

pytestmark = pytest.mark.slow
KEY = "a-key-made-up-for-the-browser-tests"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    with behind_a_proxy(tmp_path_factory.mktemp("proxied"), api_key=KEY) as address:
        yield address


@pytest.fixture
def page(make_page, base):
    """A page that must stay under the sub-path, and never put the key in an address."""
    page, addresses = make_page(refusals=[401]), []
    page.context.on("request", lambda request: addresses.append(request.url))
    yield page
    sent = [address for address in addresses if address.startswith("http")]
    assert sent
    assert all(address.startswith(base) and KEY not in address for address in sent)


def give_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_the_key_is_asked_for_once_and_kept_for_the_tab_only(page, base):
    page.goto(base)
    page.get_by_label("Drop your data here").set_input_files(table(plate()))
    give_key(page, "wrong")
    expect(page.locator("#key-problem")).to_contain_text("does not accept this key")
    press(page, "Go on without a key")
    expect(page.locator("#table .general")).to_have_text(
        "This service needs a key. Press “Key” at the top to enter one."
    )
    press(page, "Key")
    give_key(page, "still wrong")
    expect(page.locator("#key-problem")).to_contain_text("does not accept this key")
    give_key(page, KEY)
    train(page)  # which reads the table again, and so finds its target
    page.reload()
    drawn_report(page)
    predict(page, plate()[:3])
    assert saved(page, "Download CSV").startswith("sample_id")

    assert page.context.storage_state() == {"cookies": [], "origins": []}
    other_tab = page.context.new_page()
    other_tab.goto(f"{base}#models")
    expect(other_tab.get_by_role("dialog")).to_be_visible()


def test_a_predict_key_gets_results_without_the_training_plot(make_page, make_server):
    server = make_server()
    data = classes()
    ok(server.http.post("/train", json={"X": data.X.tolist(), "y": data.y, "alias": "m"}), 201)
    with Store.open(server.data_dir) as store:
        key = store.keys.create("bench", "predict", Actor("test"))
        reader = store.keys.create("chemist", "read", Actor("test"))
    page = make_page(refusals=[401, 403])
    page.goto(f"{server.url}/#predict/m")
    give_key(page, key)
    expect(page.locator("#predict").get_by_label("Model", exact=True)).to_have_value("m")
    with page.expect_response(lambda reply: "/samples" in reply.url and reply.status == 403):
        page.get_by_label("Drop new samples here").set_input_files(table(data.X[:3].tolist()))
    expect(page.get_by_role("region", name="Predictions").locator("tbody tr")).to_have_count(3)
    expect(page.get_by_text("Among the training samples")).to_have_count(0)
    expect(page.get_by_text("with the role")).to_have_count(0)

    page.goto(f"{server.url}/#report/m")
    expect(page.locator("#key-problem")).to_contain_text("with the role “read”")
    give_key(page, reader)
    drawn_report(page)


def test_docs_can_try_a_call_with_a_key(page, base):
    page.goto(f"{base}docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Close", exact=True).last.click()
    train_call = page.locator(".opblock", has=page.locator('[data-path="/train"]'))
    train_call.locator(".opblock-summary-control").click()
    train_call.get_by_role("button", name="Execute").click()
    expect(train_call.locator(".live-responses-table tbody .response-col_status")).to_have_text(
        "201"
    )
