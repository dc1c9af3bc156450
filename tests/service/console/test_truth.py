"""The console shows how things are now, and does what was asked once."""

import re

import pytest
from playwright.sync_api import expect

from service.grants.tokens import TokenFile
from tests.support.answers import contents, flush, propose, remember
from tests.support.browser import button, confirm
from tests.support.work import Work


@pytest.mark.parametrize("change, outcome", [("erase", "Nothing here"), ("revoke", "Your token has been revoked")])
def test_back_shows_nothing_that_has_been_taken_away(page, visit, api, stack, corpus, change, outcome):
    ana = api(f"ana-{corpus}")
    ana.ingest("s1", ["Salaries are due."])
    visit("session", ana, id="s1")
    visit("maintenance")
    if change == "erase":
        ana.job("DELETE", "/v2/sessions/s1")
    else:
        TokenFile(stack.token_file).revoke(ana.token)
    page.go_back()
    expect(page.get_by_text(outcome)).to_be_visible()
    assert "Salaries" not in page.content()


@pytest.mark.parametrize("link", ["token=revoked", "code=used"])
def test_an_old_link_leaves_whoever_is_signed_in_signed_in(page, visit, api, link):
    visit("sessions", api())
    page.goto(f"/#{link}")
    expect(page.locator("#toasts")).to_contain_text("still signed in as ana")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_a_double_click_approves_one_proposal_which_shows_its_evidence(page, visit, api):
    ana = api()
    ana.ingest("s1", ["Planning the release"])
    for text in ("Tag releases.", "Sign releases."):
        propose(ana, remember(ana, text, session_id="s1", confidence=0.8))
    visit("promotions", ana)
    card = page.locator(".promotion").first
    expect(card).to_contain_text(re.compile("80% confident.*1 session.*Open the memory.*Planning the release"))
    before = page.locator(".promotion").last.bounding_box()

    button(card, "Approve").click()
    expect(card).to_contain_text("Approved by ana")
    assert page.locator(".promotion").last.bounding_box() == before
    # Even if the second click does land on another button, it presses nothing.
    button(page, "Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("button[aria-busy]")).to_have_count(0)
    ana.settle()
    assert contents(ana, scope="org") == ["Sign releases."]


def test_a_decision_that_comes_second_shows_the_first(page, visit, api):
    ana, bo = api(), api("bo")
    promotion = propose(ana, remember(ana, "Tag releases."))
    visit("promotions", ana)
    button(page, "Decline…").click()
    page.get_by_label("Reason").fill("Wrong.")
    bo.job("POST", f"/v2/promotions/{promotion['promotion_id']}/decline", reason="Too vague.")
    button(page, "Decline").click()
    expect(page.get_by_role("alert")).to_contain_text("declined by bo, so your reason was not recorded")
    expect(page.locator(".history")).to_contain_text(re.compile("Declined by bo.*Too vague"))


def lose_the_first_answer(page, pattern):
    def carry_out_and_drop(route):
        route.fetch()
        route.abort()

    page.route(pattern, carry_out_and_drop, times=1)


def test_erasing_names_the_subagents_and_the_forks_and_survives_a_lost_answer(page, visit, api):
    ana = api()
    Work("Mend the export.").send(ana, "s1").send(ana, "fork")
    ana.ingest("s1:a", [{"kind": "user_text", "text": "Read the exporter.", "parent_session_uid": "s1"}])
    ana.settle()
    visit("session", ana, id="s1")
    lose_the_first_answer(page, "**/v2/sessions/s1")
    button(page, "Erase…").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("1 subagent will go too.*Read the exporter"))
    button(page, "Erase").click()
    expect(page.get_by_role("alert")).to_contain_text("may have gone ahead")
    expect(button(page, "Cancel")).to_have_count(0)
    confirm(page, "Erase")
    expect(page.locator("#toasts")).to_contain_text("Erased the session and 1 subagent")
    expect(page.locator(".rows .lead")).to_have_count(1)
    expect(page.locator("#toasts").get_by_role("link")).to_have_attribute("href", "#/session?id=fork")


def test_a_preview_leads_with_retirements_and_once_applied_links_to_its_run(page, visit, api):
    ana = api()
    doubtful = remember(ana, "The cache may be cold.", confidence=0.7)
    ana.job("PATCH", f"/v2/memories/{doubtful}", status="active")
    flush(ana, "s1", *(f"Service {number} listens on port {8000 + number}." for number in range(110)))
    visit("maintenance", ana)
    page.get_by_label("Retire below").fill("75")
    page.get_by_label("Retire active duplicates").check()
    button(page, "Preview").click()
    expect(page.locator(".change").first).to_contain_text(re.compile("Retire.*The cache may be cold"))

    lose_the_first_answer(page, "**/apply")
    button(page, "Apply…").click()
    button(page, "Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("may have gone ahead")
    confirm(page, "Apply")
    expect(button(page, "Undo…")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="Applied: see the run")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Retire below")).to_have_value("75")
    expect(page.get_by_label("Retire active duplicates")).to_be_checked()


def test_refusals_are_sentences(page, visit, api):
    ana = api()
    uid = remember(ana, "The pool size is 20.")
    visit("memory", ana, id=uid)
    button(page, "Correct…").click()
    remember(ana, "The pool size is 30.", supersedes=uid)
    for text, refusal in (
        (" ", "The memory can't be blank."),
        ("x" * 32_001, "The memory is longer than 32,000 characters."),
        ("It is 40.", "The memory has already been corrected. Correct its latest wording (open it) instead."),
    ):
        page.get_by_role("dialog").get_by_role("textbox").fill(text)
        button(page, "Save").click()
        expect(page.get_by_role("alert")).to_have_text(refusal)
    page.get_by_role("link", name="open it").click()
    expect(page.locator(".statement")).to_have_text("The pool size is 30.")


def test_times_are_the_readers_own_and_an_undated_message_has_none(page, visit, api, stack):
    ana = api()
    ana.ingest("undated", ["A heron stood."])
    ana.ingest("dated", [{"kind": "user_text", "text": "A heron flew.", "timestamp": "2026-03-01T20:00:00Z"}])
    ana.settle()
    visit("search", ana, q="heron")
    expect(page.locator(".hits li", has_text="flew")).to_contain_text("Mar 2, 2026")
    expect(page.locator(".hits li", has_text="stood")).to_contain_text("Undated")
    assert stack.run("search", "heron", token=ana.token).stdout.count(". undated") == 1
