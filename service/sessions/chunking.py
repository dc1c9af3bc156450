"""Makes a batch's events searchable. The cost is that of the batch, however long its session already is."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from service.catalog import Db, Row
from service.foundation.content import Json
from service.index.contents import add_passages, move_passages, replace_passages
from service.index.generations import ensure_generation
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.passages.cutting import pieces_to_index
from service.passages.store import Passage, renumber_passages
from service.passages.voices import Voice
from service.sessions import records
from service.sessions.store import note_indexed

# A source has two lanes, conversation and tool traffic, so that a reply's neighbour is the message that it answers.
# A passage's place is its lane's start plus its position there.
LANE = 1 << 32

_MARK_CHUNKED = """
UPDATE batches SET chunked = true WHERE id = %(id)s AND NOT chunked RETURNING source_id, sequences, received_at
"""

_SESSION_OF_BATCH = "SELECT (SELECT session_id FROM sources WHERE id = source_id) FROM batches WHERE id = %(id)s"

_EVENTS = """
SELECT source_id, sequence, event_id, said_at, record FROM events
WHERE source_id = %(source_id)s AND sequence = ANY(%(sequences)b::int8[]) AND kind IS NOT NULL ORDER BY sequence
"""

_CHUNKED_BATCHES = """
SELECT source_id, sequences, received_at FROM batches
WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s)) AND chunked AND sequences <> '{}'
ORDER BY source_id, sequences[1]
"""
_PRECEDING_TURN = """
SELECT turn FROM passages WHERE source_id = %(source_id)s AND sequence < %(sequence)s
ORDER BY sequence DESC, piece DESC LIMIT 1
"""

_LAST_BEFORE = """
SELECT place FROM passages WHERE place BETWEEN %(start)s AND %(end)s AND sequence < %(sequence)s
ORDER BY place DESC LIMIT 1
"""

_FOLLOWING = "SELECT id, sequence, piece FROM passages WHERE place > %(after)s AND place <= %(end)s"


_PASSAGES_OF_SESSION = """
SELECT id FROM passages WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s))
"""


def chunk_batch(run: Run) -> Json:
    db = run.db
    ensure_generation(db, run.runtime.settings, run.corpus)
    session_id = db.value(_SESSION_OF_BATCH, id=run.payload["batch"])
    shelf_id = session_id and _settle_shelf(db, run.corpus, session_id)
    if not shelf_id or not (batch := db.row(_MARK_CHUNKED, id=run.payload["batch"])):
        return {"passages": 0}
    turn = db.value(_PRECEDING_TURN, source_id=batch["source_id"], sequence=min(batch["sequences"]))
    passages = list(_passages(session_id, _events_of(db, batch), turn))
    for start, lane in _lanes(passages).items():
        _place(db, start, lane)
    add_passages(db, run.corpus, shelf_id, passages)
    _request_digest(run, session_id)
    return {"passages": len(passages)}


def chunk_again(db: Db, corpus: str, session_id: int) -> bool:
    """Remake all of a session's passages from its stored records. Return False if it is erased."""
    if not (shelf_id := _settle_shelf(db, corpus, session_id)):
        return False
    passages: list[Passage] = []
    for _, batches in groupby(db.rows(_CHUNKED_BATCHES, id=session_id), itemgetter("source_id")):
        events = sorted((event for batch in batches for event in _events_of(db, batch)), key=itemgetter("sequence"))
        passages += _passages(session_id, events, None)
    for start, lane in _lanes(passages).items():
        for place, passage in enumerate(lane, start + 1):
            passage.place = place
    replace_passages(db, corpus, shelf_id, passage_ids(db, session_id), passages)
    return True


def reshelve_session(run: Run) -> Json:
    _settle_shelf(run.db, run.corpus, run.payload["session_id"])
    _request_digest(run, run.payload["session_id"])
    return {}


def lock_passages(db: Db, session_id: int) -> None:
    """Not the session's row lock, so that ingestion never waits for indexing."""
    db.lock(f"passages {session_id}")


def passage_ids(db: Db, session_id: int) -> list[int]:
    return db.column(_PASSAGES_OF_SESSION, id=session_id)


def _request_digest(run: Run, session_id: int) -> None:
    """In a job of its own, so that search never waits for it."""
    work = Work(Kind.DIGEST_SESSION, {"session_id": session_id}, bulk=run.job["bulk"], coalescing_key=str(session_id))
    enqueue(run.db, run.corpus, work)


def _settle_shelf(db: Db, corpus: str, session_id: int) -> int | None:
    """Bring the passages to the session's present shelf and return it, or None if the session is erased."""
    lock_passages(db, session_id)
    session = db.one("SELECT shelf_id, indexed_shelf_id, erased_at FROM sessions WHERE id = %(id)s", id=session_id)
    if session["erased_at"]:
        return None
    shelf_id: int = session["shelf_id"]
    if session["indexed_shelf_id"] != shelf_id:
        move_passages(db, corpus, passage_ids(db, session_id), session["indexed_shelf_id"], shelf_id)
        note_indexed(db, session_id, shelf_id)
    return shelf_id


def _events_of(db: Db, batch: Row) -> list[Row]:
    """An undated event is dated by the one before it in its batch, or else by its arrival."""
    events = db.rows(_EVENTS, source_id=batch["source_id"], sequences=batch["sequences"])
    said_at = next((event["said_at"] for event in events if event["said_at"]), batch["received_at"])
    for event in events:
        said_at = event["said_at"] = event["said_at"] or said_at
    return events


def _passages(session_id: int, events: Sequence[Row], turn: int | None) -> Iterator[Passage]:
    """`turn` is the one that was going on before these events."""
    for event in events:
        record = json.loads(event["record"])
        voice, text = records.voice_and_text(record)
        turn = event["sequence"] if voice is Voice.USER or turn is None else turn
        pieces = [(voice, piece, len(text) - len(piece)) for piece in pieces_to_index(text, voice)]
        if (title := records.label(record, "title")) and title not in text:
            pieces.append((Voice.SYSTEM, title, 0))  # so that a session can be found by its name
        for number, (voice, piece, omitted_chars) in enumerate(pieces):
            yield Passage(
                chunk_id=f"{event['event_id'][:32]}-{number}",
                text=piece,
                voice=voice,
                said_at=event["said_at"],
                speaker=records.label(record, "speaker") or "",
                omitted_chars=omitted_chars,
                session_id=session_id,
                source_id=event["source_id"],
                sequence=event["sequence"],
                piece=number,
                turn=turn,
            )


def _lanes(passages: Sequence[Passage]) -> dict[int, list[Passage]]:
    """By the place at which each lane starts."""
    lanes = defaultdict(list)
    for passage in passages:
        assert passage.source_id is not None
        lanes[(passage.source_id * 2 + passage.voice.is_tool) * LANE].append(passage)
    return lanes


def _place(db: Db, start: int, passages: Sequence[Passage]) -> None:
    """Number the new passages. If events came out of order, the stored ones that belong after them move up."""
    end = start + LANE - 1
    after = db.value(_LAST_BEFORE, start=start, end=end, sequence=passages[0].sequence) or start
    following = db.rows(_FOLLOWING, after=after, end=end)
    keys = [(passage.sequence, passage.piece) for passage in passages]
    following_keys = [(row["sequence"], row["piece"]) for row in following]
    places = {key: place for place, key in enumerate(sorted(keys + following_keys), after + 1)}
    for passage, key in zip(passages, keys, strict=True):
        passage.place = places[key]
    if following:
        renumber_passages(db, {row["id"]: places[row["sequence"], row["piece"]] for row in following})
