"""Filters, and the place on a page, outlast a reload and Back."""

from playwright.sync_api import expect

from tests.support.answers import contents, propose, remember
from tests.support.browser import button, confirm


def top(page):
    return page.evaluate("scrollY")


def said(text, day):
    return {"kind": "user_text", "text": text, "timestamp": f"2026-03-{day:02}T03:00:00Z"}


def test_typed_dates_apply_and_bad_ones_are_explained(page, visit, api):
    ana = api()
    for day in (1, 5, 9):
        ana.ingest(f"s{day}", [said(f"A heron on day {day}.", day)])
    ana.settle()
    visit("search", ana, q="heron")
    for label, keys, hits in (("From", "03042026", 2), ("To", "03062026", 1)):
        page.get_by_label(label, exact=True).press_sequentially(keys)
        expect(page.locator(".hits li")).to_have_count(hits)
        expect(page.get_by_label(label, exact=True)).to_be_focused()
    page.reload()
    expect(page.locator(".hits .excerpt")).to_have_text(["A heron on day 5."])

    page.get_by_label("From").fill("2026-03-08")
    expect(page.locator(".notice")).to_contain_text("The From date is after the To date")
    for name in ("search", "sessions"):
        visit(name, q="heron", until="2026-02-30")
        expect(page.locator(".notice")).to_have_text("There is no such date as 2026-02-30.")


def test_more_hits_keep_the_place_and_so_does_back_after_a_reload(page, visit, api):
    ana = api()
    for number in range(30):
        ana.ingest(f"s{number}", [f"Heron number {number} stood on pier {number * 7}."])
    ana.settle()
    visit("search", ana, q="heron")
    button(page, "Show the best 50").scroll_into_view_if_needed()
    place = top(page)
    button(page, "Show the best 50").click()
    expect(page.locator(".hits .lead").nth(20)).to_be_focused()
    assert top(page) == place > 0

    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_be_visible()
    page.reload()
    expect(page.locator(".hit")).to_be_visible()
    page.go_back()
    expect(page.locator(".hits .lead").nth(20)).to_be_focused()
    assert top(page) == place


def test_a_reload_deep_in_a_session_keeps_what_was_read_and_unfolded(page, visit, api):
    ana = api()
    ana.ingest("s1", [{"kind": "system_text", "text": f"Step {number}."} for number in range(300)])
    visit("session", ana, id="s1")
    button(page, "Show later").click()
    page.locator("summary", has_text="Step 150.").click()
    place = top(page)
    page.reload()
    expect(page.locator("pre", has_text="Step 150.")).to_be_in_viewport()
    assert top(page) == place


def test_approving_after_show_more_keeps_the_list(page, visit, api):
    ana = api()
    for number in range(22):
        propose(ana, remember(ana, f"Port {number} is taken."))
    visit("promotions", ana)
    button(page, "Show more").click()
    card = page.locator(".promotion", has_text="Port 0 ")
    button(card, "Approve").click()
    expect(card).to_contain_text("Approved by ana")
    expect(card).to_be_in_viewport()


def test_memories_are_searched_in_the_chosen_scope_filtered_by_pin_and_added_to_a_new_project(page, visit, api):
    ana = api()
    remember(ana, "Deploy the API on Mondays.", pinned=True)
    remember(ana, "Deploy nothing on Fridays.", "org")
    rows = page.locator(".memory .lead")
    visit("memories", ana, scope="org", q="deploy")
    expect(rows).to_have_text(["Deploy nothing on Fridays."])
    for query in ({}, {"q": "deploy"}):
        visit("memories", status="pinned", **query)
        expect(rows).to_have_text(["Deploy the API on Mondays."])

    button(page, "Add a memory").click()
    page.get_by_label("Memory", exact=True).fill("It is written in Go.")
    page.get_by_role("combobox").select_option(label="Another project…")
    page.get_by_label("The project's id").fill("billing")
    confirm(page, "Save")
    assert contents(ana, scope="project:billing") == ["It is written in Go."]


def test_projects_are_named_in_full_and_so_is_the_lack_of_one(page, visit, api):
    ana = api()
    projects = [f"github.com/{team}/a-very-long-name-for-a-repository-of-services" for team in ("acme", "apex")]
    for number, project in enumerate([*projects, None]):
        ana.ingest(f"s{number}", [f"A heron, number {number}."], project=project)
    ana.settle()
    for name in ("sessions", "search"):
        visit(name, ana, q="heron")
        for number, label in enumerate([*projects, "No project"]):
            page.get_by_role("combobox", name="Project").select_option(label=label)
            expect(page.locator(".rows .lead")).to_have_text([f"A heron, number {number}."])
            expect(page.locator(".rows .tag")).to_have_text(projects[number : number + 1])
