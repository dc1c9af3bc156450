"""Takes exported memories in again. One that its scope has already is left as it is there.

A memory is known by its scope, its text and the time at which it was made, since its uid may be taken in this catalog.
"""

from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import NamedTuple

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant, Role
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import corrections, lineage, proposals, store
from service.memories.lessons import IN_A_PERSONS_HANDS, leave_to_a_person
from service.memories.scopes import ensure_scope, lock_every_scope, require_change_allowed
from service.memories.settling import settle
from service.memories.store import LIVE, TOUCHED, Edge, Episode, Status, Stored
from service.sessions.access import may_write
from service.sessions.standings import named_sessions

# Besides the edges, an export has a memory's two pointers as links.
MERGED_INTO, CORRECTED_INTO = "MERGED_INTO", "CORRECTED_INTO"

# The scope is tested outside, or a plan made while it was small would read through all of it for each hash.
_WITH_TEXT = f"""
SELECT found.* FROM unnest(%(hashes)s::text[]) wanted, LATERAL (
    SELECT id, shelf_id, content_hash, created_at, author, source, {LIVE} AS is_live,
           matter IS NOT NULL AND NOT {IN_A_PERSONS_HANDS} AS is_a_lesson
    FROM memories WHERE content_hash = wanted OFFSET 0
) found WHERE shelf_id = ANY(%(shelf_ids)s::int[])
"""
_TAKEN = "SELECT uid FROM memories WHERE uid = ANY(%(uids)s::text[])"
_IS_RETIRED_AND_LOOSE = f"id = %(id)s AND NOT {LIVE} AND merged_into IS NULL AND corrected_into IS NULL"
_POINT = {
    MERGED_INTO: f"UPDATE memories SET merged_into = %(into)s, {TOUCHED} WHERE {_IS_RETIRED_AND_LOOSE}",
    CORRECTED_INTO: f"""
        UPDATE memories SET corrected_into = %(into)s, {TOUCHED}, correction = jsonb_build_object(
            'by', (SELECT author FROM memories WHERE id = %(into)s), 'status', %(before)s::text, 'status_reason', NULL
        ) WHERE {_IS_RETIRED_AND_LOOSE}""",
}


class Key(NamedTuple):
    shelf_id: int
    content_hash: str
    created_at: datetime


def accept_restoring(db: Db, grant: Grant, memories: Sequence[Json]) -> Work:
    places = {(memory["scope"], memory["private"]) for memory in memories}
    shelves = {(scope, private): ensure_scope(db, grant, scope, private=private) for scope, private in sorted(places)}
    placed = [{**_as_json(memory), "shelf_id": shelves[memory["scope"], memory["private"]]} for memory in memories]
    # Only what is missing needs the right to change its scope, so that anybody can import their own export again.
    missing = _missing(db, placed)
    for scope in {memory["scope"] for memory in missing}:
        require_change_allowed(grant, scope)
    return Work(Kind.RESTORE_MEMORIES, {"memories": missing})


def restore_memories(run: Run) -> Json:
    db, grant = run.db, run.grant
    ensure_generation(db, run.runtime.settings, run.corpus)
    lock_every_scope(db, run.corpus)
    missing = _missing(db, run.payload["memories"])
    named = named_sessions(db, grant, [uid for each in missing for uid in each["sessions"]])
    erased = {uid for uid, session in named.items() if session["erased_at"]}
    writable = {uid: each for uid, each in named.items() if may_write(grant, each) and not each["erased_at"]}
    missing = [memory for memory in missing if not _went_with(memory, erased) and not _was_taken_back(run, memory)]
    memories = _with_their_sources(db, missing)
    if judged := [(memory["shelf_id"], int(memory["matter"])) for memory in memories if memory.get("matter")]:
        leave_to_a_person(db, run.corpus, judged)
    taken = set(db.column(_TAKEN, uids=[memory["uid"] for memory in memories]))
    refs = store.insert_memories(db, run.corpus, [_stored(memory, grant, writable, taken) for memory in memories])
    ids = {_key(memory): ref.id for memory, ref in zip(memories, refs, strict=True)}
    _support(db, memories, ids, writable)
    settle(db, run.corpus, _link(db, grant, memories, ids))
    return {"added": len(memories)}


def stand_ins(db: Db, keys: Sequence[Key]) -> list[Row | None]:
    """For each, the memory itself, or else the live one that says the same and so kept it from being restored."""
    found = _find(db, keys)
    live = {key[:2]: row for key, row in found.items() if row["is_live"]}
    return [found.get(key) or live.get(key[:2]) for key in keys]


def _as_json(value: Json) -> Json:
    times = {name: time.isoformat() for name, time in value.items() if isinstance(time, datetime)}
    return value | times | ({"links": list(map(_as_json, value["links"]))} if "links" in value else {})


def _key(memory: Json) -> Key:
    created_at = datetime.fromisoformat(memory["created_at"])
    return Key(memory["shelf_id"], Episode(memory["content"]).content_hash, created_at)


def _other_end(memory: Json, link: Json) -> Key:
    return Key(memory["shelf_id"], link["content_hash"], datetime.fromisoformat(link["created_at"]))


def _find(db: Db, keys: Sequence[Key]) -> dict[Key, Row]:
    """The memories that have the scope and text of any of these."""
    hashes, shelf_ids = list({key.content_hash for key in keys}), list({key.shelf_id for key in keys})
    rows = db.rows(_WITH_TEXT, hashes=hashes, shelf_ids=shelf_ids)
    return {Key(row["shelf_id"], row["content_hash"], row["created_at"]): row for row in rows}


def _missing(db: Db, memories: Sequence[Json]) -> list[Json]:
    keys = list(map(_key, memories))
    judged = {key[:2] for key, memory in zip(keys, memories, strict=True) if memory.get("matter")}
    found = {key: row for key, row in _find(db, keys).items() if not (row["is_a_lesson"] and key[:2] in judged)}
    known, live = set(found), {key[:2] for key, row in found.items() if row["is_live"]}
    missing = []
    for key, memory in zip(keys, memories, strict=True):
        is_live = Status(memory["status"]).is_live
        if key not in known and not (is_live and key[:2] in live):
            missing.append(memory)
            known.add(key)
            live.update([key[:2]] if is_live else [])
    return missing


def _went_with(memory: Json, erased: set[str]) -> bool:
    """Erasure would have taken it, if it had been here."""
    return bool(memory["sessions"]) and not memory["stands_alone"] and erased.issuperset(memory["sessions"])


def _was_taken_back(run: Run, memory: Json) -> bool:
    """A copy that is missing although its promotion has been decided here was revoked, or went with its source."""
    uid = (memory.get("source") or "").rpartition(" ")[2]
    if memory.get("source") != proposals.source_of_copies(uid):
        return False
    promotion = proposals.as_restored(run.db, run.corpus, uid)
    if not promotion or promotion["state"] == "proposed":
        return False
    # A copy's correction inherits its `source`, and is welcome wherever the copy still is.
    corrected = [_other_end(memory, link) for link in memory["links"] if link["type"] == CORRECTED_INTO]
    return not (promotion["state"] == "applied" and corrected and _find(run.db, corrected))


def _with_their_sources(db: Db, memories: Sequence[Json]) -> list[Json]:
    """An abstraction repeats its sources, so it stays out if one of them does."""
    sources = [
        [_other_end(memory, link) for link in memory["links"] if link["type"] == Edge.ABSTRACTS and link["outgoing"]]
        for memory in memories
    ]
    present, kept = {key[:2] for key in _find(db, [key for keys in sources for key in keys])}, []
    for memory, keys in zip(memories, sources, strict=True):
        if all(key[:2] in present for key in keys):
            kept.append(memory)
            present.add(_key(memory)[:2])
    return kept


def _stored(memory: Json, grant: Grant, sessions: dict[str, Row], taken: set[str]) -> Stored:
    episode = Episode(**{field.name: memory[field.name] for field in fields(Episode) if field.name in memory})
    uid = store.new_uid() if memory["uid"] in taken else memory["uid"]
    taken.add(uid)
    is_supported = any(each in sessions for each in memory["sessions"])
    return Stored(
        episode,
        uid,
        memory["shelf_id"],
        author=memory.get("author", grant.principal) if Role.ADMIN in grant.roles else grant.principal,
        created_at=datetime.fromisoformat(memory["created_at"]),
        revised_at=min(datetime.fromisoformat(memory["revised_at"]), datetime.now(UTC)),
        status=Status(memory["status"]),
        status_reason=memory.get("status_reason"),
        level=memory["level"],
        stands_alone=memory["stands_alone"] or not (is_supported or memory["level"]),
    )


def _support(db: Db, memories: Sequence[Json], ids: dict[Key, int], sessions: dict[str, Row]) -> None:
    supported: dict[str, tuple[list[int], list[int]]] = {}
    for memory in memories:
        for place, uid in enumerate(uid for uid in memory["sessions"] if uid in sessions):
            all_ids, founded = supported.setdefault(uid, ([], []))
            all_ids.append(ids[_key(memory)])
            founded.extend(all_ids[-1:] if memory["founded"] and place == 0 else [])
    for uid, (all_ids, founded) in supported.items():
        store.add_support(db, all_ids, sessions[uid]["id"], sessions[uid]["owner"], founded)


def _link(db: Db, grant: Grant, memories: Sequence[Json], ids: dict[Key, int]) -> list[int]:
    """Return the memories that were live here, and that a restored correction has superseded."""
    links = [(link, _key(memory), _other_end(memory, link)) for memory in memories for link in memory["links"]]
    found, superseded = _find(db, [key for _, *ends in links for key in ends]), []
    edges: dict[str, list[tuple[int, int]]] = {edge: [] for edge in Edge}
    for link, own, other in links:
        if other not in found or other == own:
            continue
        source, target = (found[own], found[other]) if link["outgoing"] else (found[other], found[own])
        if link["type"] in edges:
            edges[link["type"]].append((source["id"], target["id"]))
        elif source["id"] in {each["id"] for each in lineage.path_from(db, target["id"])}:
            continue  # The pointers would go round in a circle.
        elif link["type"] == CORRECTED_INTO and source["is_live"] and other not in ids and not link["outgoing"]:
            corrections.supersede(db, [source["id"]], into=target["id"], by=grant.principal)
            superseded.append(source["id"])
        else:
            before = link.get("status_before", Status.ACTIVE.value)
            db.execute(_POINT[link["type"]], id=source["id"], into=target["id"], before=before)
    for edge, pairs in edges.items():
        store.link(db, Edge(edge), pairs)
    return superseded
