import re
import subprocess
import sys

import pytest

from tests.support.answers import flush
from tests.support.work import Work

HOSTILE = "heron \x1b]0;title\x07 \x1b[2J [bold]x[/bold] \x9b31m"


def said(text, kind="user_text", **fields):
    return {"kind": kind, "text": text, "timestamp": "2026-03-01T20:00:00Z", **fields}


@pytest.fixture
def history(ana):
    talk = [said(f"Small talk, number {n}.") for n in range(9)]
    talk[4] = said("We moved capture to worklets, since the main thread stuttered.", "assistant_text")
    ana.ingest("s 1", talk, project="web")
    ana.ingest("s2", [said("Worklets again.", title="Audio", timestamp="2026-05-01T00:00:00Z")])
    ana.settle()


def test_a_hit_from_any_project_opens_with_the_command_that_search_prints(run, history):
    found = run("search", "why", "did", "the", "main", "thread", "stutter")
    assert re.match(
        r"1\. 2026-03-0\d \d\d:\d\d  assistant  web  ana  Small talk, number 0\.\n    We moved capture", found.stdout
    )
    assert "\x1b" not in found.output

    shown = run(*found.stderr.partition("Open a hit: backstory ")[2].split(), "-C", 1).stdout
    assert re.findall(r"#(\d)(  <- cited)?", shown) == [("4", ""), ("5", "  <- cited"), ("6", "")]


def test_search_narrows_by_project_and_time(run, history):
    def sessions(*options):
        return {hit["session_uid"] for hit in run("search", "worklets", *options, "--json")["results"]}

    assert sessions() == {"s 1", "s2"}
    assert sessions("-p", ".") == sessions("--since", "2026-04-01") == {"s2"}
    assert sessions("--until", "2026-04-01") == sessions("--session", "s 1") == {"s 1"}
    assert sessions("--until", "2026-03-01", "--time-zone", "America/Lima") == {"s 1"}
    assert sessions("--until", "2026-03-01", "--time-zone", "Asia/Tokyo") == set()
    assert "IANA" in run("search", "x", "--time-zone", "Tokyo", exits=2).stderr
    assert sessions("--kind", "tool") == set()
    assert "give a date" in run("search", "x", "--since", "soon", exits=2).stderr


def test_a_terminal_gets_highlights_and_local_time_but_no_stored_escapes(ana, in_terminal):
    ana.ingest("s1", [said(HOSTILE, title=HOSTILE)])
    ana.settle()
    shown = in_terminal("search", "herons")
    assert "2026-03-02 05:00" in shown
    assert "\x1b[33m\x1b[1mheron\x1b[0m" in shown
    assert r"\x1b]0;title\x07 \x1b[2J [bold]x[/bold] \x9b31m" in shown
    for screen in (shown, in_terminal("sessions"), in_terminal("show", "s1")):
        assert not re.search("[\x07\x1b\x9b]", re.sub(r"\x1b\[\d+m", "", screen))


def test_search_says_when_it_may_have_missed_something(run, api_alone, corpus):
    assert "no sessions yet" in run("search", "anything").stderr
    caller = api_alone.api(corpus=corpus)
    caller.ingest("s1", ["Nobody indexes this."])
    notes = run("search", "indexes", caller=caller).stderr
    assert "keywords only (lexical_only)" in notes
    assert "Indexing is not finished" in notes


def test_search_imports_nothing_heavy(folder):
    command = [sys.executable, "-X", "importtime", "-m", "backstory", "search", "anything"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "httpx" in imported
    assert not re.findall(r"\| +(rich|pygments|pydantic|mcp|service|numpy)$", imported, re.MULTILINE)


def test_sessions_are_listed_and_read(run, ana, history):
    listed = run("sessions", "-n", 1)
    assert listed.stdout.rstrip("\n").split("\t")[1:] == ["s2", "1", "api", "Audio"]
    assert "There are more" in listed.stderr
    assert len(run("sessions", "--json")["sessions"]) == 2

    flush(ana, "s 1", project_id="web", working_memory={"goal": "smooth audio"})
    shown = run("show", "s 1").stdout
    assert "goal: smooth audio" in shown
    assert shown.count("Small talk") == 1 + 8  # the title too
    assert [record["sequence"] for record in run("show", "s%201@g1:8-", "--json")["records"]] == [8, 9]
    assert "no record at" in run("show", "s2@g1:3", exits=1).stderr
    assert "backstory sessions" in run("show", "s3", exits=1).stderr


def test_a_session_may_be_named_like_a_citation_or_have_no_records(run, ana):
    flush(ana, "ana@host:22", working_memory={"goal": "log in"})
    assert "goal: log in" in run("show", "ana@host:22").stdout


def test_erase_needs_a_selector_and_takes_subagents_along(run, ana, client, history):
    ana.ingest("s2:agent-1", [said("Look around.", parent_session_uid="s2")])
    for selector in ([], [""], ["--project", ""], ["s2", "--project", "web"]):
        run("erase", "--yes", *selector, exits=2)
    run("erase", "s2", "misspelt", exits=1)
    assert "Give --yes" in run("erase", "--project", "web", exits=1).stderr
    assert len(run("erase", "s2", "--dry-run", "--json")["sessions"]) == 2
    assert client.session_page()["total"] == 3

    assert run("erase", "s2", "--json")["erased"].keys() == {"s2", "s2:agent-1"}
    assert "events: 9" in run("erase", "--project", "web", "--yes").stdout
    assert client.session_page()["total"] == 0


def test_erase_reports_what_it_may_not_erase(run, api, ana):
    bo = api("bo", roles=("read", "write"))
    ana.ingest("hers", ["Hello."])
    bo.ingest("his", ["Hello."])
    outcome = run("erase", "-p", "api", "-y", "--json", caller=bo, exits=1)
    assert (list(outcome["erased"]), list(outcome["failed"])) == (["his"], ["hers"])


def test_erase_asks_on_a_terminal(ana, client, in_terminal):
    ana.ingest("s1", ["Hello."])
    assert "Aborted" in in_terminal("erase", "s1", typed="\n")
    assert client.session_page()["total"] == 1
    assert "Erased s1" in in_terminal("erase", "s1", typed="y\n")


def test_in_a_terminal_why_names_the_project_in_which_it_found_nobody(folder, in_terminal):
    subprocess.run(["git", "init", "--quiet"], check=True)
    (folder / "export.py").write_text("rows = fetch_every_order()\n")
    assert "It looked in the project api." in in_terminal("why", "export.py")


def test_in_a_terminal_an_import_stays_until_all_is_indexed(ana, in_terminal):
    shown = in_terminal("import", "--sample")
    assert re.search(r"Indexing .* 100%", shown)
    assert ana.get("/v2/status").json()["embedding_backlog"] == 0
    assert "Imported" in shown


def test_an_admin_erases_a_private_session_by_its_id_without_seeing_it(run, api):
    bo = api("bo", roles=("read", "write"))
    bo.ingest("his", ["Salaries are due."], visibility="private")
    run("erase", "his", caller=api("cy", roles=("read", "write")), exits=1)
    run("erase", "his", "misspelt", exits=1)
    assert run("erase", "his", "--dry-run", "--json") == {"sessions": [], "unseen": ["his"]}
    assert run("erase", "his", "--json")["erased"]["his"]["events"] == 1


def test_a_dot_and_a_relative_path_are_seen_from_the_working_directory(run, ana, folder):
    run("import", "--sample", "-p", ".")
    assert [each["project_id"] for each in ana.get("/v2/projects").json()["projects"]] == ["api"]
    Work().edited("jobs/export.py", "rows = 1").send(ana, "s1")
    ana.settle()
    assert len(run("sessions", "--file", "web/../jobs/export.py", "--json")["sessions"]) == 1
