"""The brief's sessions: the last few that mattered, the work that they left, and what a compacted one had lost."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta, tzinfo

from service.briefing.layout import Item, Section, bullet
from service.catalog import Db, Row
from service.catalog.parameters import array
from service.digests.prose import opening_of
from service.foundation.content import lines_of, shortened
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.memories.scopes import PROJECT, find_scope
from service.sessions.access import session_shelves

LOOKED_AT, SHOWN = 40, 4
OUTCOME_CHARS, REQUEST_CHARS = 180, 200
COMMITS_SHOWN, FILES_SHOWN, TASKS_SHOWN = 2, 3, 5
OWN_FILES_SHOWN, OWN_TASKS_SHOWN = 20, 15
ONE_SITTING = timedelta(hours=12)

_COLUMNS = """session.uid, title, owner, active_at, substantial, goal, open_request, outcome, branches, files, commits,
    open_tasks"""
_STILL_VISIBLE = "session.shelf_id = ANY(%(shelf_ids)s::int[]) AND erased_at IS NULL"
_LATEST = f"""
SELECT {_COLUMNS} FROM unnest(%(shelf_ids)s::int[]) shelf, LATERAL (
    SELECT {_COLUMNS} FROM digests JOIN sessions session ON session.id = session_id
    WHERE digests.shelf_id = shelf AND {_STILL_VISIBLE} AND parent_uid IS NULL AND NOT automated AND title IS NOT NULL
        AND session.uid IS DISTINCT FROM %(uid)s
    ORDER BY active_at DESC LIMIT {LOOKED_AT}
) session ORDER BY active_at DESC
"""
_THIS_SESSION = f"""
SELECT {_COLUMNS} FROM sessions session JOIN digests ON session.id = session_id
WHERE corpus = %(corpus)s AND uid = %(uid)s AND {_STILL_VISIBLE}
"""
# A derived state says what its session's digest does, so only one that a caller supplied is shown as it is.
_LEFT_OFF = f"""
SELECT entry.state, entry.as_of, entry.derived FROM working_memories entry
WHERE entry.scope_id = %(scope_id)s AND entry.owner = %(principal)s AND entry.invalidated_at IS NULL AND (
    SELECT session.erased_at IS NULL AND session.parent_uid IS NULL AND {VISIBLE}
    FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id WHERE session.id = entry.session_id
) AND (NOT derived OR (SELECT substantial FROM digests WHERE session_id = entry.session_id))
ORDER BY entry.as_of DESC LIMIT 1
"""


def session_items(
    db: Db, grant: Grant, project_id: str, zone: tzinfo, *, branch: str | None, session_id: str | None, compacted: bool
) -> Iterator[Item]:
    where = {"shelf_ids": array(shelf["id"] for shelf in session_shelves(db, grant, [project_id])), "uid": session_id}
    if compacted and (this := db.row(_THIS_SESSION, corpus=grant.corpus, **where)):
        yield from (Item(Section.THIS_SESSION, bullet(line)) for line in _its_own_state(this))
        return
    yield from _left_off(db, grant, project_id, zone)
    latest = db.rows(_LATEST, **where)
    shown = _worth_showing(latest, branch)
    for session in shown:
        yield Item(Section.SESSIONS, bullet(_in_brief(session, grant.principal, zone)), counts_for=0)
    own = [session for session in shown if session["owner"] == grant.principal]  # only these are theirs to go on with
    yield from (Item(Section.UNFINISHED, bullet(line), counts_for=0) for line in _unfinished(own))


def _left_off(db: Db, grant: Grant, project_id: str, zone: tzinfo) -> Iterator[Item]:
    scope_id = find_scope(db, grant, PROJECT + project_id)
    if scope_id and (entry := db.row(_LEFT_OFF, scope_id=scope_id, **grant.params)) and not entry["derived"]:
        dated = f" ({entry['as_of'].astimezone(zone):%Y-%m-%d %H:%M %Z})"
        for name, value in json.loads(entry["state"]).items():
            if text := "; ".join(lines_of(value)):
                yield Item(Section.LEFT_OFF, bullet(f"{name}: {text}"), dated=dated)


def _worth_showing(latest: Sequence[Row], branch: str | None) -> list[Row]:
    """This branch's first. One that only talked takes at most one place from those that changed something."""
    candidates = [session for session in latest if session["substantial"]] or latest
    ranked = sorted(candidates, key=lambda session: branch not in session["branches"])
    talks = [session for session in ranked if not session["files"] and not session["open_tasks"]]
    spare = talks[max(SHOWN - (len(ranked) - len(talks)), 1) :]
    # A session that is resumed or forked has the same title as before.
    distinct = {session["title"]: session for session in reversed(ranked) if session not in spare}
    return [session for session in ranked if distinct.get(session["title"]) is session][:SHOWN]


def _in_brief(session: Row, reader: str, zone: tzinfo) -> str:
    about = [f"{session['active_at'].astimezone(zone):%Y-%m-%d}", *session["branches"][-1:]]
    about += [f"{session['owner']}'s"] if session["owner"] != reader else []
    parts = [f"[{', '.join(about)}] {session['title'].rstrip('.')}:"]
    # A session's last answer is often about some errand, while its commits say what it achieved.
    if subjects := [f'"{commit["subject"]}"' for commit in reversed(session["commits"])]:
        parts.append(f"Committed {_some(subjects, COMMITS_SHOWN)}.")
    elif session["outcome"]:
        parts.append(opening_of(session["outcome"], OUTCOME_CHARS))
    parts += [f"Changed {_some(session['files'][::-1], FILES_SHOWN)}."] if session["files"] else []
    return " ".join(parts).removesuffix(":")


def _unfinished(own: Sequence[Row]) -> Iterator[str]:
    """Of the first session. People work in several at once, so the open tasks of that day's others count too."""
    alongside = [session for session in own if abs(session["active_at"] - own[0]["active_at"]) < ONE_SITTING]
    yield from list(dict.fromkeys(task for session in alongside for task in session["open_tasks"]))[:TASKS_SHOWN]
    if own and own[0]["open_request"]:
        yield f"Asked last, with no answer yet: {shortened(own[0]['open_request'], REQUEST_CHARS)}"


def _its_own_state(session: Row) -> Iterator[str]:
    if session["goal"]:
        yield f"Goal: {session['goal']}"
    if session["open_tasks"]:
        yield f"Open tasks: {_some(session['open_tasks'], OWN_TASKS_SHOWN, '; ')}"
    if session["files"]:
        yield f"Changed so far: {_some(session['files'][::-1], OWN_FILES_SHOWN)}"
    if session["open_request"] not in ("", session["goal"]):
        yield f"Working on: {session['open_request']}"


def _some(items: Sequence[str], most: int, joint: str = ", ") -> str:
    return joint.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
