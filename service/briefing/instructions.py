"""What a repository's own instructions to agents already say, and a brief need not repeat."""

import re
from functools import cached_property

from service.catalog import Row
from service.memories.store import MemoryKind

MOST_WORDS = 0.8  # of a memory's, found in one line of the instructions

_WORD = re.compile(r"\w[\w./-]{2,}\w|\w{3}")
_NEGATION = re.compile(r"\b(?:not|never|no|avoid)\b|n't")
_ONLY_FRAMES = frozenset(
    ("from", "now", "going", "forward", "always", "please", "remember", "the", "that", "this", "and")
)


class Instructions:
    def __init__(self, text: str) -> None:
        self._text = text.lower()

    def already_say(self, memory: Row) -> bool:
        if not self._text:
            return False
        if (lesson := memory["lesson"]) and memory["kind"] == MemoryKind.COMMAND:
            return all(self.name(command["form"]) for command in lesson["commands"])
        if lesson and memory["kind"] == MemoryKind.PITFALL:
            # It is news unless they name both the command that fails and what works.
            return all(form and self.name(form) for form in (lesson["form"], lesson["remedy"]))
        statement = memory["content"].lower()
        words = set(_WORD.findall(statement)) - _ONLY_FRAMES
        return bool(words) and any(
            sum(word in line for word in words) >= MOST_WORDS * len(words)
            and bool(_NEGATION.search(line)) == bool(_NEGATION.search(statement))
            for line in self._lines
        )

    def name(self, form: str) -> bool:
        command = form.lower().partition("\u2026")[0].strip()
        return command in self._text and bool(re.search(rf"(?<![\w-]){re.escape(command)}(?![\w:/-])", self._text))

    @cached_property
    def _lines(self) -> list[str]:
        return [line for line in self._text.split("\n") if len(line) > 8]
