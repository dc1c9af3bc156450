"""What a session did. Each action names the record that shows it, so that it can be cited."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Action:
    sequence: int  # for a tool, that of its call
    at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Asked(Action):
    """Only what a person typed, or a script in a person's place."""

    text: str
    speaker: str = ""  # where the conversation names its people


@dataclass(frozen=True, kw_only=True)
class Answered(Action):
    text: str


@dataclass(frozen=True, kw_only=True)
class Finished(Action):
    """A tool's call together with its result."""

    call_id: str
    tool: str
    output: str
    failed: bool
    result_sequence: int
    ended_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Ran(Finished):
    command: str
    folder: str | None


@dataclass(frozen=True, kw_only=True)
class Delegated(Finished):
    """A subagent was given a task, and `output` is its report."""

    task: str


@dataclass(frozen=True, kw_only=True)
class Used(Finished):
    """Any other tool. `subject` is its first short argument, such as a skill's name."""

    subject: str


@dataclass(frozen=True, kw_only=True)
class Changed(Action):
    path: str  # absolute, unless the session never said where it was working
    added: list[str]
    is_hearsay: bool = False  # an agent said so, and no record shows the edit


@dataclass(frozen=True, kw_only=True)
class Committed(Action):
    sha: str | None  # as git printed it; a quiet commit prints none
    subject: str
    # False for a command with no result yet, and for a hash in a subagent's report, which it may only have read.
    is_certain: bool = True
    ended_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class OpenedPullRequest(Action):
    url: str


@dataclass(frozen=True, kw_only=True)
class Planned(Action):
    text: str


@dataclass(frozen=True, kw_only=True)
class ListedTasks(Action):
    """A whole list, which replaces the one before it."""

    open_tasks: list[str]


@dataclass(frozen=True, kw_only=True)
class KeptTask(Action):
    """One task was added or changed. `text` is None if it stays as it was."""

    task_id: str
    text: str | None
    is_open: bool
