"""Readers and redaction change from release to release. What was sent before is not sent again."""

import json
import os
import pickle
import sqlite3
import zlib
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard

from backstory.importing import outgoing
from backstory.importing.ledger import Position
from backstory.importing.naming import Naming
from backstory.transcripts import transcript
from tests.support.transcripts import line, write

SECRET = "export DB_PASSWORD=fake-Zq81x"


def as_the_first_release_left_it(ledger):
    """Its digests match nothing of today's, and its bookmarks are pickles that hold titles."""
    with closing(sqlite3.connect(ledger)) as database:
        sessions = database.execute("SELECT uid, project, events, path FROM sessions").fetchall()
        files = database.execute("SELECT * FROM files").fetchall()
    ledger.unlink()
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("CREATE TABLE files (path BLOB PRIMARY KEY, version, project, stamp, bookmark)")
        database.execute("CREATE TABLE sessions (uid TEXT UNIQUE, project, generation, events, digest, path)")
        database.executemany("INSERT INTO sessions VALUES (?, ?, 1, ?, x'01', ?)", sessions)
        for path, project, stamp in files:
            content = Path(os.fsdecode(path)).read_bytes()
            source = SimpleNamespace(offset=len(content), checksum=zlib.crc32(content))
            positions = {uid: Position(events, b"\1") for uid, _, events, file in sessions if file == path}
            bookmark = pickle.dumps(Position(SimpleNamespace(source=source, title=SECRET), positions))
            note = (path, project, stamp, bookmark if path.endswith(b".jsonl") else None)
            database.execute("INSERT INTO files VALUES (?, 'old', ?, ?, ?)", note)


@pytest.fixture(params=["the first release", "a later one"])
def earlier(request, machine, monkeypatch):
    """Within it, nothing is redacted, and the reader drops "Dropped"."""

    @contextmanager
    def release():
        with monkeypatch.context() as patch:
            patch.setattr(outgoing, "redact_json", lambda record: (dict(record), 0))
            patch.setattr(
                transcript, "tidy", lambda record: record | {"text": ""} if "Dropped" in str(record) else record
            )
            if request.param == "the first release":
                patch.setattr(Naming, "uid_of", lambda self, session: session.uid)
            yield
        if request.param == "the first release":
            as_the_first_release_left_it(*machine.state.glob("capture/*.sqlite"))

    return release


@pytest.mark.parametrize("roles", [("read", "write"), ("write",)])
def test_an_unchanged_file_sends_nothing_and_a_grown_one_only_what_is_new(
    earlier, import_file, api, texts_of, sources_of, tmp_path, roles
):
    caller, file = api(roles=roles), tmp_path / "s1.jsonl"
    with earlier():
        import_file(write(file, *(line("user", text) for text in ("One", "Dropped", SECRET))), caller)
    assert import_file(file, caller).sessions == {}
    moved = file.rename(tmp_path / "archived.jsonl")
    assert import_file(moved, caller).outcome == "unchanged"
    for text in ("Two", "Three"):
        assert import_file(write(moved, line("user", text), mode="a"), caller).sessions["s1"].offered.total() == 1
    (packed := tmp_path / "s1.jsonl.zst").write_bytes(zstandard.compress(moved.read_bytes()))
    assert import_file(packed, caller).outcome == "unchanged"
    assert (sources_of(), texts_of()["s1"][2:]) == ({"1": 4}, ["Two", "Three"])


def test_a_last_line_without_its_line_end_is_not_doubled(earlier, import_file, texts_of, tmp_path):
    (file := tmp_path / "s1.jsonl").write_text(json.dumps(line("user", "One")))
    with earlier():
        import_file(file)
    import_file(write(file, "", line("user", "Two"), mode="a"))
    assert texts_of() == {"s1": ["One", "Two"]}


def test_a_document_continues_and_a_rewritten_one_is_not_lost(earlier, import_file, texts_of, sources_of, tmp_path):
    def save(*texts):
        messages = [{"role": "user", "content": text} for text in texts]
        return write(tmp_path / "s1.json", json.dumps({"session_id": "s1", "messages": messages}, indent=1))

    with earlier():
        import_file(save("One", f"{SECRET} now"))
    import_file(save("One", f"{SECRET} now", "Two"))
    assert sources_of() == {"1": 3}
    import_file(save("One", f"{SECRET} not", "Two"))
    assert texts_of()["s1"][1].endswith(" not")


def test_sessions_are_read_anew_when_asked_and_only_those_that_differ(earlier, import_file, sources_of, tmp_path):
    file = write(tmp_path / "s.jsonl", line("user", "Dropped"), line("user", "One"), line("user", "Two", "s2"))
    with earlier():
        import_file(file)
    import_file(file, reread=True)
    assert (sources_of(), sources_of("s2")) == ({"1": 1, "2": 2}, {"1": 1})


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
@pytest.mark.parametrize("is_erased", [True, False])
def test_a_plain_file_that_moves_neither_doubles_nor_comes_back(
    earlier, import_file, ana, texts_of, tmp_path, suffix, is_erased
):
    conversations = [{"messages": [{"role": "user", "content": text}]} for text in (SECRET, "Other")]
    file = write(tmp_path / f"a{suffix}", *(conversations if suffix == ".jsonl" else [conversations]))
    with earlier():
        uid, _ = import_file(file).sessions
    if is_erased:
        ana.job("DELETE", f"/v2/sessions/{uid}")
    before = texts_of()
    import_file(file.rename(tmp_path / f"b{suffix}"))
    assert texts_of() == before


def test_no_text_stays_on_the_machine(earlier, import_file, machine, ana, tmp_path):
    def kept():
        return b"".join(file.read_bytes() for file in machine.state.rglob("*") if file.is_file())

    with earlier():
        import_file(write(tmp_path / "s0.jsonl", line("user", "Hi", "s0")))
    # What waits for a server that this machine no longer talks to.
    for ledger in machine.state.glob("capture/*.sqlite"):
        ledger.rename(ledger.with_stem("sent-other"))
    payload = {"session_id": "s1", "working_memory": {"goal": f"canary {SECRET}"}}
    write(machine.state / "capture/queue-other/1-1.json", {"event": {"event": "SessionEnd", "payload": payload}})
    titles = {"type": "summary", "summary": f"canary {SECRET}", "leafUuid": "z"}, line("user", "canary")
    file = write(tmp_path / "s1.jsonl", *titles, {"type": "ai-title", "sessionId": "s1", "aiTitle": f"canary {SECRET}"})
    machine.run("import", file)
    assert b"Zq81x" not in kept() and b"canary" in kept()
    assert machine.run("erase", "s1").returncode == 0
    assert b"canary" not in kept()
