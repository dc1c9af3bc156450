"""Turns a run of one source's events into passages. Nothing here touches the catalog."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from service.catalog import Row
from service.foundation.content import Json
from service.passages.cutting import pieces_to_index
from service.passages.genres import Genre
from service.passages.store import Passage
from service.passages.tool_traffic import Call, Wording, wording_of_result
from service.passages.voices import Voice
from service.sessions import records

CALL_REACH = 100  # a result is matched with its call if that is at most this many records before it

# A short remark in these words only announces the next step.
LONGEST_ANNOUNCEMENT = 240
_ANNOUNCES = re.compile(r"\b(?:let me|let['\u2019]s|I['\u2019]ll|I will|I['\u2019]m \w+ing|now)\b|:\Z", re.IGNORECASE)

# An agent hands an approved plan to a fresh session as the user's first message.
_HANDED_PLAN = re.compile(r".{0,60}\bplan\b.{0,20}\n+#", re.IGNORECASE)


@dataclass
class Splitter:
    """The fields are all that it needs to know of the source's earlier events."""

    session_id: int
    turn: int | None = None
    has_used_tools: bool = False  # in this turn
    is_scripted: bool = False
    calls: dict[str, tuple[int, Json]] = field(default_factory=dict)  # each one's sequence and record, by its id

    def note_call(self, sequence: int, record: Json) -> None:
        self.calls[str(record.get("tool_use_id"))] = sequence, record

    def split(self, events: list[Row]) -> list[Passage]:
        """Each event's `record` is parsed already."""
        passages = [passage for event in events for passage in self._passages_of(event)]
        last_call = {each.turn: number for number, each in enumerate(passages) if each.voice is Voice.TOOL_CALL}
        for number, passage in enumerate(passages):
            if passage.voice is Voice.ASSISTANT and passage.genre is not Genre.PLAN:
                passage.genre = Genre.REMARK if number < last_call.get(passage.turn, 0) else passage.genre
            passage.needs_vector = _needs_vector(passage)
        return passages

    def _passages_of(self, event: Row) -> Iterator[Passage]:
        record, sequence = event["record"], event["sequence"]
        voice, (genre, text, heading) = self._read(sequence, record)
        pieces = [(voice, genre, *piece) for piece in pieces_to_index(text, voice, heading)]
        if (title := records.label(record, "title")) and title not in text:
            pieces.append((Voice.SYSTEM, Genre.MESSAGE, title, 0))  # so that a session can be found by its name
        if pieces and (voice is Voice.USER or self.turn is None):
            self.turn, self.has_used_tools = sequence, False
        self.is_scripted |= record.get("automated") is True
        for number, (voice, genre, piece, omitted_chars) in enumerate(pieces):
            self.has_used_tools |= voice.is_tool
            yield Passage(
                chunk_id=f"{event['event_id'][:32]}-{number}",
                text=piece,
                voice=voice,
                genre=genre,
                said_at=event["said_at"],
                speaker=records.label(record, "speaker") or "",
                omitted_chars=omitted_chars,
                is_scripted=self.is_scripted,
                session_id=self.session_id,
                source_id=event["source_id"],
                sequence=sequence,
                piece=number,
                turn=self.turn,
            )

    def _read(self, sequence: int, record: Json) -> tuple[Voice, Wording]:
        if record["kind"] == "tool_call":
            self.note_call(sequence, record)
            wording = Call.of(record).wording()
            return Voice.ASSISTANT if wording.genre is Genre.PLAN else Voice.TOOL_CALL, wording
        if record["kind"] == "tool_result":
            called_at, call = self.calls.get(str(record.get("tool_use_id")), (0, None))
            known = Call.of(call) if call and sequence - called_at <= CALL_REACH else None
            return Voice.TOOL_RESULT, wording_of_result(record, known)
        voice, text = records.voice_and_text(record)
        if voice is Voice.USER and _HANDED_PLAN.match(text):
            return voice, Wording(Genre.PLAN, text)
        return voice, Wording(
            Genre.OUTCOME if voice is Voice.ASSISTANT and self.has_used_tools else Genre.MESSAGE, text
        )


def _needs_vector(passage: Passage) -> bool:
    """Embedding is most of an import's work. What people look for in code and logs, they look for by its words."""
    if passage.genre is Genre.REMARK:
        return len(passage.text) > LONGEST_ANNOUNCEMENT or not _ANNOUNCES.search(passage.text)
    if passage.genre in (Genre.COMMAND, Genre.FAILURE, Genre.EXCHANGE):
        return passage.piece == 0
    return not passage.voice.is_tool
