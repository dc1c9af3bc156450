"""The brief's memories: what was pinned, learned and stated."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo

from service.briefing.instructions import Instructions
from service.briefing.layout import Item, Section, bullet
from service.catalog import Db, Row
from service.grants import Grant
from service.learning.witnesses import MOST_WITNESSES
from service.memories.conflicts import disputes
from service.memories.scopes import memory_shelves, readable_sql, scope_sql
from service.memories.store import LIVE, MemoryKind
from service.noticing.vocabulary import Purpose

SHORTEST_ITEM = 40  # with its date and scope; it bounds how many memories could fit
ROUTINES_FOR_A_PURPOSE = 3

_SECTIONS = {MemoryKind.RULE: Section.RULES, MemoryKind.PITFALL: Section.PITFALLS, MemoryKind.COMMAND: Section.COMMANDS}
_COLUMNS = """id, content, author, kind, lesson, created_at, pinned, statement_key, shape_key, stance_key,
    importance * decayed(confidence, decay, revised_at) AS strength"""
# The index orders by the stored confidence, which maintenance refreshes; today's decides among those that it offers.
# Lessons are read apart, so that many strong facts can't keep them out. `OFFSET 0` keeps Postgres on their own
# index, where it would otherwise walk every live memory.
_STRONGEST = f"""
SELECT memory.*, {scope_sql()} AS scope FROM shelves shelf, LATERAL (
    (SELECT {_COLUMNS} FROM memories WHERE shelf_id = shelf.id AND {LIVE} AND matter IS NULL
     ORDER BY pinned DESC, importance * effective_confidence DESC, id DESC LIMIT %(limit)s)
    UNION ALL
    (SELECT {_COLUMNS} FROM (SELECT * FROM memories WHERE shelf_id = shelf.id AND matter IS NOT NULL OFFSET 0) memories
     WHERE {LIVE} AND {readable_sql()} ORDER BY pinned DESC, importance DESC, created_at DESC LIMIT %(limit)s)
) memory
WHERE shelf.id = ANY(%(shelf_ids)s::int[])
ORDER BY pinned DESC, strength DESC, (lesson ->> 'sessions')::int DESC,
    CASE WHEN kind = 'rule' THEN created_at END DESC, memory.id DESC
"""


def memory_items(
    db: Db, grant: Grant, project_id: str, instructions: Instructions, max_chars: int, zone: tzinfo
) -> tuple[list[Item], int]:
    """Also return how many more live memories there are."""
    shelves = memory_shelves(db, grant, project_id)
    shelf_ids = [shelf["id"] for shelf in shelves]
    strongest = db.rows(_STRONGEST, shelf_ids=shelf_ids, limit=max_chars // SHORTEST_ITEM + 20, **grant.params)
    unread = max(sum(shelf["live_memories"] for shelf in shelves) - len(strongest), 0)
    news = [memory for memory in strongest if memory["pinned"] or not instructions.already_say(memory)]
    pinned = {memory["content"] for memory in news if memory["pinned"]}
    unpinned = [memory for memory in news if memory["content"] not in pinned]
    commands = [each for each in unpinned if each["lesson"] and each["kind"] == MemoryKind.COMMAND]
    others = [memory for memory in news if memory not in commands]
    # Commands and errors that differ only in a number are different ones, and no contradiction.
    disputed = disputes(
        db, grant, shelf_ids, [each for each in others if not each["lesson"] or each["kind"] == MemoryKind.RULE]
    )
    listed = list(_command_items(commands, instructions))
    unread += len(commands) - sum(item.counts_for for item in listed)
    return [*_items(others, disputed, grant.principal, zone), *listed], unread


def _items(memories: Sequence[Row], disputed: Mapping[int, list[Row]], reader: str, zone: tzinfo) -> Iterator[Item]:
    """A memory and its promoted copies make one item. So do the sides of a conflict, so that none is shown alone."""
    items: dict[str, list[Row]] = {}
    section_of: dict[str, Section] = {}
    for memory in memories:
        sides = disputed.get(memory["id"])
        key = (sides[0] if sides else memory)["content"]
        items[key] = sides or [*items.get(key, ()), memory]
        section_of.setdefault(key, _SECTIONS.get(memory["kind"], Section.MEMORIES))
    for key, item in items.items():
        section = Section.PINNED if any(memory["pinned"] for memory in item) else section_of[key]
        text = "\n".join(_conflict_lines(item, zone)) if item[0]["id"] in disputed else _line(item[0], reader, zone)
        yield Item(section, text, counts_for=len(item))


def _command_items(lessons: Sequence[Row], instructions: Instructions) -> Iterator[Item]:
    for purpose in Purpose:
        if most_used := [each for each in lessons if each["lesson"]["purpose"] == purpose][:ROUTINES_FOR_A_PURPOSE]:
            commands = [command for each in most_used for command in each["lesson"]["commands"]]
            shown = [command["shown"] for command in commands if not instructions.name(command["form"])]
            yield Item(Section.COMMANDS, bullet(f"{purpose}: {', '.join(shown)}"), counts_for=len(most_used))


def _line(memory: Row, reader: str, zone: tzinfo) -> str:
    if (lesson := memory["lesson"]) and memory["kind"] != MemoryKind.RULE:
        return bullet(f"{memory['content']} ({sessions_in_words(lesson['sessions'])})")
    return _memory_line(memory, zone, f", {memory['author']}" if lesson and memory["author"] != reader else "")


def sessions_in_words(count: int) -> str:
    return f"{count}{'+' if count >= MOST_WITNESSES else ''} sessions"


def _conflict_lines(sides: Sequence[Row], zone: tzinfo) -> Iterator[str]:
    # Each statement is shown as it was first stated, since a promoted copy is younger than what it says.
    first_stated = {memory["statement_key"]: memory for memory in sides}.values()
    newest, *older = (memory for memory in sides if memory in first_stated)
    yield _memory_line(newest, zone, ", conflicts with the older note below")
    yield from (_memory_line(memory, zone, ", conflicts with the newer note above") for memory in older)


def _memory_line(memory: Row, zone: tzinfo, mark: str) -> str:
    day, scope = memory["created_at"].astimezone(zone).date(), memory["scope"].partition(":")[0]
    return bullet(f"[{day}, {scope}{mark}] {memory['content']}")
