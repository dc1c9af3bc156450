"""The only module that writes `passages`. It keeps the shelves' counts of them in step.

To add, move or remove passages, go through `index.contents`, which keeps their vectors in step.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter, itemgetter

from service.catalog import Db, Row
from service.grants.shelves import count_passages
from service.passages.analysis import term_ids
from service.passages.genres import Genre
from service.passages.packing import TERM_ID, pack
from service.passages.traits import Trait, traits_of
from service.passages.voices import Voice

_COLUMNS = {
    "place": "int8",
    "session_id": "int8",
    "sequence": "int8",
    "said_at": "timestamptz",
    "voice": "int2",
    "genre": "int2",
    "needs_vector": "bool",
    "source_id": "int4",
    "piece": "int4",
    "turn": "int8",
    "omitted_chars": "int4",
    "memory_id": "int8",
    "chunk_id": "text",
    "text": "text",
}
_DERIVED_COLUMNS = {
    "id": "int8",
    "shelf_id": "int4",
    "fingerprint": "int8",
    "speaker": "int4",
    "chars": "int4",
    "traits": "int2",
    "terms": "bytea",
    "words": "bytea",
}

_NEW_IDS = "SELECT nextval('passage_ids') FROM generate_series(1, %(count)s)"

# Only what was said since the turn's last call can be out of date, so the look back is short.
_MAKE_REMARKS = f"""
UPDATE passages SET genre = {Genre.REMARK} WHERE id = ANY(ARRAY(
    SELECT id FROM (
        SELECT id, voice, genre FROM passages WHERE source_id = %(source_id)s AND sequence >= %(turn)s
        ORDER BY sequence DESC, piece DESC LIMIT 1000
    ) latest WHERE voice = {Voice.ASSISTANT} AND genre IN ({Genre.MESSAGE}, {Genre.OUTCOME})
))
"""
_SET_VOICE = "UPDATE passages SET voice = %(voice)s WHERE memory_id = ANY(%(ids)b::int8[]) AND voice <> %(voice)s"
_MOVE = "UPDATE passages SET shelf_id = %(to_shelf)s WHERE id = ANY(%(ids)s::bigint[]) RETURNING terms"
_REMOVE = "DELETE FROM passages WHERE id = ANY(%(ids)s::bigint[]) RETURNING shelf_id, terms"


@dataclass
class Passage:
    chunk_id: str
    text: str
    voice: Voice
    said_at: datetime
    place: int = 0  # passages with consecutive places are neighbours
    genre: Genre = Genre.MESSAGE
    needs_vector: bool = True  # without one, it is found by its words alone
    speaker: str = ""
    omitted_chars: int = 0  # how much of its record's text lies outside it
    # Only a session's passage has these.
    is_scripted: bool = False  # no person drove its session
    session_id: int | None = None
    source_id: int | None = None
    sequence: int | None = None
    piece: int | None = None
    turn: int | None = None  # the sequence of the request that it is, or that it helps to answer
    # Only a memory's passage has this.
    memory_id: int | None = None


def insert_passages(db: Db, shelf_id: int, passages: Sequence[Passage]) -> list[int]:
    ids = db.column(_NEW_IDS, count=len(passages))
    derived = [{"id": new_id, **_derive(passage, shelf_id)} for new_id, passage in zip(ids, passages, strict=True)]
    given, worked_out = attrgetter(*_COLUMNS), itemgetter(*_DERIVED_COLUMNS)
    rows = (given(passage) + worked_out(more) for passage, more in zip(passages, derived, strict=True))
    db.copy("passages", _COLUMNS | _DERIVED_COLUMNS, rows)
    _count(db, shelf_id, derived, +1)
    return ids


def reshelve_passages(db: Db, ids: Sequence[int], from_shelf: int, to_shelf: int) -> None:
    moved = db.rows(_MOVE, ids=ids, to_shelf=to_shelf)
    for shelf_id, sign in sorted([(from_shelf, -1), (to_shelf, +1)]):
        _count(db, shelf_id, moved, sign)


def delete_passages(db: Db, ids: Sequence[int]) -> int:
    by_shelf: defaultdict[int, list[Row]] = defaultdict(list)
    for row in db.rows(_REMOVE, ids=ids):
        by_shelf[row["shelf_id"]].append(row)
    for shelf_id in sorted(by_shelf):
        _count(db, shelf_id, by_shelf[shelf_id], -1)
    return sum(map(len, by_shelf.values()))


def passages_of_memories(db: Db, memory_ids: Iterable[int]) -> list[int]:
    return db.column("SELECT id FROM passages WHERE memory_id = ANY(%(ids)b::int8[])", ids=list(memory_ids))


def texts_of(db: Db, ids: Sequence[int]) -> dict[int, str]:
    rows = db.rows("SELECT id, text FROM passages WHERE id = ANY(%(ids)b::int8[])", ids=ids)
    return {row["id"]: row["text"] for row in rows}


def turn_replies_into_remarks(db: Db, source_id: int, turn: int) -> None:
    """For a source's latest turn, when it turns out that the agent went on to call a tool."""
    db.execute(_MAKE_REMARKS, source_id=source_id, turn=turn)


def set_voice_of_memories(db: Db, memory_ids: Sequence[int], voice: Voice) -> None:
    db.execute(_SET_VOICE, ids=memory_ids, voice=voice.value)


def _derive(passage: Passage, shelf_id: int) -> Row:
    terms, words = pack(passage.text)
    speaker = passage.speaker and term_ids(passage.speaker)
    traits = 0 if passage.voice.is_tool else traits_of(passage.text)
    return {
        "shelf_id": shelf_id,
        "fingerprint": int.from_bytes(hashlib.sha256(passage.text.encode()).digest()[:8], signed=True),
        "speaker": speaker[0] if speaker else 0,
        "chars": len(passage.text),
        "traits": int(traits | Trait.SCRIPTED if passage.is_scripted else traits),
        "terms": terms,
        "words": words,
    }


def _count(db: Db, shelf_id: int, passages: Sequence[Row], sign: int) -> None:
    terms = sum(len(passage["terms"]) for passage in passages) // TERM_ID.itemsize
    count_passages(db, shelf_id, passages=sign * len(passages), terms=sign * terms)
