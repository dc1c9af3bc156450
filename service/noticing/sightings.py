"""One session's word on one matter."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self

from service.actions.kinds import Ran
from service.foundation.content import Json


class Seen(StrEnum):
    WORKED = "worked"  # a command did; the matter is its form and folder
    ROUTINE = "routine"  # one of the project's own commands was run; the matter is the same whatever its target
    FAILURE = "failure"  # the matter is the program and the line that said so
    RULE = "rule"  # a person said how things should be done; the matter is the sentence's terms


@dataclass(frozen=True)
class Sighting:
    kind: Seen
    matter: int  # the same in every session that sees the same thing
    first_sequence: int
    last_sequence: int
    at: datetime | None
    mark: int | None  # the same in a copy of this session, and in no other
    details: Json = field(default_factory=dict)

    @classmethod
    def of(cls, ran: Ran, kind: Seen, matter: int, details: Json) -> Self:
        return cls(kind, matter, ran.sequence, ran.result_sequence, ran.at, mark_of_call(ran.call_id), details)


def mark_of_call(call_id: str) -> int | None:
    """Models give their calls long random ids, which a fork keeps. Short ones are counters, and mean nothing."""
    return matter_of(call_id) if len(call_id) >= 20 else None


def matter_of(*parts: str) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode()).digest()[:8], signed=True)
