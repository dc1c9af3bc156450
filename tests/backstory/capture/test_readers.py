import io
import json
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.common.records import tool_call
from backstory.errors import BackstoryError
from backstory.importing.outgoing import encode, outgoing
from backstory.transcripts import documents, source
from backstory.transcripts.records import Session
from backstory.transcripts.source import NotATranscript
from backstory.transcripts.transcript import Transcript
from tests.support.transcripts import (
    TIME,
    codex_message,
    copilot,
    gemini,
    gist,
    gist_of,
    json_lines,
    line,
    node,
    read,
    tool_use,
    wrapped,
    write,
)

EXCHANGE = [
    ("user_text", "Why is it slow?"),
    ("tool_call", {"command": "make bench"}),
    ("tool_result", "4 s"),
    ("assistant_text", "The index is missing."),
]

CLAUDE = [
    {"type": "mode", "mode": "normal", "sessionId": "s1"},
    {"type": "summary", "summary": "Another session's title", "leafUuid": "elsewhere"},
    line("user", "Caveat: local commands follow.", isMeta=True),
    line("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
    line("user", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"),
    line(
        "user",
        [
            {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"},
            {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
            {"type": "text", "text": "<system-reminder>Be brief.</system-reminder>\nWhy is it slow?"},
        ],
    ),
    line("assistant", [{"type": "thinking", "thinking": "Hmm."}]),
    *tool_use("Bash", {"command": "make bench"}, "\x1b[1m4 s\x1b[0m\n<system-reminder>Careful.</system-reminder>"),
    {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": ["Injected."]}},
    line("assistant", [{"type": "text", "text": "The index is missing."}]),
    line("user", "[Request interrupted by user]"),
]


CODEX_ITEMS = [
    codex_message("developer", "Be brief."),
    codex_message("user", "# AGENTS.md instructions for /nowhere/shop"),
    codex_message("user", "<environment_context><cwd>/nowhere/shop</cwd></environment_context>"),
    codex_message("user", "# Context from my IDE setup:\n- a.py\n## My request for Codex:\nWhy is it slow?"),
    {"type": "reasoning", "encrypted_content": "gAAA"},
    {"type": "function_call", "name": "shell", "arguments": '{"command": "make bench"}', "call_id": "t1"},
    {"type": "function_call_output", "call_id": "t1", "output": '{"output":"4 s","metadata":{"exit_code":0}}'},
    codex_message("assistant", "The index is missing."),
]
OLD_CODEX = [{"id": "s1", "timestamp": TIME, "instructions": None}, {"record_type": "state"}, *CODEX_ITEMS]
CODEX = [
    wrapped("session_meta", {"id": "s1", "cwd": "/nowhere/shop"}),
    wrapped("event_msg", {"type": "user_message", "message": "Why is it slow?"}),
    *(wrapped("response_item", item) for item in CODEX_ITEMS),
]


COPILOT = [
    copilot("session.start", {"sessionId": "s1", "context": {"cwd": "/nowhere/shop"}}),
    copilot("system.message", {"content": "Be brief."}),
    copilot("user.message", {"content": "Why is it slow?", "transformedContent": "<now/> Why is it slow?"}),
    copilot("assistant.message", {"content": ""}),
    copilot("tool.execution_start", {"toolCallId": "t1", "toolName": "bash", "arguments": {"command": "make bench"}}),
    copilot("tool.execution_complete", {"toolCallId": "t1", "success": True, "result": {"content": "4 s"}}),
    copilot("assistant.message", {"content": "The index is missing."}),
]


GEMINI_CALL = {
    "id": "t1",
    "name": "run_shell_command",
    "args": {"command": "make bench"},
    "result": [{"functionResponse": {"response": {"output": "4 s"}}}],
}
GEMINI_MESSAGES = [
    gemini(0, "user", "<session_context>\n- **Workspace Directories:**\n  - /nowhere/shop\n</session_context>"),
    gemini(1, "user", "Why is it slow?"),
    gemini(2, "gemini", ""),
    gemini(2, "gemini", "", toolCalls=[GEMINI_CALL]),
    gemini(3, "gemini", "The index is missing."),
]
GEMINI = [{"sessionId": "s1", "projectHash": "0a"}, *GEMINI_MESSAGES, {"$set": {"messages": GEMINI_MESSAGES}}]


CHATGPT = {
    "conversation_id": "s1",
    "title": "Slow queries",
    "create_time": 1772395200.0,
    "current_node": "answer",
    "mapping": {
        "root": {"parent": None, "message": None},
        "question": node("root", "user", "Why is it slow?"),
        "discarded": node("question", "assistant", "No idea."),
        "call": node("question", "assistant", '{"command": "make bench"}', recipient="python"),
        "result": node("call", "tool", "4 s"),
        "answer": node("result", "assistant", "The index is missing.\ue200cite\ue202turn0\ue201"),
    },
}
PLAIN = [
    {"role": "user", "content": "Why is it slow?", "timestamp": "2026-03-02T05:00:00+09:00", "session_id": "s1"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "t1", "function": {"name": "sh", "arguments": '{"command": "make bench"}'}}],
    },
    {"role": "tool", "tool_call_id": "t1", "content": "4 s"},
    {"role": "Assistant", "content": [{"type": "text", "text": "The index is missing."}]},
]
FORMATS = {
    "claude-code": CLAUDE,
    "codex": CODEX,
    "codex old": OLD_CODEX,
    "copilot-cli": COPILOT,
    "gemini-cli": GEMINI,
    "gemini-cli old": [GEMINI[0] | {"messages": GEMINI_MESSAGES}],
    "chatgpt": [CHATGPT],
    "messages": PLAIN,
    "messages wrapped": [{"session_id": "s1", "messages": PLAIN}],
}
SAVED_AS = {
    "lines": lambda items: json_lines(items).encode(),
    "Windows lines": lambda items: json_lines(items).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "old Mac lines": lambda items: json_lines(items).replace("\n", "\r").encode(),
    "no last line end": lambda items: json_lines(items).strip().encode(),
    "array": lambda items: json.dumps(items).encode("utf-8-sig"),
    "indented": lambda items: "\n".join(json.dumps(item, indent=2) for item in items).encode(),
    "zstandard": lambda items: b"".join(zstandard.compress(json_lines([item]).encode()) for item in items),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "transcript"


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_conversation_without_its_noise_however_it_is_saved(file, name, saved_as):
    file.write_bytes(SAVED_AS[saved_as](FORMATS[name]))
    entries, problems = read(file)
    assert problems == []
    assert gist(entry.record for entry in entries) == EXCHANGE
    assert entries[0].record["harness"] == name.split()[0]
    assert {entry.record["timestamp"] for entry in entries} == {TIME}
    assert {entry.session for entry in entries} == {Session("s1")}
    assert entries[0].folder == (None if name.startswith(("chatgpt", "messages")) else "/nowhere/shop")


def test_an_export_is_read_from_its_zip(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("user.json", "{}")
        archive.writestr("export/conversations-000.json", json.dumps([CHATGPT]))
        archive.writestr("export/conversations-001.json", json.dumps([CHATGPT | {"conversation_id": "s2"}]))
    entries, _ = read(file)
    titles = [(entry.session.uid, entry.record["title"]) for entry in entries if "title" in entry.record]
    assert titles == [("s1", "Slow queries"), ("s2", "Slow queries")]


@pytest.mark.parametrize("saved_as", ["lines", "array", "indented"])
def test_half_a_surrogate_pair_and_a_huge_number_lose_no_message(file, saved_as):
    file.write_bytes(SAVED_AS[saved_as]([{"role": "user", "content": "a \ud83d b \udc00 c \0", "n": 10**30}]))
    ((_, text),) = gist_of(file)
    assert text.split()[::2] == ["a", "b", "c"]


def test_a_record_points_at_its_line(file):
    entries, _ = read(write(file, *CLAUDE))
    assert json.loads(file.read_bytes()[entries[-1].byte_start : entries[-1].byte_end]) == CLAUDE[-2]


def test_what_the_user_typed_is_found_wherever_claude_code_keeps_it(file):
    rejection = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nUse pnpm."
    queued = line("attachment", "", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "And CI?"})
    command = line("user", "<command-name>/fix</command-name><command-args>the login page</command-args>")
    rejected = line("user", [{"type": "tool_result", "tool_use_id": "t1", "content": rejection, "is_error": True}])
    kept = gist_of(write(file, rejected, *tool_use("WebFetch", {}, rejection), queued, command))
    assert [text for kind, text in kept if kind == "user_text"] == ["Use pnpm.", "And CI?", "/fix the login page"]


@pytest.mark.parametrize(
    "items",
    [
        [line("user", "So far: pnpm.", isCompactSummary=True)],
        [CODEX[0], wrapped("compacted", {"message": "So far: pnpm.", "replacement_history": CODEX_ITEMS})],
        [COPILOT[0], copilot("session.compaction_complete", {"summaryContent": "So far: pnpm."})],
        [GEMINI[0], {"$set": {"messages": [gemini(9, "user", "<state_snapshot>So far: pnpm.</state_snapshot>")]}}],
    ],
)
def test_a_recap_is_not_the_users_words(file, items):
    ((kind, text),) = gist_of(write(file, *items))
    assert kind == "system_text"
    assert "So far: pnpm." in text


@pytest.mark.parametrize(
    ("items", "uid"),
    [
        ([line("user", "Look around.", isSidechain=True, agentId="a")], "s1:agent-a"),
        ([COPILOT[0], copilot("user.message", {"content": "Look around."}, agentId="a")], "s1:agent-a"),
        (
            [
                wrapped("session_meta", {"id": "s2", "parent_thread_id": "s1"}),
                wrapped("response_item", codex_message("user", "Look around.")),
            ],
            "s2",
        ),
    ],
)
def test_a_subagent_is_a_session_of_its_own_and_its_prompt_is_not_the_users(file, items, uid):
    (entry,), _ = read(write(file, *items))
    assert (entry.session.uid, entry.record["parent_session_uid"], entry.record["kind"]) == (uid, "s1", "system_text")


def test_a_warm_up_is_dropped_but_a_subagent_whose_prompt_was_not_recorded_is_kept(file):
    agent = {"isSidechain": True, "agentId": "a"}
    opening = line("assistant", "Ready.", **agent, parentUuid=None)
    assert (
        gist_of(write(file, line("user", "Warmup", **agent, parentUuid=None), line("assistant", "Hi", **agent))) == []
    )
    assert gist_of(write(file, opening)) == []
    assert len(gist_of(write(file, opening, line("assistant", "Found it.", **agent)))) == 2


def test_a_title_is_taken_when_it_changes_and_makes_no_session_by_itself(file):
    title = {"type": "ai-title", "aiTitle": "Slow queries", "sessionId": "s1"}
    summary = {"type": "summary", "summary": "Missing index", "leafUuid": CLAUDE[-2]["uuid"]}
    assert gist_of(write(file, summary, title)) == []
    kept = gist_of(write(file, summary, line("user", "Why?"), title, title, CLAUDE[-2]))
    assert [text for kind, text in kept if kind == "meta"] == ["Slow queries", "Missing index"]


def test_a_codex_fork_is_its_own_session_and_inherited_turns_keep_their_time(file):
    later = "2026-04-01T00:00:00Z"
    write(
        file,
        wrapped("session_meta", {"id": "fork", "forked_from_id": "s1", "timestamp": later}, later),
        CODEX[0],
        wrapped("event_msg", {"type": "task_started", "started_at": 1772395200}, later),
        wrapped("response_item", codex_message("user", "Old"), later),
        wrapped("event_msg", {"type": "task_started", "started_at": 1775001600}, later),
        wrapped("response_item", codex_message("user", "New"), later),
    )
    assert [(entry.session.uid, entry.record["timestamp"]) for entry in read(file)[0]] == [
        ("fork", TIME),
        ("fork", later),
    ]


def test_a_failed_codex_command_is_an_error(file):
    output = "Chunk ID: 1a\nProcess exited with code 2\nOutput:\nNo rule"
    (entry,), _ = read(write(file, CODEX[0], wrapped("response_item", CODEX_ITEMS[-2] | {"output": output})))
    assert (entry.record["tool_result"], entry.record["is_error"]) == ("No rule", True)


def test_gemini_keeps_a_message_said_twice_but_not_one_restated_after_compaction(file):
    restated = {"$set": {"messages": [gemini(3, "user", "Again")]}}
    assert len(gist_of(write(file, GEMINI[0], gemini(1, "user", "Again"), gemini(2, "user", "Again"), restated))) == 2


def test_plain_conversations_in_one_file_or_in_namesake_files_stay_apart(tmp_path):
    conversation = {"messages": [{"role": "user", "content": "Hi"}]}
    files = [write(tmp_path / folder / "chat.jsonl", conversation, conversation) for folder in "ab"]
    assert len({entry.session for file in files for entry in read(file)[0]}) == 4


@pytest.mark.parametrize("time", [1772395200, "1772395200000", "2026-03-01 20:00:00", "2026-03-01T15:00-05:00"])
def test_times_are_spelt_in_one_way(file, time):
    assert read(write(file, {"role": "user", "content": "Hi", "timestamp": time}))[0][0].record["timestamp"] == TIME


def test_an_ambiguous_time_is_reported_and_the_message_kept(file):
    (entry,), (problem,) = read(write(file, {"role": "user", "content": "Hi", "timestamp": "01/02/2026"}))
    assert "timestamp" not in entry.record
    assert "line 1" in problem and "01/02/2026" in problem


def test_bad_lines_are_reported_and_what_is_whole_is_kept(file, monkeypatch):
    monkeypatch.setattr(source, "MAX_ITEM_BYTES", 5000)
    first, second = (json.dumps(line("user", text)) for text in ("One", "Two"))
    write(file, first[:-30], first, first[:50] + second, {"type": "user"}, "[" * 2000, "x" * 9000, "\0\0" + first)
    entries, problems = read(file)
    assert [entry.record["text"] for entry in entries] == ["One", "Two", "One"]
    assert [problem.split()[1] for problem in problems] == ["1", "3", "4", "5", "6"]


def test_a_message_of_an_unknown_type_is_reported(file):
    assert read(write(file, line("human", "Hi")))[1] == [
        "line 1 can't be read as claude-code (its shape is unexpected)"
    ]


def test_a_fault_in_a_document_is_placed(file):
    with pytest.raises(BackstoryError, match=r"from item 2 on .* in line 3"):
        read(write(file, "[", '{"role": "user", "content": "Hi"},', '{"role": "user",}', "]"))


@pytest.mark.parametrize("text", ['{"name": "shop"}', "Dear diary\n" * 500, "[1, 2]", '{"a": 1}\n' * 500])
def test_other_files_are_not_transcripts(file, text):
    file.write_text(text)
    with pytest.raises(NotATranscript):
        read(file)


@given(st.sampled_from(list(FORMATS.values())), st.data())
def test_reading_on_as_a_file_grows_gives_what_one_reading_gives(file, items, data):
    content = json_lines(items).encode()
    cuts = data.draw(st.lists(st.integers(len(json_lines(items[:2])), len(content)), max_size=4))
    transcript, entries = Transcript(file), []
    for cut in [*sorted(cuts), len(content)]:
        file.write_bytes(content[:cut])
        entries += transcript.entries(lambda _: None)
    assert entries == read(file)[0]


@given(
    st.lists(st.dictionaries(st.text(), st.text() | st.booleans() | st.integers())), st.integers(1, 40), st.booleans()
)
def test_an_array_is_streamed_the_same_wherever_its_blocks_end(monkeypatch, values, block_bytes, escaped):
    monkeypatch.setattr(documents, "BLOCK_BYTES", block_bytes)
    content = json.dumps(values, ensure_ascii=escaped).encode()
    assert list(documents.values_in(io.BytesIO(content), 1 << 20)) == values
    with pytest.raises(ValueError, match="ends too early"):
        list(documents.values_in(io.BytesIO(content[:-1]), 1 << 20))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=4,
)


def damaged(value, data):
    """Replace one part of a JSON value, at any depth."""
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(JSON)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(value[key], data)
    return copy


@settings(max_examples=200)
@given(st.sampled_from(list(FORMATS.values())), st.sampled_from(["lines", "array"]), st.data())
def test_no_damage_crashes_a_reader_or_makes_a_record_that_json_cannot_carry(file, items, saved_as, data):
    index = data.draw(st.integers(0, len(items) - 1))
    file.write_bytes(SAVED_AS[saved_as]([*items[:index], damaged(items[index], data), *items[index + 1 :]]))
    try:
        entries, _ = read(file)
    except BackstoryError as error:
        assert str(error).startswith("it is ")
        return
    for entry in entries:
        assert isinstance(entry.session.uid, str)
        json.dumps(outgoing(entry.record), allow_nan=False)


@pytest.mark.parametrize(
    "arguments",
    [{"content": "🙂" * 400_000}, {str(number): "x" * 1000 for number in range(2000)}, ["🙂" * 400_000]],
    ids=["long", "wide", "list"],
)
def test_any_tool_input_fits_a_batch(arguments):
    (record,), _ = outgoing(tool_call("Write", arguments, "t1"))
    assert len(encode(record)) < 900_000
    assert b"characters cut" in encode(record)


def test_a_long_message_is_divided_and_loses_nothing():
    text = "🙂 many words\n" * 30_000 + "x" * 100_000
    records, _ = outgoing({"kind": "user_text", "text": text})
    assert "".join(record["text"] for record in records) == text
    assert max(len(encode(record)) for record in records) < 900_000
