"""The tools' answers: short, dated text that says what it left out. Every character costs the agent context."""

from collections.abc import Sequence
from itertools import chain, repeat
from textwrap import indent

from backstory.client.answers import (
    Citation,
    Hit,
    Recalled,
    Record,
    SearchAnswer,
    Session,
    SessionDetails,
    SessionPage,
    Status,
    WhyAnswer,
)
from backstory.common.counting import counted
from backstory.presenting.citations import format_citation, whole_sources
from backstory.presenting.excerpts import telling_sentences
from backstory.presenting.wording import (
    NO_AUTHOR,
    PARTS_OF_WHY,
    as_text,
    caveats,
    how_it_matched,
    marks,
    one_line,
    shortened,
    speaker,
    what_it_did,
    words_of,
)

ANSWER_CHARS = 12_000
CITED_CHARS = 6000
MEMORY_CHARS = 2000
WORKING_MEMORY_CHARS = 4000
NEIGHBOUR_CHARS = 1000
LABEL_CHARS = 100
TITLE_CHARS = 60
DIGEST_LINE_CHARS = 160
EXCERPT_CHARS = (600, 400, 300, 200)  # by rank; the last holds for all further hits


def passages(answer: SearchAnswer, status: Status) -> str:
    """Sessions stand in the order of their best hits. The better a hit, the more of it is shown."""
    by_session: dict[str, list[str]] = {}
    days: dict[str, str] = {}
    for hit, chars in zip(answer["results"], chain(EXCERPT_CHARS, repeat(EXCERPT_CHARS[-1])), strict=False):
        lines = by_session.setdefault(hit["session_uid"], [_session_heading(hit)])
        day = days.setdefault(hit["session_uid"], _said(hit)[:10])
        lines.append(_hit(hit, chars, is_dated=not _said(hit).startswith(day)))
    return "\n".join([*_bounded(list(map("\n".join, by_session.values()))), *caveats(answer, status)])


def memories(answer: Recalled, status: Status) -> str:
    hits = [
        _item([_when(hit["created_at"]), hit["scope"], hit["uid"], *marks(hit)], _cut(hit["content"], MEMORY_CHARS))
        for hit in answer["results"]
    ]
    return "\n".join([*_bounded(hits), *caveats(answer, status)])


def sessions(page: SessionPage) -> str:
    more = [f"More: cursor={page['next_cursor']}"] if page["next_cursor"] else []
    return "\n".join([f"{counted(page['total'], 'session')} in all.", *map(_digest, page["sessions"]), *more])


def session(details: SessionDetails) -> str:
    about, state = details["session"], details["working_memory"]
    lines = [_digest(about, MEMORY_CHARS), f"Last active {_when(about['last_timestamp'])}."]
    if about["parent_session_uid"]:
        lines.append(f"A subagent of {about['parent_session_uid']}.")
    if state:
        lines.append(_item(["Where it left off"], _cut(as_text(state), WORKING_MEMORY_CHARS)))
    if sources := whole_sources(about):
        lines.append(f"To read it: expand_citation {format_citation(sources[-1])}")
    return "\n".join(lines)


def authors(answer: WhyAnswer) -> str:
    lines = []
    for each in answer["sessions"]:
        about = [
            _when(each["timestamp"]),
            each["session_uid"],
            each["owner"],
            how_it_matched(each),
            each["title"] or "",
        ]
        lines.append(_line(about))
        for passage in each["passages"]:
            lines.append(
                _item([PARTS_OF_WHY[passage["part"]], format_citation(passage["citation"])], passage["preview"])
            )
    return "\n".join(lines) or NO_AUTHOR


def records(citation: Citation, found: Sequence[Record], *, most: int, offset: int) -> str:
    """A range is read from its start until the answer is full. Around one record, all neighbours share the room."""
    is_range = citation["first_sequence"] != citation["last_sequence"]
    share = NEIGHBOUR_CHARS if is_range else min(NEIGHBOUR_CHARS, (ANSWER_CHARS - CITED_CHARS) // len(found))
    items: list[str] = []
    room = ANSWER_CHARS
    for position, record in enumerate(found):
        is_first = record["sequence"] == citation["first_sequence"]
        is_hit = record["cited"] and not is_range
        item = _record(record, CITED_CHARS if is_hit else share, offset if is_first else 0, is_hit=is_hit)
        if is_range and items and (len(item) > room or position == most):
            rest = format_citation({**citation, "first_sequence": record["sequence"]})
            return "\n".join([*filter(None, items), f"To go on: expand_citation {rest}"])
        items.append(item)
        room -= len(item)
    return "\n".join(filter(None, items)) or "These records hold no text."


def _record(record: Record, chars: int, offset: int, *, is_hit: bool) -> str:
    text, end = words_of(record), offset + chars
    if not text and record["kind"] != "tool_call":
        return ""
    place = f"#{record['sequence']}" + (" (cited)" if is_hit else "")
    how = f"offset={end} reads on" if is_hit else "cite this record alone to read on"
    rest = f"\n[{len(text) - end:,} more characters; {how}]" if len(text) > end else ""
    return _item([place, _when(record["timestamp"]), speaker(record)], text[offset:end] + rest)


def _session_heading(hit: Hit) -> str:
    title = shortened(hit["session"]["title"] or "", TITLE_CHARS)
    return _line([_said(hit), *hit["project_ids"], hit["session"]["owner"], title])


def _hit(hit: Hit, chars: int, *, is_dated: bool) -> str:
    terms = hit["explain"]["lexical"]["matched"] if hit["explain"]["lexical"] else []
    labels = [_said(hit) if is_dated else "", hit["role"], format_citation(hit["citation"])]
    item = _item(labels, telling_sentences(hit["preview"], terms, chars))
    fix = hit["fix"]
    return f"{item}\n{_item(['What fixed it', format_citation(fix['citation'])], fix['text'])}" if fix else item


def _digest(about: Session, chars: int = DIGEST_LINE_CHARS) -> str:
    return "\n".join([_summary(about), *(f"  {shortened(line, chars)}" for line in what_it_did(about))])


def _summary(about: Session) -> str:
    title = shortened(about["title"] or "", LABEL_CHARS)
    projects = shortened(", ".join(about["project_ids"]), 2 * LABEL_CHARS)
    return _line(
        [
            _when(about["first_timestamp"]),
            about["session_uid"],
            projects,
            about["branch"] or "",
            about["owner"],
            counted(about["events"], "record"),
            title,
        ]
    )


def _item(labels: Sequence[str], text: str) -> str:
    """Stored text is indented, so that it can't pass for a label."""
    return f"{_line(labels)}\n{indent(text.strip(), '  ')}"


def _line(labels: Sequence[str]) -> str:
    return " | ".join(one_line(label) for label in labels if label)


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}\n[{len(text) - chars:,} more characters]"


def _bounded(hits: Sequence[str]) -> list[str]:
    room = ANSWER_CHARS
    for position, hit in enumerate(hits):
        if (room := room - len(hit) - 1) < 0 and position:
            return [*hits[:position], f"{counted(len(hits) - position, 'weaker hit')} left out for length."]
    return list(hits) or ["Nothing found."]


def _said(hit: Hit) -> str:
    return _when(None if hit["undated"] else hit["timestamp"])


def _when(timestamp: str | None) -> str:
    return f"{timestamp[:16]}Z" if timestamp else "undated"
