"""What the evidence on one matter amounts to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from service.foundation.content import Json
from service.learning.witnesses import Witness
from service.memories.store import MemoryKind, Status

ENOUGH_SESSIONS = 2


@dataclass(frozen=True)
class Lesson:
    kind: MemoryKind
    text: str
    speaker: Witness  # whose words those are
    witnesses: Sequence[Witness]
    status: Status = Status.ACTIVE
    reason: str | None = None  # why it is retired
    other_wordings: Sequence[str] = ()  # that the witnesses also bear out
    facts: Json = field(default_factory=dict)  # for the brief, and for knowing when to weigh it again

    @property
    def importance(self) -> int:
        """A person's rule ranks with what they would state by hand. The rest rise with each doubling of witnesses."""
        lowest = 6 if self.kind is MemoryKind.RULE else 3
        return min(lowest + len(self.witnesses).bit_length() - 1, 8)


def place_in_words(folder: str) -> str:
    return "the repository's top folder" if folder == "." else f"{folder}/"
