"""What the clients sent, and what they were told. Every text holds a mark that nothing else does."""

import json
import re
from dataclasses import dataclass, field
from enum import Enum

MARK = re.compile(r"qx[a-p]{12}")


def new_mark(rng):
    # Letters only: maintenance takes statements that differ by a number for conflicts.
    return "qx" + "".join(rng.choices("abcdefghijklmnop", k=12))


class Outcome(Enum):
    ACCEPTED = "accepted"
    REFUSED = "refused"
    UNKNOWN = "unknown"  # no answer, or "try again", and the client didn't: it may have happened, whole, or not at all


@dataclass
class Write:
    kind: str
    key: str  # its batch_id or Idempotency-Key
    session: str | None = None  # an end user's is `user/id`
    user: str | None = None  # the end user who wrote it, or whom it erases
    outcome: Outcome = Outcome.UNKNOWN
    answer: dict | None = None
    tries: int = 0
    events: dict[int, str] = field(default_factory=dict)  # their words, by sequence
    quarantined: set[int] = field(default_factory=set)
    scope: str | None = None
    memories: list[str] = field(default_factory=list)
    working_memory: str | None = None
    proposal: str | None = None  # the key of the proposal that it approves


@dataclass(eq=False)
class Story:
    """A session whose audience matters, and who should see it now."""

    uid: str
    topic: str  # a mark that no question holds, but for a path
    handle: str  # a mark to ask for it by, which an answer may repeat
    owner: str
    user: str | None = None
    tool: str = "make"  # the program that failed in it
    shared: bool = False
    erased: bool = False

    @property
    def secrets(self):
        return {self.topic, self.uid}

    def is_seen_by(self, principal, user):
        return not self.erased and ((principal, user) == (self.owner, self.user) or (self.shared and not user))


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)  # each client's, in the order in which it began them
    approvals: dict[str, list[bool]] = field(default_factory=dict)  # the approver's answers, by the proposal's key
    stories: list[Story] = field(default_factory=list)
    wrong_answers: list[str] = field(default_factory=list)
    answers_examined: int = 0  # for leaks, while the faults went on


def words_of(record):
    return record.get("text") or record.get("tool_result") or json.dumps(record["tool_input"])


def watermark(sequences):
    return next(n for n in range(len(sequences) + 1) if n + 1 not in sequences)
