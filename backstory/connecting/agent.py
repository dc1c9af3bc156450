"""What Backstory has to know about an agent."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
# A function changes a JSON or TOML file's settings in place. A text is the whole of a file that only we write.
Change = Callable[[Any], None] | str


class Launch(NamedTuple):
    """How an agent starts Backstory."""

    hook: list[str]
    mcp: list[str]
    environment: dict[str, str]  # For the MCP server. A hook is told the same through its options.

    @property
    def mcp_entry(self) -> Json:
        return {"command": self.mcp[0], "args": self.mcp[1:], "env": self.environment}


class Obstacle(NamedTuple):
    """Something in an agent's own settings that keeps Backstory from working."""

    problem: str
    remedy: str


class Agent:
    """As it stands, any program whose hooks speak as Claude Code's do."""

    title: str
    harness: str  # As the reader of its transcripts calls it.
    programs: tuple[str, ...]
    next_step = "Its next session is captured, and opens with a brief."
    has_own_dialect = False  # If so, its hooks are given `--agent`, and go through its `heard` and `said`.

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def folder(self) -> Path:
        """Where it keeps its settings."""
        raise NotImplementedError

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        """What connects it, by file. Without `launch`, what disconnects it."""
        raise NotImplementedError

    def obstacles(self) -> Iterator[Obstacle]:
        return iter(())

    def heard(self, payload: Any) -> Any:
        """Put what the agent gives a hook as Claude Code would have."""
        return payload

    def said(self, answer: Json) -> list[Json]:
        """Put an answer for Claude Code in the lines of JSON that this agent takes."""
        return [answer]


def context_in(answer: Json) -> str | None:
    """The part of a hook's answer that is for the model."""
    context: str | None = answer.get("hookSpecificOutput", {}).get("additionalContext")
    return context


def after_command(payload: Json, command: str, output: str, *, failed: bool) -> Json:
    """What Claude Code gives a hook when a shell command has ended."""
    event = payload | {"tool_name": "Bash", "tool_input": {"command": command}}
    if failed:
        return event | {"hook_event_name": "PostToolUseFailure", "error": output}
    return event | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}
