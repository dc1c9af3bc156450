"""The console's main paths, in a real browser."""

import re

import httpx
import pytest
from playwright.sync_api import Error, expect

from service.grants.tokens import TokenFile
from tests.support.answers import propose, remember
from tests.support.browser import button, confirm

CONVERSATION = [
    {"kind": "meta", "title": "Retry policy"},
    {"kind": "user_text", "text": "Why do uploads fail?", "timestamp": "2026-03-01T20:00:00Z"},
    {"kind": "tool_call", "tool_name": "Bash", "tool_input": {"command": "make test"}, "tool_use_id": "t1"},
    {"kind": "tool_result", "tool_result": "E_DISK_77: no space", "tool_use_id": "t1", "is_error": True},
    {"kind": "assistant_text", "text": "`parseRetryAfter` retried too soon. 我们改用连接池。 Größe des Cafés."},
]
IMAGE = '<img src=x onerror="window.ran=1">'
MARKUP = f"{IMAGE}<script>window.ran=1</script>"


def recalled(caller, **options):
    return [memory["content"] for memory in caller.get("/v2/memories", **options).json()["memories"]]


def test_the_link_that_open_prints_signs_in_once_and_leaves_nothing_in_the_history(page, stack):
    link = stack.run("open", "--no-browser").stdout.strip()
    page.goto(link)

    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert [entry["url"] for entry in history] == ["about:blank", f"{stack.url}/"]
    assert link.partition("=")[2] not in stack.logs()
    assert page.context.cookies() == []

    button(page, "Sign out").click()
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(link)  # pasted into a tab that is open already, it loads nothing
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    page.goto(stack.run("open", "--no-browser").stdout.strip())
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert page.url == f"{stack.url}/"


def test_a_deep_link_waits_for_the_sign_in_and_a_revoked_token_ends_it(page, api, stack, corpus):
    ana = api(f"ana-{corpus}")
    page.goto("/#/promotions")
    for token, outcome in (("wröng", "doesn't know that token"), (f" {ana.token} ", "Nothing is waiting")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("backstory import --sample")).to_be_visible()

    TokenFile(stack.token_file).revoke(ana.token)
    page.evaluate("location.hash = '#/sessions'")
    expect(page.get_by_role("alert")).to_contain_text("revoked")


def test_a_search_by_keyboard_opens_the_hit_in_its_session_and_goes_back(page, visit, api):
    ana = api()
    ana.ingest("s1", CONVERSATION)
    ana.settle()
    visit("overview", ana)
    expect(page.locator(".tile strong")).to_have_text(["1", "5", "5", "0"])

    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("retries 连接池 cafes\n")
    marks = ["Retry", "retried", "连接池", "Cafés"]
    expect(page.locator(".hits li").first.locator("mark")).to_have_text(marks)
    page.keyboard.press("j")
    page.keyboard.press("Enter")

    expect(page.locator(".hit mark")).to_have_text(marks)
    expect(page.get_by_text("E_DISK_77")).to_be_hidden()
    page.locator("summary", has_text=re.compile("Bash.*make test.*Failed")).press("Enter")
    expect(page.get_by_text("E_DISK_77")).to_be_visible()

    page.go_back()
    expect(page.locator(".hits .lead").first).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("retries 连接池 cafes")

    visit("search", q="E_DISK_77", kind="tool")
    page.locator(".hits li", has_text="no space").click()
    expect(page.locator(".hit mark").last).to_be_in_viewport()

    # It was said on 2 March in the browser's Tokyo.
    visit("search", q='"uploads fail"', until="2026-03-01")
    expect(page.get_by_text("No passage matches")).to_be_visible()
    visit("search", q='"uploads fail"', until="2026-03-02")
    expect(page.locator(".hits li")).to_have_count(1)


def test_a_hit_opens_at_its_own_passage_of_a_long_message(page, visit, api):
    ana = api()
    filler = "\n\n".join(f"Paragraph {number} fills the screen, and says nothing at all." for number in range(60))
    ana.ingest("s1", [f"A heron stood.\n\n{filler}\n\n**Later** a heron flew.\n\n{filler}"])
    ana.settle()
    visit("search", ana, q="heron")
    page.locator(".hits li", has_text="flew").click()

    expect(page.locator(".hit mark").last).to_be_in_viewport()
    expect(page.locator(".hit mark").first).not_to_be_in_viewport()


@pytest.mark.parametrize("first, gap", [(1, 1), (2**60 + 1, 1001)])
def test_a_long_session_opens_at_the_hit_and_pages_both_ways(page, visit, api, first, gap):
    ana, texts = api(), [f"Step {number}" for number in range(121 if gap > 1 else 301)]
    events = [
        {
            "sequence": first + gap * number,
            "byte_start": 0,
            "byte_end": 0,
            "record": {"kind": "user_text", "text": text},
        }
        for number, text in enumerate(texts)
    ]
    ana.ingest("long", [], events=events)
    middle, shown = len(texts) // 2, page.locator(".message p")
    visit("session", ana, id="long", at=events[middle]["sequence"])

    expect(page.locator(".hit p")).to_have_text(texts[middle])
    expect(page.locator(".hit")).to_be_in_viewport()
    expect(shown).to_have_count(41)
    for more in (button(page, "Show earlier"), button(page, "Show later")):
        while more.is_visible():
            more.click()
            expect(page.locator("button[aria-busy]")).to_have_count(0)
    assert shown.all_inner_texts() == texts

    page.get_by_role("link", name="End").click()
    expect(shown).to_have_count(20)
    expect(page.get_by_text(texts[-1])).to_be_in_viewport()


def test_a_memory_is_added_pinned_corrected_and_deleted(page, visit, api):
    ana = api(projects=["api"])
    visit("memories", ana, scope="project:api")
    button(page, "Add a memory").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("The pool size is 20.")
    confirm(page, "Save")
    expect(page.locator(".statement")).to_have_text("The pool size is 20.")
    button(page, "Pin").click()
    expect(button(page, "Pin")).to_have_attribute("aria-pressed", "true")

    button(page, "Correct…").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("The pool size is 200.")
    confirm(page, "Save")
    expect(page.locator(".rows li")).to_have_text(re.compile(r"Replaces.*Superseded.*is 20\."))
    (memory,) = ana.get("/v2/memories", scope="project:api").json()["memories"]
    assert (memory["content"], memory["pinned"]) == ("The pool size is 200.", True)

    button(page, "Delete…").click()
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert recalled(ana) == ["The pool size is 200."]
    button(page, "Delete…").click()
    confirm(page, "Delete")
    expect(page.get_by_text("No memories here yet")).to_be_visible()
    assert recalled(ana) == []


def test_a_merged_memorys_page_shows_the_one_that_would_change(page, visit, api):
    ana = api()
    remember(ana, "The queue is Kafka.", pinned=True)
    merged = remember(ana, "queue is Kafka")
    ana.job("POST", "/v2/maintenance", scope="project:api")
    visit("memory", ana, id=merged)
    expect(page.locator(".panel", has_text="Merged into")).to_contain_text("The queue is Kafka.")
    expect(button(page, "Pin")).to_have_attribute("aria-pressed", "true")
    button(page, "Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"pinned memory.*merged.*The queue is Kafka\."))


def test_the_inbox_approves_declines_and_shows_a_refusal(page, visit, api):
    ana = api()
    uids = {text: remember(ana, text) for text in ("Deploy on Tuesdays.", "Skip the tests.", "Use Python 2.")}
    propose(ana, uids["Skip the tests."])
    propose(ana, uids["Use Python 2."])
    ana.job("PATCH", f"/v2/memories/{uids['Use Python 2.']}", status="stale")
    visit("memory", ana, id=uids["Deploy on Tuesdays."])
    button(page, "Promote…").click()
    page.get_by_label("Copy it to").select_option("org")
    confirm(page, "Propose")
    expect(page.locator(".count:visible")).to_have_text("3")

    button(page.locator(".promotion", has_text="Tuesdays"), "Approve").click()
    expect(page.locator(".promotion", has_text="Tuesdays")).to_contain_text("Approved by ana")
    button(page.locator(".promotion", has_text="Python"), "Approve").click()
    expect(page.locator("#toasts")).to_contain_text("The memory (open it) has become stale")
    button(page.locator(".promotion", has_text="Skip"), "Decline…").click()
    page.get_by_label("Reason").fill("Never.")
    confirm(page, "Decline")

    expect(page.locator(".count:visible")).to_have_text("1")
    assert recalled(ana, scope="org") == ["Deploy on Tuesdays."]
    page.get_by_role("link", name="Declined").click()
    expect(page.locator(".promotion")).to_have_text([re.compile(r"Declined by ana.*Never\.")])


def test_maintenance_is_previewed_applied_and_undone(page, visit, api):
    ana = api()
    # Active, so that a scheduled run has no say in what follows.
    ana.job("PATCH", f"/v2/memories/{remember(ana, 'The cache may be cold.', confidence=0.7)}", status="active")
    visit("maintenance", ana)
    page.get_by_label("Retire below").fill("75")
    button(page, "Preview").click()
    expect(page.locator(".change")).to_have_text(re.compile("Retire.*The cache may be cold"))
    assert recalled(ana) == ["The cache may be cold."]
    latecomer = remember(ana, "The preview never showed this.", confidence=0.7)

    button(page, "Apply…").click()
    confirm(page, "Apply")
    expect(page.get_by_role("heading", name="1 retired")).to_be_visible()
    assert recalled(ana) == ["The preview never showed this."]
    ana.job("DELETE", f"/v2/memories/{latecomer}")

    button(page, "Undo…").click()
    confirm(page, "Undo")
    expect(page.locator(".heading .badge")).to_have_text("Undone")
    assert recalled(ana) == ["The cache may be cold."]


def test_a_grant_sees_only_its_projects_and_the_actions_that_it_can_use(page, visit, api):
    ana, ben = api(), api("ben", ["api"], ["read", "write"])
    ana.ingest("s1", CONVERSATION)
    ana.ingest("hidden", ["Salaries are due."], project="payroll")
    anas, shared = remember(ana, "Retry on 409."), remember(ana, "Be kind.", "org")
    propose(ben, anas)
    run = ana.job("POST", "/v2/maintenance", scope="project:api", retire_below=1, dry_run=True)["run_id"]

    def offered(name, caller=None, **parameters):
        visit(name, caller, **parameters)
        expect(page.locator("main h1")).to_be_visible()
        return page.locator("main button:visible").all_inner_texts()

    assert offered("memory", ben, id=anas) == ["", "Correct…", "Promote…"]
    assert offered("memory", id=shared) == []
    assert offered("promotions") == offered("maintenance") == offered("run", id=run) == []
    assert offered("session", id="s1") == []
    visit("session", id="hidden")
    expect(page.get_by_text("Nothing here")).to_be_visible()
    assert offered("memories", api("cy", roles=["read"])) == []


def test_markup_stays_text_on_every_page(page, visit, api):
    ana, project, uid = api(MARKUP), IMAGE, f"../s?a=1&b#%2F{MARKUP}"
    records = [
        {"kind": "user_text", "text": f"{MARKUP} **{MARKUP}**\n```\n{MARKUP}\n```", "title": MARKUP, "harness": MARKUP},
        {"kind": "assistant_text", "text": {"onclick": MARKUP}, "speaker": {"onclick": MARKUP}},
        {"kind": "tool_call", "tool_name": MARKUP, "tool_input": {MARKUP: MARKUP}, "tool_use_id": MARKUP},
        {"kind": "tool_result", "tool_result": MARKUP, "tool_use_id": MARKUP},
    ]
    ana.ingest(uid, records, project=project)
    ana.job("POST", "/v2/sessions/flush", session_id=uid, project_id=project, working_memory={MARKUP: [MARKUP]})
    scope = f"project:{project}"
    memory = remember(ana, MARKUP, scope, session_id=uid, source=MARKUP, entities=[MARKUP])
    ana.job("POST", "/v2/promotions", from_scope=scope, to_scope="org", items=[{"uid": memory}])
    run = ana.job("POST", "/v2/maintenance", scope=scope, retire_below=1, dry_run=True)["run_id"]
    ana.settle()

    page.set_viewport_size({"width": 360, "height": 700})
    visit("overview", ana)
    for name, parameters in {
        **{name: {} for name in ("overview", "projects", "sessions", "memories", "promotions", "maintenance")},
        "search": {"q": MARKUP, "project": project},
        "project": {"id": project},
        "memory": {"id": memory},
        "run": {"id": run},
        "session": {"id": uid, "at": 4, "mark": MARKUP},
    }.items():
        visit(name, **parameters)
        expect(page.locator("main .loading")).to_have_count(0)
        assert IMAGE in page.locator("main :is(.rows, .promotion, .figures, .transcript)").first.inner_text(), name
        assert page.locator("main :is(img, script, [onclick])").count() == 0, name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    assert page.evaluate("window.ran") is None

    button(page, "Erase…").click()
    confirm(page, "Erase")
    expect(page.get_by_text("No sessions yet")).to_be_visible()


def test_the_policy_stops_html_from_being_written(page, stack):
    for path in ("/", "/console/index.html"):
        headers = httpx.get(stack.url + path, trust_env=False).headers
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(headers["Content-Security-Policy"].split("; "))
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["Referrer-Policy"] == "no-referrer"
    page.goto("/")
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")


def test_a_page_that_could_not_be_loaded_says_so_and_tries_again(page, visit, api):
    visit("promotions", api())
    page.context.set_offline(True)
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_role("alert")).to_contain_text("isn't answering")

    page.context.set_offline(False)
    button(page, "Try again").click()
    expect(page.get_by_text("No sessions yet")).to_be_visible()
