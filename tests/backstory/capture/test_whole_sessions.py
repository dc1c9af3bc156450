"""Nothing that was said is lost in silence, wherever a file keeps it and whatever is wrong beside it."""

import io
import json
import os
import zipfile

import pytest
import zstandard

from backstory.importing.outgoing import outgoing
from backstory.transcripts.finding import files_in
from backstory.transcripts.source import BrokenFile, NotATranscript
from tests.support.transcripts import TIME, codex_message, gemini, gist_of, line, node, read, tool_use, wrapped, write


@pytest.fixture
def file(tmp_path):
    return tmp_path / "s1.jsonl"


def texts_and_problems(file):
    entries, problems = read(file)
    return [entry.record["text"] for entry in entries], problems


def rollout(path, *texts, **header):
    messages = (wrapped("response_item", codex_message("user", text)) for text in texts)
    return write(path, wrapped("session_meta", {"id": "s1"} | header), *messages)


def test_a_reverted_codex_thread_is_one_session_that_only_grows(tmp_path, machine, sources_of):
    home = tmp_path / "codex"
    first = rollout(home / "archived_sessions/rollout-2026-03-01T10-00-00-s1.jsonl", "Goal", "Wrong turn")
    base = {"history_base": {"thread_id": "s1"}}
    second = rollout(home / "sessions/2026/03/02/rollout-2026-03-02T10-00-00-s1_r2.jsonl", "Again", **base)
    third = rollout(home / "sessions/2026/03/03/rollout-2026-03-03T10-00-00-s1_r3.jsonl", "Better", **base)
    assert texts_and_problems(third) == (["Goal", "Wrong turn", "Again", "Better"], [])
    for path in (first, third, second, home):
        assert machine.run("import", path).returncode == 0
    first.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(first.read_bytes()))
    first.unlink()
    assert machine.run("import", home).returncode == 0
    assert sources_of() == {"1": 4}


def test_a_missing_start_of_a_codex_thread_is_reported(tmp_path):
    file = rollout(tmp_path / "rollout-2026-03-02T10-00-00-s1_r2.jsonl", "Again", history_base={"thread_id": "s1"})
    texts, (problem,) = texts_and_problems(file)
    assert texts == ["Again"]
    assert problem.startswith("line 1 continues a file that is missing")


@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize("order", ["m", "e", "i", "me", "em", "mi", "mei"])
def test_a_codex_message_is_kept_once_however_it_is_logged(file, role, order):
    sender = "user" if role == "user" else "agent"
    shown = {"type": f"{sender.title()}Message", "content": [{"type": "text", "text": "Again"}]}
    lines = {
        "m": wrapped("response_item", codex_message(role, "Again\n")),
        "e": wrapped("event_msg", {"type": f"{sender}_message", "message": "Again"}),
        "i": wrapped("event_msg", {"type": "item_completed", "item": shown}),
    }
    assert gist_of(write(file, *(lines[kind] for kind in order * 2))) == [(f"{role}_text", "Again")] * 2


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"text": "Words"}, "Words"),
        ({"content": None, "refusal": "Words"}, "Words"),
        ({"parts": [{"text": "Words"}, {"inlineData": {"data": "AAAA"}}, {"text": "Hmm", "thought": True}]}, "Words"),
        ({"content": {"content_type": "text", "parts": ["Words"]}}, "Words"),
        ({"content": [{"type": "text", "value": "Words"}, {"type": "image_url", "image_url": {"url": "a"}}]}, "Words"),
        ({"content": [{"type": "text", "text": {"value": "Words", "annotations": []}}]}, "Words"),
        ({"content": {"answer": "Words"}}, '{"answer": "Words"}'),
        ({"content": {"answer": "Words", "value": 3}}, '{"answer": "Words", "value": 3}'),
    ],
)
def test_a_plain_messages_words_are_found_in_any_shape(file, fields, text):
    assert gist_of(write(file, {"role": "assistant"} | fields)) == [("assistant_text", text)]
    assert gist_of(write(file, {"role": "tool"} | fields)) == [("tool_result", text)]


@pytest.mark.parametrize("bad", [{"content": "No role"}, {"role": "user", "body": "No content"}, None, 7])
def test_a_bad_message_is_reported_and_the_rest_of_its_conversation_kept(file, bad):
    plain = {"messages": [bad, {"role": "user", "content": "After"}]}
    old_gemini = {"sessionId": "s1", "projectHash": "0a", "messages": [bad, gemini(1, "user", "After")]}
    for conversation in (plain, old_gemini):
        texts, (problem,) = texts_and_problems(write(file, conversation))
        assert texts == ["After"]
        assert problem.startswith("line 1, message 1, can't be read")


@pytest.mark.parametrize(
    ("middle", "current"),
    [({}, "c"), ({"b": node("a", "user", "")}, "gone"), ({"b": {"parent": "a", "message": [1]}}, "c")],
)
def test_a_damaged_chatgpt_conversation_is_reported_and_loses_no_other_message(file, middle, current):
    mapping = {"c": node("b", "assistant", "Late", create_time=1772395260), "a": node(None, "user", "Early")} | middle
    texts, problems = texts_and_problems(write(file, {"id": "s1", "current_node": current, "mapping": mapping}))
    assert (texts, len(problems)) == (["Early", "Late"], 1)


def test_session_0_is_a_session_and_takes_no_time_from_another(file):
    message = {"role": "user", "content": "Hi"}
    write(file, message | {"session_id": 1, "timestamp": TIME}, message | {"session_id": 0}, message)
    assert [(entry.session.uid, entry.record.get("timestamp")) for entry in read(file)[0]] == [
        ("1", TIME),
        ("0", None),
        ("0", None),
    ]


@pytest.mark.parametrize(
    "time",
    [
        *(20260301200000, "202603012000", "20260301200000000"),
        *(1772395200 * 10**6, 1772395200 * 10**9, 1.7723952e18, "Sun, 01 Mar 2026 21:00:00 +0100"),
    ],
)
def test_a_time_in_digits_is_not_taken_for_another_century(file, time):
    assert read(write(file, {"role": "user", "content": "Hi", "timestamp": time}))[0][0].record["timestamp"] == TIME


@pytest.mark.parametrize("time", [20261301200000, 99999999999])
def test_a_number_that_is_no_time_is_reported(file, time):
    (entry,), problems = read(write(file, {"role": "user", "content": "Hi", "timestamp": time}))
    assert ("timestamp" in entry.record, len(problems)) == (False, 1)


def test_linked_folders_are_followed_once_and_never_upwards(tmp_path):
    write(tmp_path / "elsewhere/a.jsonl")
    write(tmp_path / "not-asked-for/b.jsonl")
    top = tmp_path / "top"
    write(top / "s1/subagents/workflows/wf_1/journal.jsonl")
    for name, target in {"linked": "../elsewhere", "twice": "../elsewhere", "circle": ".", "up": ".."}.items():
        (top / name).symlink_to(target)
    assert list(files_in([top])) == [top / "linked/a.jsonl"]


def test_claude_codes_bookkeeping_is_no_problem(file):
    assert gist_of(write(file, {"type": "agent-setting", "sessionId": "s1"})) == []
    copy = {"type": "api-request-blob", "sessionId": "s1", "message": {"role": "user", "content": "Hi"}}
    assert gist_of(write(file, copy, line("user", "Hi"), copy)) == [("user_text", "Hi")]


def preview_of(path):
    return f"<persisted-output>\nOutput too large (300KB). Full output saved to: {path}\n\nPreview (first 2KB):\nok"


@pytest.mark.parametrize(
    "transcript", ["s1.jsonl", "s1/subagents/agent-a.jsonl", "s1/subagents/workflows/wf_1/agent-a.jsonl"]
)
def test_output_that_was_moved_to_a_file_is_sent_whole(tmp_path, transcript):
    output = write(tmp_path / "s1/tool-results/b7.txt", *["ok"] * 50_000, "FAILED", *["ok"] * 50_000).read_text()
    (_, entry), _ = read(
        write(tmp_path / transcript, *tool_use("Bash", {}, preview_of("/moved/s1/tool-results/b7.txt")))
    )
    assert outgoing(entry.record)[0][0]["tool_result"] == output


def test_a_preview_leads_to_no_file_outside_its_sessions_folder(tmp_path, file):
    private = write(tmp_path / "other/tool-results/b7.txt", "Private")
    folder = write(tmp_path / "s1/tool-results/unrelated.txt").parent
    (folder / "link.txt").symlink_to(private)
    for path in (private, folder / "link.txt", folder / "../../other/tool-results/b7.txt"):
        assert gist_of(write(file, *tool_use("Bash", {}, preview_of(path))))[1] == ("tool_result", preview_of(path))


def test_a_pipe_is_not_opened(file):
    os.mkfifo(file)
    with pytest.raises(NotATranscript, match="pipe"):
        read(file)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def export(text):
    conversation = {"id": text, "current_node": "a", "mapping": {"a": node(None, "user", text)}}
    return zipped({"conversations.json": json.dumps([conversation])})


def test_zips_in_a_zip_are_read(file):
    names = {"Conversations_1.zip": "One", "Files_1.zip": "An upload", "Conversations_2.zip": "Two"}
    file.write_bytes(zipped({f"User Online Activity/{name}": export(text) for name, text in names.items()}))
    assert texts_and_problems(file) == (["One", "Two"], [])


def test_an_encrypted_zip_is_named_as_such(file):
    content = bytearray(export("One"))
    content[content.index(b"PK\1\2") + 8] |= 1
    file.write_bytes(content)
    with pytest.raises(BrokenFile, match="encrypted"):
        read(file)


@pytest.mark.parametrize("stray", ['"a stray string"', '{"messages": "not a list"}'])
def test_a_line_that_holds_no_messages_is_reported_once(file, stray):
    texts, problems = texts_and_problems(write(file, {"role": "user", "content": "Hi"}, stray))
    assert (texts, len(problems)) == (["Hi"], 1)
