import hashlib
import json
import shutil

import pytest

from backstory.importing import reading, upload
from backstory.importing.destination import Server
from backstory.machine import opt_outs
from backstory.machine.folders import Folder
from tests.support.transcripts import line, tool_use, write


def said(*texts, **fields):
    return [line("user", text, **fields) for text in texts]


def offered(report):
    return sum(session.offered.total() for session in report.sessions.values())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "transcripts/s1.jsonl"


def test_the_sample_can_be_searched_and_a_second_import_adds_nothing(machine, ana):
    printed = machine.run("import", "--sample").stdout
    assert "Imported 63 new records from 3 sessions" in printed and "Try: " in printed and "Everyone" not in printed
    assert "Imported 0 new records" in machine.run("import", "--sample").stdout
    ana.settle()
    best = ana.search("why did we stop storing money as floats")["results"][0]
    assert "cents" in best["preview"]
    assert (best["project_ids"], best["timestamp"][:10]) == (["sample"], "2026-03-02")


def test_a_sample_that_cannot_be_imported_says_why_and_suggests_nothing_to_try(machine, api):
    teammate = api("bo", ["api"])
    machine.use(teammate.url, teammate.token)
    refused = machine.run("import", "--sample")
    assert (refused.returncode, refused.stdout) == (1, "") and "`sample`, which your token doesn't" in refused.stderr
    failed = machine.run("import", "--sample", "--project", "web")
    assert failed.returncode == 1 and "1 failed" in failed.stdout and "Try" not in failed.stdout


def test_an_import_that_shares_sessions_says_who_can_read_them(machine, ana, file):
    assert "Everyone who has" in machine.run("import", write(file, *said("Hi")), "--project", "api").stdout


def test_without_paths_the_usual_folders_are_read_and_one_bad_file_stops_nothing(machine, sources_of):
    folder = machine.home / ".claude/projects/-nowhere-shop"
    write(folder / "a.json", '[{"role": "user", "content": "Whole", "session_id": "cut"}, {"role": "us')
    write(folder / "empty.jsonl")
    write(folder / "garbled.jsonl", "%%%")
    write(folder / "notes.json", {"unrelated": True})
    write(folder / "s1.jsonl", *said("One"), "{oops", *said("Two"))
    result = machine.run("import")
    assert result.returncode == 1
    assert "a.json: it is not valid JSON" in result.stderr
    assert "garbled.jsonl" in result.stderr and "notes.json" not in result.stderr
    assert "s1.jsonl: line 2 is not valid JSON" in result.stderr
    assert "1 with something new, 1 without a conversation, 2 in no transcript format, 1 failed" in result.stdout
    assert (sources_of(), sources_of("cut")) == ({"1": 2}, {"1": 1})


def test_a_dry_run_sends_nothing_and_needs_no_server(machine, sources_of, file):
    write(file, *said("One", "Two"))
    assert "s1  /nowhere/shop  2 user_text" in machine.run("import", "--dry-run", file).stdout
    assert sources_of() == {}
    assert json.loads(machine.run("import", "--json", file).stdout)["added"] == 2
    assert "Would send 0 new records" in machine.run("import", "--dry-run", file).stdout
    del machine.env["BACKSTORY_URL"], machine.env["BACKSTORY_TOKEN"]
    assert "Would send 2 new records" in machine.run("import", "--dry-run", file).stdout


def test_a_huge_tool_result_is_cut_in_the_middle_and_says_so(import_file, ana, found, sources_of, file):
    hashes = "\n".join(hashlib.sha256(b"%d" % number).hexdigest() for number in range(48_000))
    import_file(write(file, *said("Before"), *tool_use("Bash", {}, f"{hashes}\nE_DISK_77"), *said("Afterwards")))
    assert sources_of() == {"1": 4}
    assert found("Afterwards") == ["Afterwards"]
    (hit,) = ana.search('"E_DISK_77"')["results"]
    stored = ana.sessions("tools/session_records", citation=hit["citation"])["records"][-1]["record"]["tool_result"]
    assert len(stored) <= 64_000
    assert "characters cut" in stored


def test_a_long_session_and_deep_input_fit_the_servers_limits(import_file, sources_of, file):
    deep = json.loads("[" * 300 + "1" + "]" * 300)
    wide = [item for number in range(4) for item in tool_use("Read", {}, "é" * 60_000, f"t{number}")]
    assert import_file(write(file, *wide, *tool_use("Deep", {"a": deep}, "\0 \ud83d"))).outcome == "imported"
    assert sources_of() == {"1": 10}


def test_a_file_that_grew_sends_only_its_tail(import_file, sources_of, file):
    import_file(write(file, *said("One", "Two")))
    assert import_file(file).sessions == {}
    assert offered(import_file(write(file, *said("Three"), mode="a"))) == 1
    assert sources_of() == {"1": 3}


def test_a_document_that_grew_sends_only_its_tail(import_file, sources_of, file):
    messages = [{"role": "user", "content": text} for text in ("One", "Two", "Three")]
    for count, new in ((2, 2), (3, 1)):
        write(file, json.dumps({"session_id": "s1", "size": 10**count, "messages": messages[:count]}, indent=2))
        assert offered(import_file(file)) == new
    assert sources_of() == {"1": 3}


def test_a_half_written_line_waits_until_it_is_whole(import_file, sources_of, file):
    whole = write(file, *said("One", "Two")).read_text()
    file.write_text(whole[:-40])
    assert "line 2 is unfinished" in import_file(file).problems[0]
    assert sources_of() == {"1": 1}
    file.write_text(whole)
    assert import_file(file).problems == []
    assert sources_of() == {"1": 2}


@pytest.mark.parametrize("has_notes", [True, False])
def test_a_rewritten_file_is_a_new_edition_and_no_hit_doubles(
    import_file, machine, found, sources_of, file, has_notes, monkeypatch
):
    monkeypatch.setattr(upload, "MAX_BATCH_EVENTS", 1)
    import_file(write(file, *said("We chose herons", "Then storks", "Then cranes")))
    assert import_file(write(file, *said("We chose herons"))).outcome == "unchanged"
    if not has_notes:
        shutil.rmtree(machine.state)
    import_file(write(file, *said("We chose herons", "Then egrets", "Then cranes")))
    import_file(write(file, *said("Then ibises"), mode="a"))
    assert sources_of() == {"1": 3, "2": 4}
    assert [len(found(bird)) for bird in ("herons", "storks", "egrets", "cranes", "ibises")] == [1] * 5


def test_without_its_notes_or_from_a_copy_an_import_adds_nothing(import_file, machine, sources_of, file):
    import_file(write(file, *said("One")))
    import_file(write(file, *said("Two"), mode="a"))
    assert import_file(shutil.copy(file, file.with_name("copy.jsonl"))).outcome == "unchanged"
    shutil.rmtree(machine.state)
    assert import_file(file).outcome == "unchanged"
    assert sources_of() == {"1": 2}


def test_another_server_gets_everything(import_file, api, corpus, file):
    import_file(write(file, *said("One")))
    assert import_file(file, api(corpus=f"{corpus}-other")).outcome == "imported"


def test_a_server_restored_from_a_backup_gets_what_it_lost(import_file, api, corpus, file, monkeypatch):
    restored, other = api(corpus=f"{corpus}-restored"), file.with_name("s2.jsonl")
    import_file(write(file, *said("One")), restored)
    # From here on, the two corpora pass for one server at two times.
    monkeypatch.setattr(Server, "identity", "the same")
    import_file(write(file, *said("Two"), mode="a"))
    import_file(write(other, *said("Three", session="s2")))
    assert [import_file(path, restored).sessions[path.stem].added for path in (file, other)] == [1, 1]


def test_someone_elses_session_fails_and_names_the_cause(import_file, api, file):
    import_file(write(file, *said("One")))
    report = import_file(file, api("ben", roles=("read", "write")))
    assert report.outcome == "failed"
    assert "forbidden_scope" in report.error


def test_an_erased_session_is_skipped(import_file, ana, sources_of, file):
    import_file(write(file, *said("One")))
    ana.job("DELETE", "/v2/sessions/s1")
    assert import_file(write(file, *said("Two"), mode="a")).outcome == "erased"
    assert sources_of() == {}


def test_secrets_do_not_leave_the_machine(import_file, file, monkeypatch):
    sent, send = [], Server.send
    monkeypatch.setattr(Server, "send", lambda self, *batch: sent.append(batch) or send(self, *batch))
    arguments = {"env": {"password": "fake-Zq81x"}}
    report = import_file(write(file, *said("export DB_PASSWORD=fake-Zq81x"), *tool_use("Deploy", arguments, "ok")))
    assert report.sessions["s1"].secrets == 2
    assert "DB_PASSWORD" in str(sent) and "Zq81x" not in str(sent)


def test_what_is_said_in_a_folder_that_opted_out_is_not_sent_until_it_opts_in(import_file, sources_of, file, tmp_path):
    opt_out = write(tmp_path / "private/.backstory.toml", "capture = false")
    private = {"cwd": str(opt_out.parent / "src")}
    write(file, *said("Private", **private), *said("Open", session="s2"), *said("Private", session="s2", **private))
    import_file(file, project="chosen")
    assert (sources_of("s1"), sources_of("s2")) == ({}, {"1": 1})
    opt_out.unlink()
    opt_outs.include(Folder(str(opt_out.parent)))
    import_file(file, project="chosen")
    assert (sources_of("s1"), sources_of("s2")) == ({"1": 1}, {"1": 2})


def test_a_session_and_its_subagents_stay_in_the_project_where_it_began(import_file, session_of, file):
    import_file(write(file, *said("One")), project="chosen")
    import_file(write(file, *said("Two"), *said("Look", isSidechain=True, agentId="a"), mode="a"))
    assert session_of()["project_ids"] == session_of("s1:agent-a")["project_ids"] == ["chosen"]
    import_file(file, project="another")
    assert "another" in session_of()["project_ids"]


def test_interleaved_sessions_all_arrive(import_file, sources_of, file, monkeypatch):
    monkeypatch.setattr(reading, "MAX_OPEN_UPLOADS", 2)
    write(file, *(line("user", text, session=f"s{number}") for text in ("One", "Two") for number in range(7)))
    import_file(file)
    assert [sources_of(f"s{number}") for number in range(7)] == [{"1": 2}] * 7
