"""The pages that show what a project's sessions did and taught."""

import re

from playwright.sync_api import expect

from tests.support.answers import contents
from tests.support.browser import button, confirm
from tests.support.work import Work


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def test_a_project_shows_its_brief_its_timeline_and_lessons_with_their_evidence(page, visit, api):
    ana = api()
    for day in (0, 1):
        work = Work(f"Task of day {day}.", day).failed("wrap bun run test", "error: unrecognized subcommand 'bun'")
        work.ran("bun run test").send(ana, f"s{day}")
    ana.job("POST", "/v2/memories", scope="project:api", content="Someone said this.")
    ana.settle()
    visit("projects", ana)
    page.get_by_role("link", name="api").click()
    expect(page.locator(".brief")).to_contain_text(re.compile("Pitfalls.*wrap bun run test", re.DOTALL))
    expect(page.locator(".timeline .lead")).to_have_text([re.compile("day 1"), re.compile("day 0")])
    expect(section(page, "Lessons")).not_to_contain_text("Someone said this.")
    pitfall = section(page, "Lessons").locator("li", has_text="Pitfall")
    expect(pitfall.locator("code").first).to_have_text("wrap bun run test")
    pitfall.get_by_role("link", name="Evidence 1").click()
    expect(page.locator(".hit")).to_contain_text("unrecognized subcommand")


def test_suggestions_are_accepted_and_dismissed_from_the_keyboard(page, visit, api):
    ana = api()
    for day, words in enumerate(["I prefer small commits over large ones.", "I prefer plain words over jargon."]):
        Work(words, day).send(ana, f"s{day}")
    ana.settle()
    visit("project", ana, id="api")
    leads = section(page, "Suggestions").locator(".lead")
    accepted, dismissed = leads.all_inner_texts()
    page.keyboard.type("jad")  # quicker than the server answers
    expect(page.get_by_text("It won't be suggested again")).to_be_visible()
    expect(page.locator(".brief")).to_contain_text(re.compile(f"Rules.*{accepted}", re.DOTALL))
    expect(page.get_by_role("link", name="1 memory")).to_be_visible()
    assert [contents(ana, status=status) for status in ("active", "stale")] == [[accepted], [dismissed]]


def test_a_session_shows_its_work_is_shared_and_leads_to_its_files(page, visit, api):
    ana, bo = api(), api("bo")
    work = Work("Mend the export.", branch="export").edited("src/export.py", "rows = 1")
    work.ran('git commit -m "Mend the export"', "[export 1a2b3c4] Mend the export").send(
        ana, "s1", visibility="private"
    )
    Work("Tidy the import.", 1).edited("src/load.py", "rows = 2").send(ana, "s2")
    ana.settle()
    visit("session", ana, id="s1")
    expect(section(page, "Commits")).to_contain_text("1a2b3c4 Mend the export")
    expect(section(page, "Who can see it")).to_contain_text("Only you")
    button(page, "Share…").click()
    confirm(page, "Share")
    expect(section(page, "Who can see it")).to_contain_text("Everyone who can read api")
    assert bo.sessions("tools/session_list")["total"] == 2
    button(page, "Unshare").click()
    expect(section(page, "Who can see it")).to_contain_text("Only you")
    assert bo.sessions("tools/session_list")["total"] == 1

    page.get_by_role("link", name="src/export.py").click()
    expect(page.locator(".timeline .lead")).to_have_text(["Mend the export."])
    for label, value, title in (("Branch", "export", "Mend the export."), ("Changed", "load.py", "Tidy the import.")):
        visit("sessions")
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(page.locator(".rows .lead")).to_have_text([title])
