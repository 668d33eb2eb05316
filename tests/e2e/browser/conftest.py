"""A browser, and pages on which a console error or an outside request fails the test."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Server

expect.set_options(timeout=60_000)


# Playwright keeps an event loop running, which other modules' tests must not inherit.
@pytest.fixture(scope="module")
def launch():
    """`launch(*flags)` starts a browser."""
    if os.environ.get("TEST_BROWSER") == "firefox":
        # A stock Firefox is driven through WebDriver BiDi, which is Playwright's `moz-` channel.
        stock = {"channel": "moz-firefox", "executable_path": shutil.which("firefox-esr")}
        with sync_playwright() as playwright:
            yield lambda *_: playwright.firefox.launch(**stock)
        return
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("There is no chromium on PATH; on Debian, `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="module")
def browser(launch):
    """Without WebGL, which takes seconds to start where it runs in software."""
    return launch("--disable-3d-apis")


@pytest.fixture
def make_page(browser):
    """`make_page(refusals=[422])` allows the console lines that those statuses or errors cause."""
    with ExitStack() as stack:
        yield lambda browser=browser, refusals=(): stack.enter_context(_watched(browser, refusals))


@pytest.fixture
def page(make_page):
    return make_page()


@pytest.fixture(scope="session")
def own_server(tmp_path_factory):
    """Not the one whose models and jobs other tests count."""
    with Server(tmp_path_factory.mktemp("page")) as running:
        yield running


@pytest.fixture
def home(make_page, own_server):
    page = make_page(refusals=[409, 422])
    page.goto(own_server.url)
    return page


@contextmanager
def _watched(browser, refusals):
    faults = []

    def on_console(message):
        allowed = any(str(refusal) in message.text for refusal in refusals)
        if message.type == "error" and not allowed:
            faults.append(message.text)

    def on_request(request):
        address = urlsplit(request.url)
        if address.scheme not in ("file", "data", "blob") and address.hostname != "127.0.0.1":
            faults.append(f"outside request: {request.url}")

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(60_000)
        context.on("console", on_console)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", on_request)
        yield context.new_page()
    assert faults == []
