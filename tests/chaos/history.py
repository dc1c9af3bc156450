"""What the clients sent, and what they were told. Every text holds a mark that nothing else does."""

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
    session: str | None = None
    outcome: Outcome = Outcome.UNKNOWN
    answer: dict | None = None
    tries: int = 0
    events: dict[int, str] = field(default_factory=dict)  # marks by sequence
    quarantined: set[int] = field(default_factory=set)
    scope: str | None = None
    memories: list[str] = field(default_factory=list)
    working_memory: str | None = None
    proposal: str | None = None  # the key of the proposal that it approves


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)  # each client's, in the order in which it began them
    approvals: dict[str, list[bool]] = field(default_factory=dict)  # the approver's answers, by the proposal's key
    wrong_answers: list[str] = field(default_factory=list)


def watermark(sequences):
    return next(n for n in range(len(sequences) + 1) if n + 1 not in sequences)
