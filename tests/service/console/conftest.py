import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import NO_BROWSER, chromium, find_chromium, open_page, sign_in

PATIENCE_MILLISECONDS = 20_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


# Not for the session: Playwright keeps an event loop running in this thread, which other tests need free.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(NO_BROWSER)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, stack, request):
    """A tab in a fresh profile. The test fails if a script raises, breaks the policy or asks another server."""
    faults = []
    url = request.getfixturevalue("deployment").url if "deployment" in request.fixturenames else stack.url
    with browser.new_context(base_url=url, locale="en-US", timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        yield context.new_page()
    assert not faults


@pytest.fixture
def visit(page):
    """Go to one of the console's pages, signing in first if a caller is given."""

    def visit(name, caller=None, **parameters):
        if caller:
            page.goto("about:blank")
            sign_in(page, caller.url, caller.token)
        open_page(page, name, **parameters)

    return visit
