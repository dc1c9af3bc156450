"""Makes a batch's events searchable. The cost is that of the batch, however long its session already is."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from service.catalog import Db, Row
from service.foundation.content import Json
from service.index.contents import add_passages, move_passages, replace_passages
from service.index.generations import ensure_generation
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.passages.store import Passage, turn_replies_into_remarks
from service.passages.traits import Trait
from service.passages.voices import Voice
from service.sessions.splitting import CALL_REACH, Splitter
from service.sessions.store import note_indexed

# A source has two lanes, conversation and tool traffic, so that a reply's neighbour is the message that it answers.
# A passage's place is its lane's start plus its position there.
LANE = 1 << 32

_SOURCE_OF_BATCH = """
SELECT id, session_id FROM sources WHERE id = (SELECT source_id FROM batches WHERE id = %(id)s)
"""

# Each batch has a job, but a job takes its source's earliest batch, so that two workers can't take them out of order.
_TAKE_EARLIEST = """
UPDATE batches SET chunked = true WHERE id = (
    SELECT id FROM batches WHERE source_id = %(source_id)s AND NOT chunked ORDER BY sequences[1] LIMIT 1
) RETURNING source_id, sequences, received_at
"""

_EVENTS = """
SELECT source_id, sequence, event_id, said_at, record FROM events
WHERE source_id = %(source_id)s AND sequence = ANY(%(sequences)b::int8[]) AND kind IS NOT NULL ORDER BY sequence
"""

_CHUNKED_BATCHES = """
SELECT source_id, sequences, received_at FROM batches
WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s)) AND chunked AND sequences <> '{}'
ORDER BY source_id, sequences[1]
"""

# A turn's passages all come after its request, so the last one in the tools' lane tells whether the turn has used any.
_LAST_PASSAGE = """
SELECT sequence, turn, traits, (
    SELECT turn FROM passages WHERE place BETWEEN %(tools_lane)s AND %(lane_end)s ORDER BY place DESC LIMIT 1
) AS turn_of_last_tool
FROM passages WHERE source_id = %(source_id)s ORDER BY sequence DESC, piece DESC LIMIT 1
"""
_LAST_PLACE = "SELECT place FROM passages WHERE place BETWEEN %(start)s AND %(end)s ORDER BY place DESC LIMIT 1"

_CALLS_BEFORE = f"""
SELECT sequence, record FROM events
WHERE source_id = %(source_id)s AND sequence BETWEEN %(first)s::int8 - {CALL_REACH} AND %(first)s AND kind = 'tool_call'
ORDER BY sequence
"""

_PASSAGES_OF_SESSION = """
SELECT id FROM passages WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s))
"""


def chunk_batch(run: Run) -> Json:
    db = run.db
    ensure_generation(db, run.runtime.settings, run.corpus)
    source = db.row(_SOURCE_OF_BATCH, id=run.payload["batch"])
    if not source or not (shelf_id := _settle_shelf(db, run.corpus, source["session_id"])):
        return {"passages": 0}
    if not (batch := db.row(_TAKE_EARLIEST, source_id=source["id"])):
        return {"passages": 0}
    if splitter := _splitter_before(db, source, min(batch["sequences"])):
        passages = _continue(db, splitter, batch)
        add_passages(db, run.corpus, shelf_id, passages)
    else:
        passages = _remake(db, run.corpus, source["session_id"], shelf_id)
    _request_digest(run, source["session_id"])
    return {"passages": len(passages)}


def chunk_again(db: Db, corpus: str, session_id: int) -> bool:
    """Remake all of a session's passages from its stored records. Return False if it is erased."""
    if shelf_id := _settle_shelf(db, corpus, session_id):
        _remake(db, corpus, session_id, shelf_id)
    return bool(shelf_id)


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


def _splitter_before(db: Db, source: Row, first: int) -> Splitter | None:
    """One that goes on where the source's passages end. None if that is past `first`: a gap is being filled."""
    splitter, tools_lane = Splitter(source["session_id"]), _lane_start(source["id"], is_tool=True)
    if last := db.row(_LAST_PASSAGE, source_id=source["id"], tools_lane=tools_lane, lane_end=tools_lane + LANE - 1):
        if last["sequence"] > first:
            return None
        splitter.turn, splitter.has_used_tools = last["turn"], last["turn"] == last["turn_of_last_tool"]
        splitter.is_scripted = Trait.SCRIPTED in Trait(last["traits"])
        for call in db.rows(_CALLS_BEFORE, source_id=source["id"], first=first - 1):
            splitter.note_call(call["sequence"], json.loads(call["record"]))
    return splitter


def _continue(db: Db, splitter: Splitter, batch: Row) -> list[Passage]:
    open_turn = splitter.turn
    passages = splitter.split(_events_of(db, batch))
    if open_turn is not None and any(each.turn == open_turn and each.voice is Voice.TOOL_CALL for each in passages):
        turn_replies_into_remarks(db, batch["source_id"], open_turn)
    for start, lane in _lanes(passages).items():
        _number(lane, after=db.value(_LAST_PLACE, start=start, end=start + LANE - 1) or start)
    return passages


def _remake(db: Db, corpus: str, session_id: int, shelf_id: int) -> list[Passage]:
    passages: list[Passage] = []
    for _, batches in groupby(db.rows(_CHUNKED_BATCHES, id=session_id), itemgetter("source_id")):
        events = sorted((event for batch in batches for event in _events_of(db, batch)), key=itemgetter("sequence"))
        passages += Splitter(session_id).split(events)
    for start, lane in _lanes(passages).items():
        _number(lane, after=start)
    replace_passages(db, corpus, shelf_id, passage_ids(db, session_id), passages)
    return passages


def _events_of(db: Db, batch: Row) -> list[Row]:
    """With their records parsed. An undated event is dated by the one before it in its batch, or by its arrival."""
    events = db.rows(_EVENTS, source_id=batch["source_id"], sequences=batch["sequences"])
    said_at = next((event["said_at"] for event in events if event["said_at"]), batch["received_at"])
    for event in events:
        said_at = event["said_at"] = event["said_at"] or said_at
        event["record"] = json.loads(event["record"])
    return events


def _lanes(passages: Sequence[Passage]) -> dict[int, list[Passage]]:
    """By the place at which each lane starts."""
    lanes = defaultdict(list)
    for passage in passages:
        assert passage.source_id is not None
        lanes[_lane_start(passage.source_id, is_tool=passage.voice.is_tool)].append(passage)
    return lanes


def _lane_start(source_id: int, *, is_tool: bool) -> int:
    return (source_id * 2 + is_tool) * LANE


def _number(lane: Sequence[Passage], *, after: int) -> None:
    for place, passage in enumerate(lane, after + 1):
        passage.place = place
