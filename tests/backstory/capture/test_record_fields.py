"""What records say about their session and about how a tool ended."""

import pytest

from tests.support.transcripts import codex_message, copilot, gemini, line, read, tool_use, wrapped, write

GEMINI_HEADER = {"sessionId": "s1", "projectHash": "0a"}


@pytest.fixture
def fields(tmp_path):
    """Read items, and return those of each record's fields that have one of the names."""

    def read_fields(names, *items):
        entries, problems = read(write(tmp_path / "agent-a.jsonl", *items))
        assert problems == []
        return [{name: entry.record[name] for name in names.split() if name in entry.record} for entry in entries]

    return read_fields


def codex_session(**header):
    return [wrapped("session_meta", {"id": "s1"} | header), wrapped("response_item", codex_message("user", "Go"))]


def test_folder_and_branch_are_sent_first_and_when_they_change(fields):
    places = [("/a", "main"), ("/a", "main"), ("/a", "fix"), ("/b", "HEAD"), ("/a", "fix")]
    lines = [line("user", "Go", cwd=cwd, gitBranch=branch) for cwd, branch in places]
    subagent = line("user", "Go", cwd="/a", gitBranch="fix", isSidechain=True, agentId="a")
    assert fields("cwd branch", *lines, subagent) == [
        {"cwd": "/a", "branch": "main"},
        {},
        {"branch": "fix"},
        {"cwd": "/b"},
        {"cwd": "/a"},
        {"cwd": "/a", "branch": "fix"},
    ]


@pytest.mark.parametrize(
    "items",
    [
        codex_session(cwd="/a", git={"branch": "fix"}),
        [
            copilot("session.start", {"sessionId": "s1", "context": {"cwd": "/a", "branch": "fix"}}),
            copilot("user.message", {"content": "Go"}),
        ],
    ],
)
def test_other_agents_give_their_folder_and_branch(fields, items):
    assert fields("cwd branch", *items) == [{"cwd": "/a", "branch": "fix"}]


def test_an_automatic_title_never_replaces_the_users(fields):
    automatic = {"type": "ai-title", "aiTitle": "Build speed", "sessionId": "s1"}
    own = {"type": "custom-title", "customTitle": "kestrel", "sessionId": "s1"}
    users = {"title": "kestrel", "title_source": "user"}
    assert fields("title title_source", own, automatic, line("user", "Go"), own, automatic) == [users]
    assert fields("title title_source", line("user", "Go"), automatic, own, automatic, own) == [
        {},
        {"title": "Build speed", "title_source": "agent"},
        users,
    ]


def test_a_subagents_task_is_its_title(fields, tmp_path):
    titled = [{"title": "Find the leak", "title_source": "agent"}]
    prompt = line("user", "Look around.", isSidechain=True, agentId="a")
    write(tmp_path / "agent-a.meta.json", "{")
    assert fields("title title_source", prompt) == [{}]
    write(tmp_path / "agent-a.meta.json", {"description": "Find the leak"})
    assert fields("title title_source", prompt) == titled
    task = {"toolCallId": "t1", "toolName": "task", "arguments": {"description": "Find the leak"}}
    events = [
        copilot("tool.execution_start", task),
        copilot("subagent.started", {"toolCallId": "t1"}, agentId="t1"),
        copilot("user.message", {"content": "Look around."}, agentId="t1"),
    ]
    assert fields("title title_source", *events) == [{}, *titled]


@pytest.mark.parametrize(
    ("items", "is_automated"),
    [
        *(([line("user", "Go", entrypoint=name)], True) for name in ("sdk-cli", "sdk-ts", "sdk-py")),
        *(([line("user", "Go", entrypoint=name)], False) for name in ("cli", "claude-vscode", "claude-desktop")),
        ([line("user", "Go", entrypoint="sdk-ts", origin={"kind": "human"})], False),
        ([line("user", "Go", entrypoint="cli"), line("user", "Commit", entrypoint="sdk-cli")], False),
        (codex_session(source="exec"), True),
        (codex_session(source={"subagent": "memory_consolidation"}), True),
        (codex_session(source="vscode", originator="Codex Desktop"), False),
        (codex_session(source={"subagent": {"thread_spawn": {"parent_thread_id": "s0"}}}), False),
    ],
)
def test_only_a_session_that_a_script_began_is_automated(fields, items, is_automated):
    assert list(filter(None, fields("automated", *items))) == [{"automated": True}] * is_automated


def test_a_pull_request_is_sent_once(fields):
    link = {"type": "pr-link", "sessionId": "s1", "prUrl": "https://example.com/pull/7"}
    assert fields("kind pull_request", line("user", "Go"), link, link)[1:] == [
        {"kind": "meta", "pull_request": "https://example.com/pull/7"}
    ]


def claude_result(text, is_error):
    return [line("user", [{"type": "tool_result", "tool_use_id": "t1", "content": text, "is_error": is_error}])]


def codex_result(output, *events):
    result = wrapped("response_item", {"type": "function_call_output", "call_id": "t1", "output": output})
    return [*(wrapped("event_msg", event) for event in events), result]


def gemini_result(output, name="run_shell_command", status="success"):
    result = [{"functionResponse": {"response": {"output": output}}}]
    return [GEMINI_HEADER, gemini(1, "gemini", "", toolCalls=[{"name": name, "status": status, "result": result}])]


def copilot_result(output):
    result = {"toolCallId": "t1", "success": True, "result": {"content": output}}
    return [copilot("session.start", {"sessionId": "s1"}), copilot("tool.execution_complete", result)]


@pytest.mark.parametrize(
    ("items", "is_error", "exit_code"),
    [
        (claude_result("Exit code 2\nNo rule", True), True, 2),
        (claude_result("Exit code 2 means misuse", False), False, None),
        (tool_use("Read", {}, "Exit code 2"), False, None),
        (codex_result('{"output":"No rule","metadata":{"exit_code":2}}'), True, 2),
        (codex_result("Exit code: 0\nWall time: 1 s\nOutput:\nExit code: 2"), False, 0),
        (codex_result("Chunk ID: 1\nProcess exited with code -1\nOutput:\n"), True, -1),
        (codex_result("patch rejected by user"), True, None),
        (codex_result("403", {"type": "mcp_tool_call_end", "call_id": "t1", "result": {"Err": "403"}}), True, None),
        (gemini_result("Output: No rule\nExit Code: 2\nProcess Group PGID: 7"), True, 2),
        (gemini_result("<untrusted_context>\nOutput: No rule\nExit Code: 2\n</untrusted_context>"), True, 2),
        (gemini_result("Output: log\nExit Code: 2\nend of log\nProcess Group PGID: 7"), False, None),
        (gemini_result("log\nExit Code: 2", name="read_file"), False, None),
        (gemini_result("Cancelled", status="cancelled"), True, None),
        (copilot_result("No rule\n<shellId: 3 completed with exit code 2>"), True, 2),
        (copilot_result("Done\n<exited with exit code 0>"), False, 0),
    ],
)
def test_a_result_says_how_the_tool_ended(fields, items, is_error, exit_code):
    result = fields("is_error exit_code", *items)[-1]
    assert (result["is_error"], result.get("exit_code")) == (is_error, exit_code)


def test_a_command_that_is_still_running_names_its_process(fields):
    running = codex_result("Chunk ID: 1\nProcess running with session ID 41\nOutput:\nBuilding")
    assert fields("exit_code process_id", *running) == [{"process_id": 41}]
