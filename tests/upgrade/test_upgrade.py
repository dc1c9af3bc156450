"""What a release stored opens whole under today's code.

`write_home.py` shows what each home holds, and its `answers.json` what the release said of it. To check something more,
add a test that takes `old_home`. The tests share it, so they may add things but must change nothing that it came with.
"""

import json

import psycopg
import pytest
from psycopg.rows import dict_row

from tests.chaos import derived
from tests.support.answers import contents, previews, refusal, tables_holding
from tests.support.installation import free_port
from tests.support.waiting import wait_until

SESSION_FIELDS = ("session_uid", "parent_session_uid", "owner", "project_ids", "harness", "events", "sources")
RECORD_FIELDS = ("event_id", "sequence", "byte_start", "byte_end", "project_id", "kind", "timestamp", "record")
MEMORY_FIELDS = ("scope", "content", "author", "source", "importance", "confidence", "pinned", "sessions", "created_at")
PROMOTION_FIELDS = ("state", "from_scope", "to_scope", "proposer", "decided_by", "copies")
RUN_FIELDS = ("scope", "state", "counts", "started_by", "started_at")
CHANGE_FIELDS = ("stage", "action", "state", "uid", "content", "target")

# One session was erased before the upgrade, and the other's erasure was still queued.
ERASED = [("ana", "surprise", "xylophonist"), ("ben", "regretted", "accordion")]


def only(fields, answer):
    """Answers may gain fields, and derived ones such as titles may improve."""
    return {name: answer[name] for name in fields}


def listed_sessions(caller):
    return {session["session_uid"] for session in caller.sessions("tools/session_list", limit=50)["sessions"]}


def listed_memories(caller):
    return {memory["uid"] for memory in caller.get("/v2/memories", status="all").json()["memories"]}


def assert_sessions_are_whole(answers, people, uids):
    for uid in uids:
        was = answers["sessions"][uid]
        now = people[was["asker"]].sessions("tools/session_get", session_uid=uid)
        assert only(SESSION_FIELDS, now["session"]) == only(SESSION_FIELDS, was["session"])
        for source in was["session"]["sources"]:
            page = answers["records"][f"{uid}@{source['source_generation']}"]
            records = people[page["asker"]].sessions("tools/session_records", citation=page["citation"])["records"]
            assert [only(RECORD_FIELDS, r) for r in records] == [only(RECORD_FIELDS, r) for r in page["records"]]


def test_tokens_give_the_same_grants(old_home):
    for name, was in old_home.answers["people"].items():
        assert only(was["grant"], old_home.people[name].get("/v2/whoami").json()) == was["grant"]


def test_commands_find_the_stack_and_nothing_is_wrong(old_home):
    status = json.loads(old_home.run("status", "--json").stdout)

    assert (status["problems"], status["failed"]) == ([], 0)


def test_sessions_and_their_records_are_as_they_were(old_home):
    assert_sessions_are_whole(old_home.answers, old_home.people, old_home.answers["sessions"])


def test_everyone_sees_what_they_saw_and_no_more(old_home):
    answers = old_home.answers
    for name, was in answers["people"].items():
        person = old_home.people[name]
        assert listed_sessions(person) & set(answers["sessions"]) == set(was["sessions"]), name
        assert listed_memories(person) & set(answers["memories"]) == set(was["memories"]), name
        for query, hit in answers["hits"].items():
            uid = hit["citation"]["session_uid"]
            found = {result["session_uid"] for result in person.search(query)["results"]}
            opened = person.sessions("tools/session_records", citation=hit["citation"])["state"] == "answered"
            assert (uid in found) == opened == (uid in was["sessions"]), (name, query)


def test_what_is_derived_is_as_if_it_were_made_today(old_home):
    with psycopg.connect(old_home.catalog_url, row_factory=dict_row, options="-c timezone=UTC") as catalog:
        assert sorted(derived.as_stored(catalog)) == sorted(derived.as_rebuilt(catalog))


def test_old_citations_open_the_same_words(old_home):
    for query, hit in old_home.answers["hits"].items():
        records = old_home.people["ana"].sessions("tools/session_records", citation=hit["citation"])["records"]
        cited = [record for record in records if record["cited"]]
        assert [record["event_id"] for record in cited] == hit["citation"]["event_ids"]
        assert query in cited[0]["record"]["text"]


@pytest.mark.parametrize(
    ("query", "session"),
    [
        ('"integer cents"', "rounding"),
        ('"command not found"', "rounding"),
        ('"price: float"', "rounding:agent-a1"),
        ("pelican", "shipping"),
        ("albatross", "shipping"),
        ("join", "slow-orders"),
    ],
)
def test_sessions_are_found_by_keyword(old_home, query, session):
    hit = old_home.people["ana"].search(query)["results"][0]

    assert hit["session_uid"] == session
    assert hit["explain"]["lexical"]


def test_sessions_and_memories_are_found_by_meaning(old_home):
    ana = old_home.people["ana"]

    hit = ana.search("railway journey in Portugal")["results"][0]
    memory = ana.post("/v2/memories/search", query="irrigating herbs").json()["results"][0]

    assert (hit["session_uid"], hit["explain"]["lexical"]) == ("holiday", None)
    assert (memory["content"], memory["explain"]["lexical"]) == ("Water the basil at dawn.", None)


def test_memories_and_their_links_are_as_they_were(old_home):
    memories = old_home.answers["memories"]
    assert {memory["status"] for memory in memories.values()} == {"new", "active", "superseded", "stale"}

    for uid, was in memories.items():
        now = old_home.people[was["asker"]].get(f"/v2/memories/{uid}").json()
        assert only(MEMORY_FIELDS, now) == only(MEMORY_FIELDS, was)
        # Scheduled maintenance may have come by since the start.
        assert now["status"] == was["status"] or (was["status"], now["status"]) == ("new", "active")
        assert [edge for edge in was["edges"] if edge not in now["edges"]] == []


def test_the_brief_has_the_pin_and_the_correction(old_home):
    brief = old_home.people["ben"].post("/v2/brief", project_id="shop").json()["text"]

    assert "Amounts are integer cents." in brief
    assert "45 seconds" in brief
    assert "30 seconds" not in brief


def test_working_memory_keeps_its_history(old_home):
    supplied = old_home.people["ben"].sessions("tools/session_get", session_uid="stock")
    derived = old_home.people["ana"].sessions("tools/session_get", session_uid="rounding")

    assert supplied["working_memory"] == {"goal": "Count aisle four"}
    assert {"goal": "Find the clipboard"} in [past["state"] for past in supplied["working_memory_history"]]
    assert "Invoices are a cent off" in json.dumps(derived["working_memory"])


def test_promotions_are_as_they_were(old_home):
    promotions = old_home.answers["promotions"]
    assert {promotion["state"] for promotion in promotions.values()} == {"applied", "proposed"}

    for uid, was in promotions.items():
        now = old_home.people["ana"].get(f"/v2/promotions/{uid}").json()
        assert only(PROMOTION_FIELDS, now) == only(PROMOTION_FIELDS, was)
        assert was["reason"] in (now["reason"], None)  # the proposal that was queued has gained one
        assert [item["uid"] for item in now["items"]] == [item["uid"] for item in was["items"]]


def test_maintenance_runs_keep_their_records(old_home):
    runs = old_home.answers["runs"]
    assert "merge" in [change["action"] for run in runs.values() for change in run["changes"]]

    for uid, was in runs.items():
        now = old_home.people["ana"].get(f"/v2/maintenance/{uid}").json()
        assert only(RUN_FIELDS, now) == only(RUN_FIELDS, was)
        changes, changes_before = (sorted(str(only(CHANGE_FIELDS, c)) for c in run["changes"]) for run in (now, was))
        assert changes == changes_before


def test_jobs_that_were_queued_have_run(old_home):
    ben = old_home.people["ben"]

    jobs = [ben.get(f"/v2/jobs/{job_id}").json() for job_id in old_home.answers["queued_jobs"]]

    assert [job["state"] for job in jobs] == ["succeeded"] * 4, jobs
    assert {"Refunds take three days.", "I start work at seven."} <= set(contents(ben))
    assert previews(ben.search('"kettles"')) == ["Returned kettles go on the top shelf."]
    assert "ben" in [promotion["proposer"] for promotion in ben.get("/v2/promotions").json()["promotions"]]


@pytest.mark.parametrize(("owner", "session", "word"), ERASED)
def test_what_was_erased_stays_erased(old_home, owner, session, word):
    caller = old_home.people[owner]

    assert refusal(caller.ingest(session, ["Once more."], "shop")) == "evidence_unavailable"
    assert session not in listed_sessions(caller)
    assert tables_holding(old_home, word) == []


def test_the_archive_verifies(old_home):
    verified = old_home.run("archive", "verify", "--json")

    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert json.loads(verified.stdout)["tombstones"] == len(ERASED)


def test_the_archive_restores_into_an_empty_catalog(old_home):
    answers, port = old_home.answers, free_port()
    sealed = {uid for uid, was in answers["sessions"].items() if was["coverage"][0]["archived"]}
    assert sealed == answers["sessions"].keys() - {"returns"}
    elsewhere = {"BACKSTORY_CATALOG": old_home.new_database(), "BACKSTORY_PORT": port}

    restored = old_home.run("archive", "restore", env=elsewhere)

    assert restored.returncode == 0, restored.stdout + restored.stderr
    api = old_home.start("api", env=elsewhere)
    people = old_home.people_at(f"http://127.0.0.1:{port}")
    assert_sessions_are_whole(answers, people, sealed)
    for name, was in answers["people"].items():
        assert listed_sessions(people[name]) & sealed == set(was["sessions"]) & sealed, name
    for owner, session, _ in ERASED:
        assert refusal(people[owner].ingest(session, ["Once more."], "shop")) == "evidence_unavailable"
    old_home.kill(api)


def test_the_next_hook_sends_the_requests_that_were_waiting(old_home):
    ana = old_home.people["ana"]

    old_home.run("hook", input=json.dumps({"hook_event_name": "SessionStart", "cwd": str(old_home.user_home)}))

    wait_until(lambda: not list(old_home.home.glob("capture/queue-*/*.json")))
    ana.settle()
    assert previews(ana.search('"coupon table"')) == ["Rename the coupon table."]
    assert "Coupons last a month." in contents(ana)


def test_importing_the_same_files_again_adds_nothing(old_home):
    ana = old_home.people["ana"]
    # That one was never imported: it waits for a hook.
    files = [path for path in old_home.transcripts.rglob("*.jsonl") if path.name != "late.jsonl"]
    before = listed_sessions(ana)

    imported = old_home.run("import", *files)

    assert imported.returncode == 0, imported.stderr
    assert listed_sessions(ana) == before
    assert_sessions_are_whole(old_home.answers, old_home.people, old_home.answers["sessions"])
