"""Where sessions took place, and so which are left out. A subagent goes by the session that started it."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cache
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple, cast

from backstory.errors import BackstoryError
from backstory.machine.notes import Notes
from backstory.machine.projects import Place, place_of
from backstory.transcripts.locations import codex_folder
from backstory.transcripts.records import Session
from backstory.transcripts.transcript import Entry, Transcript

FOLDERS_UP = 5  # how far above a subagent's file its parent's may lie


class Start(NamedTuple):
    folder: str | None
    remote: str | None
    parent: str | None


class Origins:
    def __init__(self) -> None:
        self.place_of = cache(place_of)
        self._starts: dict[str, Start | None] = {}

    def survey(self, files: Iterable[Path]) -> dict[Path, Entry]:
        """Look at how each file begins, before any is sent: one may reveal an opt-out that covers another."""
        openings = {file: entry for file in files if (entry := _first_entry(file))}
        for entry in openings.values():
            self._starts[entry.session.uid] = Start(entry.folder, entry.remote, entry.session.parent)
            with suppress(BackstoryError, OSError):  # It is reported when the file is imported.
                self.is_left_out(entry)
        self.place_of.cache_clear()
        return openings

    def is_left_out(self, entry: Entry) -> bool:
        return bool(entry.folder) and self.place_of(entry.folder, entry.remote) is None

    def places_of(self, first: Entry, path: Path) -> list[Place] | None:
        """Where a session and its ancestors began, the eldest first. None if any of those folders has opted out."""
        uid, start = first.session.uid, Start(first.folder, first.remote, first.session.parent)
        self._starts[uid] = start
        places = [self.place_of(*each[:2]) for each in [start, *self._ancestors(first.session, path)] if each.folder]
        if None in places or any(place and place.sharing == "refused" for place in places):
            # This is noted for its subagents, whose files may outlast its own.
            Notes("guarded-sessions").jot(uid, list(start))
        return None if None in places else list(filter(None, reversed(places)))

    def eldest(self, session: Session, path: Path) -> tuple[str, int]:
        """The session that it all began with, and how many levels lie between."""
        uids = [session.uid, session.parent, *(start.parent for start in self._ancestors(session, path))]
        line = list(filter(None, uids))
        return line[-1], len(line) - 1

    def _ancestors(self, session: Session, path: Path) -> Iterator[Start]:
        seen, uid = {session.uid}, session.parent
        while uid and uid not in seen and (start := self._start_of(uid, path)):
            yield start
            seen.add(uid)
            uid = start.parent

    def _start_of(self, uid: str, near: Path) -> Start | None:
        if uid not in self._starts:
            noted = Notes("guarded-sessions").get(uid)
            entries = filter(None, map(_first_entry, _files_named_after(uid, near)))
            found = (
                Start(each.folder, each.remote, each.session.parent) for each in entries if each.session.uid == uid
            )
            self._starts[uid] = Start(*noted) if noted else next(found, None)
        return self._starts[uid]


def _files_named_after(uid: str, near: Path) -> Iterator[Path]:
    if not uid.replace("-", "").replace("_", "").isalnum():
        return
    for folder in near.parents[:FOLDERS_UP]:
        yield from folder.glob(f"*{escape(uid[:8])}*.json*")  # Gemini keeps only so much of the id.
    for folder in dict.fromkeys([*near.parents[3:4], codex_folder() / "sessions"]):
        yield from folder.glob(f"[0-9]*/*/*/rollout-*{escape(uid)}*")
    yield from codex_folder().glob(f"archived_sessions/rollout-*{escape(uid)}*")


def _first_entry(file: Path) -> Entry | None:
    with suppress(BackstoryError, OSError):  # It is reported when the file is imported.
        if file.is_file():
            with closing(cast(Any, Transcript(file.resolve()).entries(lambda _: None))) as entries:
                return cast(Entry | None, next(entries, None))
    return None
