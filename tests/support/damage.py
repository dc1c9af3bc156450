"""Ways to spoil a JSON value at one place, and to see whether the server can take what comes of it."""

import json
from datetime import UTC, datetime

from service.digests.follower import Findings, Follower
from service.sessions.events import prepare_event
from service.sessions.splitting import Splitter

_DEEP = json.loads("[" * 200 + "]" * 200)
ODD_VALUES = (
    *(
        None,
        True,
        0,
        -1,
        10**30,
        1e308,
        float("nan"),
        [],
        [None],
        ["x"],
        [[]],
        [{}],
        {},
        {"a": []},
        {"text": {}},
        _DEEP,
    ),
    *("", " ", "x", "{", "\0", "a\ud800", "../..", "9" * 5000, "0001-01-01T00:00:00+23:59", "file://[", "\u00b2"),
)
MISSING = object()


def places_in(value, place=()):
    """Yield each part of the value, with the keys that lead to it."""
    yield place, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places_in(part, (*place, key))


def replaced(value, place, new):
    """A copy with `new` in that place, or with nothing there if it is MISSING."""
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = replaced(value[place[0]], place[1:], new)
    if copy[place[0]] is MISSING:
        del copy[place[0]]
    return copy


def serve(records):
    """What the server does with records, short of Postgres."""
    follower, splitter = Follower(), Splitter(1)
    for sequence, record in enumerate(json.loads(json.dumps(records)), 1):
        sent = {"sequence": sequence, "byte_start": 0, "byte_end": 0, "project_id": "shop", "record": record}
        event = prepare_event("s1", "1", sent, redact=True)
        if event.quarantine_reason:
            continue
        follower.follow(sequence, event.said_at, event.fields, ["shop"], Findings())
        said_at = event.said_at or datetime.now(UTC)
        splitter.split([event._asdict() | {"record": event.fields, "source_id": 1, "said_at": said_at}])
    Follower.load(follower.dump())
