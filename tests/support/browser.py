"""The system's Chromium, headless, driven by Playwright."""

import contextlib
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

NO_BROWSER = "The console needs Chromium on the PATH to be tested; on Debian, `apt-get install chromium`."

_OPEN = """async (hash) => {
    const main = document.querySelector("main");
    const drawn = new Promise((resolve) => {
        const watch = new MutationObserver(() => main.ariaBusy || resolve(watch.disconnect()));
        watch.observe(main, { attributeFilter: ["aria-busy"] });
    });
    performance.clearResourceTimings();
    const started = performance.now();
    const { go } = await import("/console/router.js");
    go(hash);
    await drawn;
    main.getBoundingClientRect();
    const ends = performance.getEntriesByType("resource").map((request) => request.responseEnd);
    return { answered: Math.max(started, ...ends) - started, drawn: performance.now() - started };
}"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"])
        with contextlib.closing(browser):
            yield browser


def sign_in(page, url, token):
    page.goto(f"{url}/#token={token}")
    page.wait_for_selector("main > .page")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def open_page(page, name, **parameters):
    """Return the milliseconds until the page's requests were `answered`, and until it was `drawn` and laid out."""
    return page.evaluate(_OPEN, f"#/{name}?{urlencode(parameters)}")
