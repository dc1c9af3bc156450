from datetime import UTC, datetime, timedelta

import pytest

from service.actions.kinds import Answered, Asked
from service.digests.digest import Digest
from service.digests.titles import title_from
from tests.support.answers import previews, refusal
from tests.support.timing import zone_at_midday
from tests.support.work import TOP, Work

SUMMARY = "The export now streams its rows, so memory stays flat on large accounts."


def described(caller, uid):
    caller.settle()
    return caller.sessions("tools/session_get", session_uid=uid)["session"]


def listed(caller, **filters):
    return sorted(each["session_uid"] for each in caller.sessions("tools/session_list", **filters)["sessions"])


def streaming():
    return (
        Work("hi", branch="main")
        .asked("Can you make the export stream its rows?")
        .ran("git checkout -b stream", "Switched to a new branch 'stream'")
        .edited("jobs/export.py", "yield from rows")
        .edited(f"{TOP}/.claude/worktrees/try/jobs/csv.py", "writer.writerow(row)")
        .edited("jobs/other.py", "nothing", failed=True)
        .edited("/home/ana/.claude/plans/a.md", "# A plan")
        .used("TaskCreate", {"subject": "Stream rows"}, "Task #1 created")
        .used("TaskCreate", {"subject": "Send the refund e-mail"}, "Task #2 created")
        .used("TaskUpdate", {"taskId": "1", "status": "completed"})
        .ran('git commit -m "Stream the export"', "[stream 1a2b3c4] Stream the export")
        .ran("gh pr create --fill", "https://example.com/acme/api/pull/7")
        .said(SUMMARY)
        .asked("thanks")
        .said("Welcome.")
    )


@pytest.mark.parametrize("order", ["whole", "one by one", "backwards"])
def test_a_digest_is_the_same_however_the_records_arrive(api, order):
    ana, numbered = api(), list(enumerate(streaming().records, 1))
    if order == "whole":
        streaming().send(ana, "s1")
    for sequence, record in {"whole": [], "one by one": numbered, "backwards": numbered[::-1]}[order]:
        ana.ingest("s1", [record], start=sequence)
    session = described(ana, "s1")
    assert session == session | {
        "title": "Make the export stream its rows?",
        "branch": "stream",
        "outcome": SUMMARY,
        "files_changed": ["jobs/export.py", "jobs/csv.py"],
        "commits": [{"sha": "1a2b3c4", "subject": "Stream the export"}],
        "pull_requests": ["https://example.com/acme/api/pull/7"],
        "open_tasks": ["Send the refund e-mail"],
        "automated": False,
    }


@pytest.mark.parametrize(
    ("request_", "title"),
    [
        ("Implement the following plan:\n\n# Plan: Cache the `layers`\n\nFirst…", "Cache the layers"),
        ("ok, please look at /home/ana/code/api/pool.py", "Look at pool.py"),
        (
            "The totals differ by one cent on some invoices. " + "It began last week. " * 5,
            "The totals differ by one cent on some invoices.",
        ),
    ],
)
def test_a_title_is_the_requests_gist(request_, title):
    assert title_from(request_)[0] == title


def test_a_one_word_request_gives_way_and_an_outcome_sheds_its_cheer():
    digest = Digest()
    for text in ("ls", "Audit the server."):
        digest.follow(Asked(sequence=1, text=text))
    digest.follow(Answered(sequence=2, text="Perfect! It listens on every interface, with no password."))
    assert (digest.title, digest.outcome) == ("Audit the server.", "It listens on every interface, with no password.")


def test_the_users_title_stays_and_finds_its_session_as_its_id_does(api, stack):
    ana, uid = api(), "7c1e9a40-52bd-4f7e-8a11-3d0b6e5f2c99"
    work = Work().add("meta", title="kestrel-launch", title_source="user").send(ana, uid)
    ana.ingest(uid, [{"kind": "meta", "title": "Export work", "title_source": "agent"}], start=len(work.records) + 1)
    ana.ingest(f"{uid}:agent-1", [{"kind": "system_text", "text": "Find the callers.", "parent_session_uid": uid}])
    session = described(ana, uid)
    assert (session["title"], session["subagents"]) == ("kestrel-launch", [f"{uid}:agent-1"])
    assert described(ana, f"{uid}:agent-1")["title"] == "Find the callers."
    for query in ("kestrel-launch", uid, uid[:8]):
        hit = ana.search(query)["results"][0]
        assert (hit["session_uid"], hit["session"]["owner"]) == (uid, "ana")
    assert {hit["session_uid"] for hit in ana.search("export", session_uid=uid[:8])["results"]} == {uid}
    assert uid not in {hit["session_uid"] for hit in ana.search("export", exclude_sessions=[uid[:13]])["results"]}
    assert stack.run("show", uid[:8], token=ana.token).stdout.startswith(uid)


def test_sessions_are_asked_for_by_time_owner_branch_and_file(api, stack):
    ana, bo = api(), api("bo")
    streaming().send(ana, "stream")
    scripted = Work("Tidy the export.", 1, "C:\\work\\api", automated=True)
    scripted.used("Write", {"file_path": "c:\\work\\api\\jobs\\my_export.py", "content": ""}).send(bo, "scripted")
    yesterday = datetime.now(UTC) - timedelta(days=1)
    bo.ingest("recent", [{"kind": "user_text", "text": "Export again.", "timestamp": yesterday.isoformat()}])
    assert described(ana, "scripted")["files_changed"] == ["jobs/my_export.py"]
    for filters, expected in [
        ({"owner": "me"}, ["stream"]),
        ({"branch": "main"}, ["stream"]),
        ({"file": "export.py"}, ["stream"]),
        ({"file": "/elsewhere/api/jobs/export.py"}, ["stream"]),
        ({"file": "other.py"}, []),
        ({"automated": True}, ["scripted"]),
        ({"since": "yesterday", "time_zone": zone_at_midday()}, ["recent"]),
        ({"since": "3d", "owner": "ana"}, []),
        ({"since": "2026-03-01", "until": "2026-03-01"}, ["stream"]),
        ({"until": "2026-02-28", "time_zone": "Pacific/Honolulu"}, ["stream"]),
    ]:
        assert (filters, listed(ana, **filters)) == (filters, expected)
    assert {hit["session_uid"] for hit in ana.search("export", file="jobs/csv.py")["results"]} == {"stream"}
    for mistake in ({"since": "soon"}, {"time_zone": "Mars/Base"}, {"time_zone": "../etc"}):
        assert refusal(ana.sessions("tools/session_list", **mistake)) == "invalid_request"
    stand_up = stack.run("sessions", "--branch", "stream", token=ana.token).stdout
    assert f"    {SUMMARY}\n    Changed: jobs/export.py, jobs/csv.py\n    Committed: 1a2b3c4 Stream" in stand_up


def test_an_error_leads_to_its_fix_even_from_a_session_that_gave_up(api):
    ana, error = api(), "Error: Cannot find module 'zod'"
    Work().failed("npm test", f"{error}\nat a.js").ran("npm ci").ran("npm test").send(ana, "mended")
    Work(day=1).failed("npm test", f"{error}\nat b.js").send(ana, "gave-up")
    Work(day=2).failed("make", "a.c:3: error: expected ';'").said(
        "A semicolon is missing after the macro's call."
    ).edited("a.c", "x;").ran("make").send(ana, "edited")
    ana.settle()
    hits = ana.search('"Cannot find module"')["results"]
    assert [(hit["fix"]["text"], hit["fix"]["citation"]["session_uid"]) for hit in hits] == [
        ("The agent ran `npm ci`; then `npm test` worked.", "mended")
    ] * 2
    answer = ana.search('"error: expected"')
    assert len(previews(answer)) == 1
    assert answer["results"][0]["fix"]["text"].startswith("The agent changed a.c; then `make` worked. It said: A semi")
