"""Backstory's own output is left out, and nothing else is."""

import pytest

from backstory.transcripts.own_output import LEFT_OUT
from tests.support.transcripts import gemini, gist_of, line, tool_use, write


@pytest.fixture
def kept(tmp_path):
    def read_back(name, arguments, output):
        return dict(gist_of(write(tmp_path / "t.jsonl", *tool_use(name, arguments, output))))

    return read_back


@pytest.mark.parametrize("tag", ["backstory-brief", "backstory-hint"])
def test_what_was_injected_is_left_out(tmp_path, tag):
    message = line("user", f"<{tag}>\nWe use pnpm.\n</{tag}>\nGo on.")
    assert gist_of(write(tmp_path / "t.jsonl", message)) == [("user_text", "Go on.")]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("backstory-recall", {}),
        ("mcp_backstory_get_session", {}),
        ("mcp__plugin_backstory_backstory__why", {}),
        ("shell", {"command": ["bash", "-lc", "backstory brief"]}),
        ("shell", {"command": ["backstory", "search", "pnpm"]}),
        ("exec_command", {"cmd": "BACKSTORY_HOME=/x .venv/bin/backstory show s1"}),
        ("exec", 'const r = await tools.exec_command({cmd:"uv run backstory memories"});\ntext(r.output)'),
        ("Bash", {"command": "python -m backstory sessions"}),
        ("Bash", {"command": "cd api && backstory search 'pnpm; make' 2>&1 | head"}),
        ("Bash", {"command": "bash -c 'cd api && backstory why a.py'"}),
        ("Bash", {"command": '"/my tools/backstory" search \\\n  pnpm\necho ---\nbackstory memories'}),
        ("Bash", {"command": 'for word in a b; do backstory search "$word"; done'}),
    ],
)
def test_a_call_of_backstory_alone_is_left_out_with_its_result(kept, name, arguments):
    assert kept(name, arguments, "We use pnpm.") == {}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in ("recall", "list_sessions", "why", "mcp__notes__recall", "mcp__backstory_game__roll")),
        ("Write", {"content": "backstory up"}),
        ("apply_patch", "*** Begin Patch\n backstory search pnpm\n*** End Patch"),
        ("Bash", {"command": "grep -r backstory docs; cd backstory && make"}),
        ("Bash", {"command": "git commit -m 'Speed up `backstory search`\n\nbackstory show too'"}),
        ("Bash", {"command": "cat > notes.md <<'END'\nbackstory search pnpm\nEND\nmake"}),
        ("Bash", {"command": "pytest -x && backstory status"}),
        ("Bash", {"command": "backstory up\npytest"}),
        ("Bash", {"command": "pytest -x && backstory search pnpm"}),
    ],
)
def test_other_programs_output_is_kept(kept, name, arguments):
    assert kept(name, arguments, "FAILED test_money") == {"tool_call": arguments, "tool_result": "FAILED test_money"}


@pytest.mark.parametrize("command", ["make && backstory search pnpm | grep use", "make; backstory memories --json"])
def test_stored_text_that_cannot_be_told_from_the_rest_is_left_out(kept, command):
    assert kept("Bash", {"command": command}, "We use pnpm.")["tool_result"] == LEFT_OUT


def test_gemini_names_the_server_of_a_bare_tool_for_display(tmp_path):
    calls = [
        {"name": "recall", "args": server, "displayName": f"recall ({server} MCP Server)"}
        for server in ("backstory", "cars")
    ]
    file = write(
        tmp_path / "t.jsonl", {"sessionId": "s1", "projectHash": "0a"}, gemini(1, "gemini", "", toolCalls=calls)
    )
    assert gist_of(file) == [("tool_call", "cars")]


def test_what_the_commands_really_print_is_cut_from_among_other_output(kept, machine, tmp_path, found):
    machine.run("import", write(tmp_path / "s1.jsonl", line("user", "Move the herons\nto Postgres")))
    machine.run("remember", "The herons are in Postgres.", "--project", "shop")
    assert found("herons")
    for command in ("search herons", "sessions", "show s1", "show s1@1:1", "memories", "memories search herons"):
        printed = machine.run(*command.split()).stdout
        assert "herons" in printed
        output = kept("Bash", {"command": f"make && backstory {command}; pytest"}, f"Built\n{printed}FAILED test_a")
        assert output["tool_result"] == f"Built\n{LEFT_OUT}\nFAILED test_a", printed
