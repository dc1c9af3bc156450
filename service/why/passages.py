"""What was asked for, and what the agent said, around one edit or commit."""

import json
import posixpath
import re
from collections.abc import Sequence

from service.catalog import Db, Row
from service.digests.prose import paragraphs_of
from service.foundation.content import Json, shortened
from service.passages.analysis import term_ids
from service.sessions.records import voice_and_text

REQUEST_CHARS, REASON_CHARS = 450, 450
MOST_REASONS = 2
WORTH_QUOTING = 1.2  # more than "Let me read the file and make the change" comes to
SHORTEST_REQUEST = 40  # "yes, do it" only points back to a real one
LOOKED_AT = 12  # messages on each side
READ_CHARS = 20_000

_SOURCE = """
SELECT session.uid, session.parent_uid, source.id, source.edition FROM digests
JOIN sessions session ON session.id = digests.session_id JOIN sources source ON source.id = digests.source_id
WHERE digests.session_id = %(id)s
"""
_EVENT = "SELECT sequence, event_id, said_at, kind, record FROM events WHERE source_id = %(id)s"
_SAID = "kind IN ('assistant_text', 'turn_complete')"
_AROUND = f"""
({_EVENT} AND sequence <= %(sequence)s AND kind = %(asker)s AND coalesce(said_at <= %(at)s, true)
 ORDER BY sequence DESC LIMIT 4)
UNION ALL ({_EVENT} AND sequence = %(sequence)s)
UNION ALL ({_EVENT} AND sequence < %(sequence)s AND {_SAID} ORDER BY sequence DESC LIMIT {LOOKED_AT})
UNION ALL ({_EVENT} AND sequence > %(sequence)s AND ({_SAID} OR kind = %(asker)s)
           ORDER BY sequence LIMIT {3 * LOOKED_AT})
ORDER BY sequence
"""
_SAID_BEFORE = f"{_EVENT} AND sequence < %(sequence)s AND {_SAID} ORDER BY sequence DESC LIMIT 1"
_GIVES_A_CAUSE = re.compile(
    r"\b(?:because|since|so that|otherwise|instead|cause|problem|issue|bug|avoid\w*|prevent\w*|reason|why)\b|, so\b",
    re.I,
)
_APPROVES = re.compile(
    r"\W*(?:agreed?|yes|yeah|yep|ok(?:ay)?|sure|good|sounds good|makes sense|do (?:it|that)|go (?:with|ahead|for)"
    r"|let'?s (?:go with|do (?:it|that))|option \w|proceed)\b",
    re.IGNORECASE,
)
_PLAN_OPENING = re.compile(r"\AImplement the following plan:\s*")
_LAST_SEQUENCE = 2**62


def passages_around(db: Db, record: Row, family: int) -> list[Json]:
    """The request, and then the agent's most telling remarks in the order that it made them."""
    if not (source := db.row(_SOURCE, id=record["session_id"])):
        return []
    events = _events_around(db, source, record["sequence"], record["at"])
    own = next((event["text"] for event in events if event["sequence"] == record["sequence"]), "")
    topic = set(term_ids(f"{posixpath.basename(record.get('path', ''))} {own[:4000]}"))
    asked = [event for event in events if event["is_request"] and event["sequence"] < record["sequence"]]
    passages = []
    if family != record["session_id"] and (parent := db.row(_SOURCE, id=family)):
        requests = [each for each in _events_around(db, parent, _LAST_SEQUENCE, record["at"]) if each["is_request"]]
        passages += [_passage(parent, each, "request", topic, REQUEST_CHARS) for each in _real_request(requests)]
    part, chars = ("task", REQUEST_CHARS // 2) if passages else ("request", REQUEST_CHARS)
    passages += [_passage(source, each, part, topic, chars) for each in _real_request(asked)]
    start = min((each["sequence"] for each in _real_request(asked)), default=0)
    reasons = _reasons(events, start, record["sequence"], topic)
    if asked and _APPROVES.match(asked[-1]["text"]):  # then the reason is in what the person agreed to
        proposal = _read(db.rows(_SAID_BEFORE, id=source["id"], sequence=asked[-1]["sequence"]))
        others = [each for each in reasons if each["sequence"] > asked[-1]["sequence"]]
        reasons = [*proposal, *others[-1:]] if proposal else reasons
    return passages + [_passage(source, each, "reasoning", topic, REASON_CHARS) for each in reasons]


def _events_around(db: Db, source: Row, sequence: int, at: object) -> list[Row]:
    asker = "system_text" if source["parent_uid"] else "user_text"
    return _read(db.rows(_AROUND, id=source["id"], sequence=sequence, asker=asker, at=at), asker)


def _read(events: list[Row], asker: str = "") -> list[Row]:
    for event in events:
        text = voice_and_text(json.loads(event["record"]))[1][:READ_CHARS]
        event.update(text=_PLAN_OPENING.sub("", text), is_request=event["kind"] == asker)
    return events


def _real_request(requests: Sequence[Row]) -> list[Row]:
    real = [each for each in requests if len(each["text"]) >= SHORTEST_REQUEST or len(each["text"].split()) > 4]
    return real[-1:] or list(requests[:1])


def _reasons(events: Sequence[Row], start: int, sequence: int, topic: set[int]) -> list[Row]:
    """Of what the agent said between the request and the next one."""
    end = min((each["sequence"] for each in events if each["is_request"] and each["sequence"] > sequence), default=None)
    said = [
        each
        for each in events
        if not each["is_request"]
        and start < each["sequence"] != sequence
        and each["sequence"] < (end or _LAST_SEQUENCE)
    ]
    just_before = max((each["sequence"] for each in said if each["sequence"] < sequence), default=None)

    worths = {each["sequence"]: max(_worth(part, topic) for part in paragraphs_of(each["text"])) for each in said}

    def standing(event: Row) -> float:
        return worths[event["sequence"]] + 2 * bool(event["sequence"] == just_before) + (event is said[-1])

    telling = (each for each in said if worths[each["sequence"]] >= WORTH_QUOTING)
    best = sorted(telling, key=standing, reverse=True)[:MOST_REASONS]
    return sorted(best, key=lambda each: each["sequence"])


def _worth(paragraph: str, topic: set[int]) -> float:
    shared = len(topic.intersection(term_ids(paragraph[:REASON_CHARS])))
    return min(shared, 10) / 2 + 2 * bool(_GIVES_A_CAUSE.search(paragraph)) + min(len(paragraph), 200) / 100


def _passage(source: Row, event: Row, part: str, topic: set[int], chars: int) -> Json:
    paragraphs = paragraphs_of(event["text"])
    # A request says what it wants at its start. A long answer may come to the point anywhere.
    skips = part == "reasoning" and len(event["text"]) > chars
    first = paragraphs.index(max(paragraphs, key=lambda each: _worth(each, topic))) if skips else 0
    return {
        "part": part,
        "role": "assistant" if part == "reasoning" else "user" if event["kind"] == "user_text" else "system",
        "preview": shortened(" ".join(paragraphs[first:]), chars),
        "timestamp": event["said_at"],
        "citation": {
            "session_uid": source["uid"],
            "source_generation": source["edition"],
            "first_sequence": event["sequence"],
            "last_sequence": event["sequence"],
            "event_ids": [event["event_id"]],
        },
    }
