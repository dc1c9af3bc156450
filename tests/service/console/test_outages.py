"""What a person sees while a part of the service is away, and when it is back."""

import contextlib
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.browser import button
from tests.support.remote import Provider


@pytest.fixture(autouse=True)
def quick_refreshes(page):
    page.add_init_script("{ const wait = setTimeout; setTimeout = (then, delay) => wait(then, delay / 10); }")


def test_the_overview_follows_outages_and_keeps_focus_and_selection(page, visit, deployment):
    api = deployment.start("api")
    ana = deployment.api()
    ana.ingest("s1", ["Retry on 409."])
    visit("overview", ana)
    badge, plot = page.locator(".badge"), page.locator(".plot").first
    expect(plot.locator(".bar")).to_have_count(1)
    plot.press("ArrowLeft")
    page.get_by_role("heading", name="Coverage").select_text()
    plot.focus()
    ana.ingest("s2", ["Back off."])
    expect(page.locator(".readout").first).to_contain_text(": 2 sessions")
    assert page.evaluate("String(getSelection())") == "Coverage"

    deployment.signal(api)
    try:
        expect(badge).to_have_text("Unknown")
        expect(page.locator(".notice")).to_contain_text(re.compile("out of date.*didn't answer within"))
    finally:
        deployment.signal(api, signal.SIGCONT)
    expect(badge).not_to_have_text("Unknown")
    expect(plot).to_be_focused()

    with deployment.catalog_outage():
        expect(badge).to_have_text("Unknown")
        page.get_by_role("link", name="Projects").click()
        expect(page.get_by_role("alert")).to_contain_text("keeps trying")
    expect(page.locator(".rows .lead")).to_have_text(["api"])


def test_a_dialog_whose_job_waits_for_a_worker_says_so_and_offers_no_cancel(page, visit, deployment):
    deployment.start("api")
    ana = deployment.api()
    ana.ingest("s1", ["Salaries are due."])
    visit("session", ana, id="s1")
    button(page, "Erase…").click()
    button(page, "Erase").click()
    expect(page.get_by_role("dialog")).to_contain_text("Under way")
    expect(button(page, "Cancel")).to_have_count(0)
    button(page, "Close").click()
    deployment.start("worker")
    expect(page.get_by_text("No sessions yet")).to_be_visible()


def test_search_and_the_overview_show_a_providers_outage_and_its_end(page, visit, deployment):
    with contextlib.closing(Provider()) as provider:
        deployment.env |= provider.settings(deployment.corpus)
        for role in ("worker", "beat", "api"):
            deployment.start(role)
        ana = deployment.api()
        ana.ingest("s1", ["A heron stood."])
        ana.settle()
        ana.post("/v2/index/generations/g1/activate").raise_for_status()
        visit("search", ana, q="heron")
        expect(page.locator(".hits li")).to_have_count(1)
        expect(page.locator(".notice")).to_have_count(0)

        provider.respond = lambda request: (503, b"", {})
        ana.ingest("s2", ["A heron flew."])
        visit("overview")
        expect(page.locator(".badge")).to_have_text("Degraded")
        expect(page.locator(".notice")).to_contain_text(re.compile("HTTP 503.*resumes by itself"))
        expect(page.locator(".tile .coverage")).to_have_text("50%")
        visit("search", q="which heron")
        expect(page.locator(".notice")).to_contain_text("Matched by words alone")
        expect(page.locator(".hits li")).to_have_count(2)

        visit("overview")
        provider.respond = provider.embed
        expect(page.locator(".badge")).to_have_text("Up to date", timeout=60_000)
        expect(page.locator(".tile .coverage")).to_have_text("100%")
        visit("search", q="that heron")
        expect(page.locator(".hits li")).to_have_count(2)
        expect(page.locator(".notice")).to_have_count(0)
