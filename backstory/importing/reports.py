"""What became of a file and of its sessions."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from backstory.client.answers import Visibility
from backstory.machine.identity import Join
from backstory.transcripts.transcript import UNKNOWN_FORMAT

MAX_PROBLEMS = 20

Outcome = Literal["imported", "unchanged", "empty", "opted_out", "erased", "not_a_transcript", "failed"]


@dataclass
class SessionReport:
    session_uid: str
    project_id: str | None
    visibility: Visibility | None = None  # known once something has been sent
    added: int = 0
    offered: Counter[str] = field(default_factory=Counter)  # By kind. The server may have had some of them.
    secrets: int = 0
    erased: bool = False
    is_restored: bool = False  # An export brought the session itself or its working memory, whatever its records.

    @property
    def is_news(self) -> bool:
        return bool(self.added or self.is_restored)


@dataclass
class FileReport:
    path: Path
    outcome: Outcome = "unchanged"
    error: str | None = None
    problems: list[str] = field(default_factory=list)
    more_problems: int = 0
    sessions: dict[str, SessionReport] = field(default_factory=dict)
    memories: int = 0  # added from an export
    decisions: int = 0  # the same
    joins: set[Join] = field(default_factory=set)

    def note(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
        else:
            self.more_problems += 1

    def complaints(self) -> list[str]:
        more = [f"{self.more_problems:,} more problems"] if self.more_problems else []
        # Agents keep all sorts of JSON beside their transcripts. Anything else that is passed over is worth a line.
        is_sidecar = self.outcome == "not_a_transcript" and self.path.suffix == ".json" and self.error == UNKNOWN_FORMAT
        failure = [self.error] if self.error and not is_sidecar else []
        return [f"{self.path}: {complaint}" for complaint in [*self.problems, *more, *failure]]
