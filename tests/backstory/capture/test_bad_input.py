"""Whatever is wrong in an agent's files, the reading says so or goes on, and the server can follow what it is sent."""

import json
import os
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.importing.destination import Destination
from backstory.importing.importer import Importer
from backstory.importing.ledger import open_ledger
from tests.backstory.capture import test_more_agents as agents
from tests.support.damage import MISSING, ODD_VALUES, places_in, replaced, serve
from tests.support.timing import takes_linear_time

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 40))
DATABASES = (".db", ".vscdb")
JSON_CELL = "a cell of JSON"


def opencode(folder):
    agent = agents.OpenCode(folder / "opencode.db")
    with closing(agent.db):
        agent.session()
        agent.say("user", agents.text("Fix the rounding"))
        ran = agents.tool("bash", {"command": "make test"}, output="No rule", metadata={"exit": 2}, time={"start": 1})
        agent.say("assistant", agents.text("On it."), ran, error={"name": "Late", "data": {"message": "Too late"}})
        agent.session("s2", parent="s1")
        agent.say("assistant", agents.tool("edit", {"filePath": "a.py"}, "error", error="No"), session="s2", done=False)
    return agent.path


def opencodes_files(folder):
    agents.save(folder / "storage/message/s1/m1.json", {"role": "user", "time": {"created": agents.NOW}})
    agents.save(folder / "storage/part/m1/p1.json", agents.text("Fix the rounding"))
    session = {"id": "s1", "projectID": "p", "parentID": "s0", "directory": "/shop", "title": "Rounding", "time": {}}
    return agents.save(folder / "storage/session/p/s1.json", session)


def cline(folder):
    manifest = {"cwd": "/shop", "started_at": agents.NOW, "interactive": False, "metadata": {"title": "Rounding"}}
    agents.save(folder / "c1/c1.json", manifest)
    return agents.save(folder / "c1/c1.messages.json", agents.CLINE)


def export(folder):
    when, edition = "2026-03-01T20:00:00Z", {"session_uid": "s1", "source_generation": "g1", "durable_through": 3}
    working_memory = {"project_id": "shop", "state": {"goal": "Round"}, "derived": False, "as_of": when}
    session = {"session_uid": "s1", "project_ids": ["shop"], "visibility": "private", "started_at": when}
    event = {"byte_start": 0, "byte_end": 9, "project_id": "shop", "record": {"kind": "user_text", "text": "Use cents"}}
    return agents.save(
        folder / "backstory.jsonl",
        {"backstory_export": {"version": 1, "principal": "ana"}},
        {"session": session | {"working_memories": [working_memory]}},
        {"edition": edition},
        *({"event": event | {"sequence": sequence}} for sequence in (1, 3)),
        {"memory": {"uid": "mem_1", "scope": "user", "author": "ana", "content": "Use pnpm."}},
        {"end": {}},
    )


SAMPLES = {
    "an export": export,
    "OpenCode": opencode,
    "OpenCode's files": opencodes_files,
    "Cursor's editor": agents.cursor_editor,
    "Cursor's CLI": lambda folder: agents.cursor_store(folder / "chats/hash/k1/store.db"),
    "Cursor's transcript": lambda folder: agents.save(folder / "k1.jsonl", *agents.CURSOR_TRANSCRIPT),
    "Cline": cline,
    "Cline's tasks": lambda folder: agents.save(folder / "tasks/1/api_conversation_history.json", agents.OLD_CLINE),
    "Pi": lambda folder: agents.save(folder / "s.jsonl", *agents.PI),
    "claude.ai": lambda folder: agents.save(folder / "conversations.json", [agents.CLAUDE_AI]),
}


class Sample:
    """An agent's files as one JSON value, `content`: by file, its lines, or by table its rows."""

    def __init__(self, write, folder):
        self._path = write(folder)
        self.content = {str(file): _load(file) for file in sorted(folder.rglob("*")) if file.is_file()}

    def save(self, content):
        for name, parts in content.items():
            _store(Path(name), parts)
        return self._path

    def places(self):
        """Of every line and cell, and of all that is in them."""
        return [
            (place, part)
            for place, part in places_in(self.content)
            if len(place) >= (4 if place and place[0].endswith(DATABASES) else 2)
        ]


def _load(file):
    if file.suffix not in DATABASES:
        return list(map(json.loads, file.read_text().splitlines()))

    def opened(cell):
        return {JSON_CELL: json.loads(cell)} if isinstance(cell, str | bytes) and cell[:1] in ("{", b"{") else cell

    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        tables = [row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
    return {table: [{name: opened(cell) for name, cell in dict(row).items()} for row in rows[table]] for table in rows}


def _store(file, parts):
    if file.suffix not in DATABASES:
        agents.save(file, *parts)
        return

    def stored(cell):
        fits = isinstance(cell, bytes | float | None) or cell in (0, -1) or (isinstance(cell, str) and cell.isascii())
        return cell if fits else json.dumps(cell.get(JSON_CELL, cell) if isinstance(cell, dict) else cell)

    with closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA synchronous = off")
        for table, rows in parts.items():
            database.execute(f"DELETE FROM {table}")
            for row in rows:
                insert = f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
                database.execute(insert, list(map(stored, row.values())))


class Recorder(Destination):
    def __init__(self):
        self.records = []

    def send(self, batch, audience):
        self.records += [event["record"] for event in batch.events if event["record"]]
        return super().send(batch, audience)


def imported(path):
    """The records that an import sends. If it sends none, that is for want of any, or it says why."""
    with open_ledger("", scratch=True) as ledger:
        report = Importer(recorder := Recorder(), ledger, None).import_file(path)
    assert bool(report.error) == (report.outcome in ("failed", "not_a_transcript"))
    return recorder.records


@pytest.fixture(params=SAMPLES)
def sample(request, tmp_path, on_machine):
    return Sample(SAMPLES[request.param], tmp_path / "agent")


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_no_damage_crashes_a_reader_or_the_server(sample, data):
    place, _ = data.draw(st.sampled_from(sample.places()))
    serve(imported(sample.save(replaced(sample.content, place, data.draw(st.sampled_from([MISSING, *ODD_VALUES]))))))


def importing(sample, content):
    return partial(imported, sample.save(content))


def swollen(value, times, cut):
    """With the start of each long text repeated, as if its tags were opened again and again."""
    if isinstance(value, dict):
        return {key: swollen(part, times, cut) for key, part in value.items()}
    if isinstance(value, list):
        return [swollen(part, times, cut) for part in value]
    return value[:cut] * times + value if isinstance(value, str) and " " in value else value


@pytest.mark.parametrize("cut", [1, 12, 30, -1])
def test_long_texts_take_linear_time(sample, cut):
    assert imported(sample.save(sample.content))
    assert takes_linear_time(lambda times: importing(sample, swollen(sample.content, times, cut)), 400)


def test_long_lists_take_linear_time(sample):
    """Of messages, of their parts, and of a file's lines or a table's rows."""
    lists = [(place, part) for place, part in places_in(sample.content) if isinstance(part, list) and part]
    for place, part in {len(place): (place, part) for place, part in reversed(lists)}.values():

        def lengthened(times, place=place, part=part):
            return importing(sample, replaced(sample.content, place, part * times))

        assert takes_linear_time(lengthened, 10), place
