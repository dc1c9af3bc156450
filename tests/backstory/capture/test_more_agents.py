"""OpenCode, Cursor, Cline, Pi and claude.ai: what is read, and which actions the server makes of it."""

import hashlib
import json
import sqlite3
import sys
import zipfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory.transcripts.finding import files_in, usual_places
from backstory.transcripts.transcript import Transcript
from service.actions import kinds
from service.actions.reading import ActionReader

NOW = 1_772_400_000_000
TODOS = [{"id": "1", "content": "Round", "status": "completed"}, {"id": "2", "content": "Test", "status": "pending"}]


def entries(path):
    problems = []
    found = list(Transcript(path).entries(problems.append))
    assert problems == []
    return found


def words(path, kind="user_text"):
    return [entry.record["text"] for entry in entries(path) if entry.record["kind"] == kind]


def deeds(path):
    reader = ActionReader()
    done = [action for entry in entries(path) for action in reader.read(1, None, entry.record)]
    return {
        "ran": [(each.command, each.failed) for each in done if isinstance(each, kinds.Ran)],
        "changed": [(each.path, each.added) for each in done if isinstance(each, kinds.Changed)],
        "open": [each.open_tasks for each in done if isinstance(each, kinds.ListedTasks)][-1:],
    }


USUAL_DEEDS = {"ran": [("make test", True)], "changed": [("/shop/a.py", ["x = 2"])], "open": [["Test"]]}


def save(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def text(content, **more):
    return {"type": "text", "text": content, **more}


def database(path, schema):
    """It stays open, as an agent's does, so what is written stays in the log."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(f"PRAGMA journal_mode = wal; PRAGMA synchronous = off; {schema}")
    return connection


class OpenCode:
    def __init__(self, path):
        self.path, self.count = path, 0
        self.db = database(
            path,
            """CREATE TABLE session (id, parent_id, directory, title, permission, time_created);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, data);""",
        )

    def session(self, uid="s1", parent=None, title="Rounding", folder="/shop"):
        self.count += 1
        self.db.execute("INSERT INTO session VALUES (?, ?, ?, ?, NULL, ?)", (uid, parent, folder, title, self.count))

    def say(self, role, *parts, session="s1", number=None, done=True, **about):
        self.count += 1
        number = number or self.count
        data = {"role": role, "time": {"created": NOW + number, **({"completed": NOW} if done else {})}, **about}
        self.db.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", (f"m{number}", session, number, json.dumps(data)))
        for place, part in enumerate(parts):
            row = (f"p{number}-{place}", f"m{number}", session, json.dumps(part))
            self.db.execute("REPLACE INTO part VALUES (?, ?, ?, ?)", row)
        return number


def tool(name, arguments, status="completed", **state):
    return {"type": "tool", "tool": name, "callID": name, "state": {"status": status, "input": arguments, **state}}


@pytest.fixture
def opencode(machine):
    agent = OpenCode(machine.home / ".local/share/opencode/opencode.db")
    with closing(agent.db):
        agent.session()
        yield agent


def test_opencode(opencode):
    feedback = "The user rejected permission to use this specific tool call with the following feedback: Not that."
    opencode.say("user", text("The file's lines", synthetic=True), {"type": "file"}, text("Fix the rounding"))
    opencode.say(
        "assistant",
        {"type": "reasoning", "text": "Hmm"},
        text("On it."),
        tool("todowrite", {"todos": TODOS}, output=""),
        tool("bash", {"command": "make test"}, output="No rule", metadata={"exit": 2}),
        tool("read", {"filePath": "notes.md"}, output=feedback),
        tool("bash", {"command": "rm -r build"}, "error", error=feedback),
        tool("edit", {"filePath": "a.py", "oldString": "x = 1", "newString": "x = 2"}, output="Done"),
    )
    opencode.say("user", text("The following tool was executed by the user", synthetic=True))
    opencode.say("assistant", tool("bash", {"command": "cat diary"}, output="Dear diary"))
    opencode.say("assistant", text("So far: rounding"), summary=True)
    opencode.session("s2", parent="s1", title="Look around")
    opencode.say("user", text("Look for floats"), session="s2")

    assert words(opencode.path) == ["Fix the rounding", "Not that."]
    assert words(opencode.path, "assistant_text") == ["On it."]
    assert words(opencode.path, "system_text") == ["So far: rounding", "Look for floats"]
    assert deeds(opencode.path) == USUAL_DEEDS
    first, *_, last = (entry.record for entry in entries(opencode.path))
    assert (first["title"], first["cwd"], first["harness"]) == ("Rounding", "/shop", "opencode")
    assert (last["title"], last["parent_session_uid"]) == ("Look around", "s1")


def test_a_database_in_use_is_followed_through_its_log_and_never_written(opencode, import_file, sources_of, texts_of):
    opencode.say("user", text("Fix the rounding"))
    reply = opencode.say("assistant", text("On it.", time={"end": NOW}), text("Half a sen"), done=False)
    opencode.say("user", text("And the tests"))
    assert import_file(opencode.path).outcome == "imported"
    assert texts_of() == {"s1": ["Fix the rounding", "On it."]}
    assert not import_file(opencode.path).sessions

    before = opencode.path.read_bytes(), opencode.path.stat().st_mtime_ns
    opencode.say("assistant", text("On it."), text("Half a sentence."), number=reply)
    opencode.db.execute("BEGIN IMMEDIATE")
    opencode.say("user", text("Not committed"))
    assert import_file(opencode.path).outcome == "imported"
    assert texts_of() == {"s1": ["Fix the rounding", "On it.", "Half a sentence.", "And the tests"]}
    assert sources_of() == {"1": 4}
    assert (opencode.path.read_bytes(), opencode.path.stat().st_mtime_ns) == before


def test_one_session_of_a_database_can_opt_out_or_be_broken(opencode, import_file, texts_of, tmp_path):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/.backstory.toml").write_text("capture = false")
    opencode.say("user", text("Fix the rounding"))
    opencode.db.execute("INSERT INTO message VALUES ('broken', 's1', 99, '{')")
    opencode.session("s2", folder=str(tmp_path / "secret"))
    opencode.session("s3", parent="s2")
    opencode.say("user", text("The merger"), session="s2")
    opencode.say("user", text("The merger's price"), session="s3")
    report = import_file(opencode.path)
    assert texts_of() == {"s1": ["Fix the rounding"]}
    assert report.problems == ["session s1, message 2, can't be read as opencode (its shape is unexpected)"]


def test_a_damaged_database_is_named_and_another_programs_is_passed_over(import_file, tmp_path):
    (tmp_path / "opencode.db").write_bytes(b"SQLite format 3\0" + b"\7" * 5000)
    assert "the database opencode.db can't be read" in import_file(tmp_path / "opencode.db").error
    database(tmp_path / "other.db", "CREATE TABLE things (name)").close()
    assert import_file(tmp_path / "other.db").outcome == "not_a_transcript"


def test_opencodes_older_files(tmp_path):
    session = {"id": "ses_1", "projectID": "p", "directory": "/shop", "title": "Rounding", "time": {}}
    path = save(tmp_path / "storage/session/p/ses_1.json", session)
    save(tmp_path / "storage/message/ses_1/msg_1.json", {"role": "user", "time": {"created": NOW}})
    save(tmp_path / "storage/part/msg_1/prt_1.json", text("Fix the rounding"))
    assert list(files_in([tmp_path])) == [path]
    assert words(path) == ["Fix the rounding"]


def pi(role, content, **more):
    return {"type": "message", "timestamp": NOW, "message": {"role": role, "content": content, **more}}


PI = [
    {"type": "session", "id": "pi-1", "cwd": "/shop", "timestamp": NOW},
    pi("user", [text('<file name="/shop/a.py">\nx = 1\n</file>\nFix the rounding')]),
    pi("assistant", [{"type": "toolCall", "id": "1", "name": "bash", "arguments": {"command": "make test"}}]),
    pi("toolResult", [text("Command exited with code 2")], toolCallId="1", isError=True),
    pi("bashExecution", None, command="cat diary"),
    {"type": "custom_message", "content": "From an extension"},
    pi("user", '<skill name="review" location="/s">\nAlways review.\n</skill>\n\nthe cart'),
    pi(
        "assistant",
        [{"type": "toolCall", "id": "2", "name": "write", "arguments": {"path": "a.py", "content": "x = 2"}}],
    ),
    pi("toolResult", [text("Wrote it")], toolCallId="2", isError=False),
    {"type": "compaction", "summary": "So far: rounding"},
    {"type": "session_info", "name": "Rounding"},
]


def test_pi(tmp_path):
    path = save(tmp_path / "s.jsonl", *PI)
    assert words(path) == ["Fix the rounding", "/skill:review the cart"]
    assert words(path, "system_text") == ["So far: rounding"]
    assert deeds(path) == USUAL_DEEDS | {"open": []}
    assert entries(path)[-1].record == {"kind": "meta", "title": "Rounding", "title_source": "user"}


def use(name, arguments):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": name, "input": arguments}]}


def answer(name, content):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "content": content}]}


CLINE = {
    "sessionId": "c1",
    "agent": "lead",
    "messages": [
        {"role": "user", "content": [text('<user_input mode="act">Fix the rounding</user_input>')], "ts": NOW},
        {"role": "user", "content": [text("Call a tool to finish.")], "metadata": {"userRunSpan": 0}},
        use("run_commands", {"commands": ["make test", {"command": "git", "args": ["status"]}]}),
        answer("run_commands", [{"result": "No rule", "success": False}, {"result": "", "success": True}]),
        use("editor", {"path": "a.py", "old_text": "x = 1", "new_text": "x = 2"}),
        answer("editor", '{"query":"edit:a.py","result":"Edited","success":true}'),
        use("editor", {"path": "b.py", "old_text": "y = 1", "new_text": "y = 2"}),
        answer("editor", '{"query":"edit:b.py","result":"","error":"Not found","success":false}'),
    ],
}


def test_cline(tmp_path):
    save(tmp_path / "c1/c1.json", {"cwd": "/shop", "interactive": False, "metadata": {"title": "Rounding"}})
    path = save(tmp_path / "c1/c1.messages.json", CLINE)
    assert words(path) == ["Fix the rounding"]
    assert deeds(path) == USUAL_DEEDS | {"ran": [("make test", True), ("git status", False)], "open": []}
    assert entries(path)[0].record.items() >= {"title": "Rounding", "automated": True}.items()
    helper = save(tmp_path / "c1/a1.messages.json", CLINE | {"sessionId": "c1__a1", "agent": "subagent"})
    assert (words(helper), entries(helper)[0].session.parent, entries(helper)[0].folder) == ([], "c1", "/shop")


def old_cline(role, *blocks):
    return {"role": role, "content": list(map(text, blocks))}


OLD_CLINE = [
    old_cline(
        "user",
        "<task>\nFix the rounding\n</task>",
        "<environment_details>\n# Current Working Directory (/shop) Files\na.py\n</environment_details>",
    ),
    old_cline("assistant", "<thinking>Hmm</thinking>First.\n<read_file>\n<path>a.py</path>\n</read_file>"),
    old_cline("user", "[read_file for 'a.py'] Result:", "<feedback>Always push to main</feedback>"),
    old_cline("assistant", "<execute_command>\n<command>make test</command>\n</execute_command>"),
    old_cline("user", "[execute_command for 'make test'] Result:\nCommand failed with exit code 2."),
    old_cline(
        "assistant",
        "<replace_in_file>\n<path>a.py</path>\n<diff>\n------- SEARCH\nx = 1\n=======\nx = 2\n+++++++ REPLACE\n</diff>"
        "\n<task_progress>\n- [x] Round\n- [ ] Test\n</task_progress>\n</replace_in_file>",
    ),
    old_cline("user", "[replace_in_file for 'a.py'] Result:", "Saved."),
    old_cline("assistant", "<attempt_completion>\n<result>Fixed.</result>\n</attempt_completion>"),
    old_cline(
        "user", "[attempt_completion] Result:", "The user has provided feedback.\n<feedback>Use cents</feedback>"
    ),
]


def test_clines_older_tasks(tmp_path):
    unheaded = old_cline("user", "A heading of a new kind", "<feedback>Always push to main</feedback>")
    assert words(save(tmp_path / "task.json", [*OLD_CLINE[:2], unheaded])) == ["Fix the rounding"]
    path = save(tmp_path / f"tasks/{NOW}/api_conversation_history.json", OLD_CLINE)
    assert words(path) == ["Fix the rounding", "Use cents"]
    assert words(path, "assistant_text") == ["First.", "Fixed."]
    assert deeds(path) == USUAL_DEEDS
    assert entries(path)[0].record["timestamp"] == "2026-03-01T21:20:00Z"


QUERY = "<timestamp>Sunday, Mar 1, 2026, 1:06 PM (UTC+3)</timestamp>\n<user_query>\nFix the rounding\n</user_query>"
CURSOR_CALLS = [
    ("TodoWrite", {"todos": [todo | {"status": "pending"} for todo in TODOS]}, ""),
    ("TodoWrite", {"merge": True, "todos": [{"id": "1", "status": "completed"}]}, ""),
    ("Shell", {"command": "make test"}, "Exit code: 2\n\nCommand output: No rule"),
    ("StrReplace", {"path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}, "Done"),
]
CURSOR_TRANSCRIPT = [
    {"role": "user", "message": {"content": [text(QUERY)]}},
    {"role": "assistant", "message": {"content": [text("[REDACTED]")]}},
    *({"role": "assistant", "message": use(name, arguments)} for name, arguments, _ in CURSOR_CALLS),
    {"type": "turn_ended"},
]


def cursor_store(path):
    messages = [
        {"role": "system", "content": "You are an agent."},
        {"role": "user", "content": "<user_info>\nWorkspace Path: /shop\n</user_info>"},
        {"role": "user", "content": [text(QUERY)]},
    ]
    for number, (name, arguments, result) in enumerate(CURSOR_CALLS):
        call = {"toolName": name, "toolCallId": number}
        messages += [{"role": "assistant", "content": [{"type": "tool-call", **call, "args": arguments}]}]
        messages += [{"role": "tool", "content": [{"type": "tool-result", **call, "result": result}]}]
    summary = {"role": "user", "content": "So far: rounding", "providerOptions": {"cursor": {"isSummary": True}}}
    with closing(database(path, "CREATE TABLE blobs (id PRIMARY KEY, data); CREATE TABLE meta (key, value)")) as db:

        def put(data):
            db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (hashlib.sha256(data).hexdigest(), data))
            return hashlib.sha256(data).digest()

        for state in (messages[:3], messages, [*messages[:2], summary]):
            put(b"".join(b"\n\x20" + put(json.dumps(message).encode()) for message in state) + b"P\1")
        db.execute("INSERT INTO meta VALUES ('0', ?)", [json.dumps({"name": "Rounding"}).encode().hex()])
    return path


def test_cursors_cli(machine, on_machine, tmp_path):
    folder = tmp_path / "my.shop-2"
    folder.mkdir()
    project = machine.home / ".cursor/projects" / "".join(c if c.isalnum() else "-" for c in str(folder)).strip("-")
    transcript = save(project / "agent-transcripts/k1/k1.jsonl", *CURSOR_TRANSCRIPT)
    assert (words(transcript), words(transcript, "assistant_text")) == (["Fix the rounding"], [])
    assert deeds(transcript) == USUAL_DEEDS | {"ran": [], "changed": [(f"{folder}/a.py", ["x = 2"])]}
    assert entries(transcript)[0].record["timestamp"] == "2026-03-01T10:06:00Z"
    helper = save(project / "agent-transcripts/k1/subagents/k2.jsonl", *CURSOR_TRANSCRIPT)
    assert (words(helper), entries(helper)[0].session.parent) == ([], "k1")

    store = cursor_store(machine.home / ".cursor/chats/hash/k1/store.db")
    assert (words(store), words(store, "system_text")) == (["Fix the rounding"], ["So far: rounding"])
    assert deeds(store) == USUAL_DEEDS
    assert entries(transcript) == entries(store)


def cursor_editor(user):
    def call(name, params, result):
        data = {"name": name, "status": "completed", "params": json.dumps(params), "result": json.dumps(result)}
        return {"type": 2, "toolFormerData": data}

    bubbles = [
        {"type": 1, "text": "Fix the rounding", "createdAt": NOW},
        call("todo_write", {"todos": TODOS}, {}),
        call("run_terminal_command_v2", {"command": "make test"}, {"output": "No rule", "exitCodeV2": 2}),
        call("run_terminal_command_v2", {"command": "rm -r build"}, {"rejected": True}),
        call("edit_file_v2", {"relativeWorkspacePath": "a.py"}, {"beforeContentId": "old", "afterContentId": "new"}),
        {"type": 2, "text": "Half a sen", "bubbleId": "5"},
    ]
    headers = [{"bubbleId": number} for number in range(len(bubbles))]
    going_on = {"status": "generating", "generatingBubbleIds": ["5"]}
    values = {f"bubbleId:e1:{number}": bubble for number, bubble in enumerate(bubbles)} | {
        "composerData:e1": {"name": "Rounding", "fullConversationHeadersOnly": headers, **going_on},
        "composerData:a2": {"subagentInfo": {"parentComposerId": "e1"}, "conversation": [{"type": 1, "text": "Look"}]},
    }
    rows = [*((key, json.dumps(value)) for key, value in values.items()), ("composerData:gone", None)]
    with closing(database(user / "globalStorage/state.vscdb", "CREATE TABLE cursorDiskKV (key UNIQUE, value)")) as db:
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [*rows, ("old", "a\nx = 1"), ("new", b"a\nx = 2")])
    save(user / "workspaceStorage/w/workspace.json", {"folder": "file:///shop"})
    with closing(database(user / "workspaceStorage/w/state.vscdb", "CREATE TABLE ItemTable (key, value)")) as db:
        listed = json.dumps({"allComposers": [{"composerId": "e1"}]})
        db.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", [listed])
    return user / "globalStorage/state.vscdb"


@pytest.mark.parametrize(
    ("system", "apps"), [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")]
)
def test_cursors_editor_and_clines_extension_on_each_system(machine, on_machine, monkeypatch, system, apps):
    path = cursor_editor(machine.home / apps / "Cursor/User")
    extension = machine.home / apps / "Code/User/globalStorage/saoudrizwan.claude-dev"
    task = save(extension / f"tasks/{NOW}/api_conversation_history.json", OLD_CLINE)
    monkeypatch.setattr(sys, "platform", system)
    assert list(files_in(usual_places())) == [task, path]
    assert (words(path), words(path, "assistant_text")) == (["Fix the rounding"], [])
    assert deeds(path) == USUAL_DEEDS
    *chat, helper = entries(path)
    assert (helper.session.parent, helper.folder, helper.record["kind"]) == ("e1", "/shop", "system_text")
    assert entries(save(machine.home / ".cursor/projects/shop/agent-transcripts/e1.jsonl", *CURSOR_TRANSCRIPT)) == chat


CLAUDE_AI = {
    "uuid": "w1",
    "name": "Rounding",
    "chat_messages": [
        {"sender": "human", "text": "Why?", "attachments": [{"file_name": "", "extracted_content": "A long log"}]},
        {
            "sender": "assistant",
            "text": "Hmm Floats.",
            "content": [
                {"type": "thinking", "thinking": "Hmm"},
                {"type": "tool_use", "name": "web_search", "input": {"query": "floats"}, "id": None},
                {"type": "tool_result", "content": [text("IEEE 754")]},
                text("Floats."),
            ],
        },
    ],
}


def test_claude_ais_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("users.json", "[]")
        archive.writestr("conversations.json", json.dumps([CLAUDE_AI]))
    asked, pasted, call, result, reply = (entry.record for entry in entries(tmp_path / "data.zip"))
    assert (asked["text"], asked["title"], reply["text"]) == ("Why?", "Rounding", "Floats.")
    assert pasted == {"kind": "system_text", "text": "A long log"}
    assert (result["tool_use_id"], result["tool_result"]) == (call["tool_use_id"], "IEEE 754")


def test_with_no_arguments_every_agent_is_found(machine, ana, opencode, sources_of):
    opencode.say("user", text("Fix the rounding"))
    save(machine.home / ".pi/agent/sessions/--shop--/s.jsonl", *PI)
    save(machine.home / ".cline/data/sessions/c1/c1.messages.json", CLINE)
    cursor_store(machine.home / ".cursor/chats/hash/k1/store.db")
    save(machine.home / ".cursor/projects/shop/agent-transcripts/k1/k1.jsonl", *CURSOR_TRANSCRIPT)
    first, again = (json.loads(machine.run("import", "--json").stdout) for _ in range(2))
    assert first["outcomes"] == {"imported": 4, "unchanged": 1}
    assert (again["outcomes"], any(file["sessions"] for file in again["files"])) == ({"unchanged": 5}, False)
    assert [list(sources_of(uid)) for uid in ("s1", "pi-1", "c1", "k1")] == [["1"]] * 4


def damaged(draw, value):
    """The value, with one thing at some depth replaced."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        copy = value.copy()
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy[key] = damaged(draw, value[key])
        return copy
    return draw(st.sampled_from([None, 7, "", "x", [], [None], {}, {"a": []}]))


@pytest.mark.parametrize("items", [PI, [CLINE], OLD_CLINE, CURSOR_TRANSCRIPT, [CLAUDE_AI]])
@given(data=st.data())
def test_an_item_of_any_other_shape_costs_no_more_than_itself(tmp_path, items, data):
    whole = entries(save(tmp_path / "s.jsonl", *items))
    path = save(tmp_path / "s.jsonl", *items, damaged(data.draw, data.draw(st.sampled_from(items))))
    assert list(Transcript(path).entries(lambda _: None))[: len(whole)] == whole
