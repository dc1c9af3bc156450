"""Gives the conversations of a plain file their uids.

An agent's ids are unique. Plain messages have none, or one such as "1" that any other file may use too. So a
conversation is recognised by what it says: it keeps its uid when its file moves, and takes no other's.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

from backstory.client.answers import Standing
from backstory.importing.destination import Destination
from backstory.importing.ledger import Checkpoint, Ledger
from backstory.importing.outlines import Outline, overlap
from backstory.importing.sharing import present_id
from backstory.machine.projects import storable_id
from backstory.transcripts.plain import name_by_place
from backstory.transcripts.records import Session

MAX_OPENING_RECORDS = 8
OURS = ("held", "erased")

_giving_out = threading.Lock()


class Naming:
    """For one file. `outlines` reads it, with or without gists, and is called only for a conversation that is new."""

    def __init__(
        self,
        path: Path,
        project: str | None,
        outlines: Callable[[bool], dict[str, Outline]],
        ledger: Ledger,
        destination: Destination,
    ) -> None:
        self._path, self._project, self._outlines = path, project, outlines
        self._ledger, self._destination = ledger, destination
        self._principal = destination.grant and destination.grant["principal"]
        self._used: dict[str, str] = {}
        self._still_begins = cache(lambda coverage: coverage.begins(path))

    def uid_of(self, session: Session) -> str:
        name = storable_id(session.uid)
        uid = self._ledger.name(self._path, name, self._project)
        if not uid or self._used.get(uid, name) != name:
            # It is missing if it was written a moment ago, after the outlines were made.
            outline = self._outlines(False).get(session.uid)
            known = self._known_uids(outline) if outline else ()
            uid = next((uid for uid in known if uid not in self._used), None)
            with _giving_out:
                uid = uid or (self._new_uid(outline) if outline else name)
                self._ledger.note_name(self._path, name, self._project, uid)
        self._used[uid] = name
        return uid

    def is_erased(self, uid: str) -> bool:
        return "_standings" in vars(self) and self._standings.get(uid) == "erased"

    @cached_property
    def _standings(self) -> dict[str, Standing]:
        outlines = self._outlines(False).values()
        uids = (uid for each in outlines for uid in [*self._candidates(each), *self._sessions_continued_by(each)])
        return self._destination.standings(list(dict.fromkeys(uids)))

    def _candidates(self, outline: Outline) -> list[str]:
        """The uids that it may have been given, in the order in which they are given out."""
        name = storable_id(outline.session.uid)
        if not outline.session.opening:
            return [name, self._variant(name, self._project, outline.digests[0]), self._variant(name, self._path)]
        # Named by its first exchange, or by as much of that as there was.
        length = min(
            len(outline.digests) if outline.first_reply is None else outline.first_reply + 1, MAX_OPENING_RECORDS
        )
        by_content = [
            f"messages-{_short_hash(self._principal, digest)}" for digest in outline.digests[length - 1 :: -1]
        ]
        return [by_content[0], name, self._variant(name, outline.digests[length - 1]), *by_content[1:]]

    def _new_uid(self, outline: Outline) -> str:
        free = (uid for uid in self._candidates(outline)[:3] if uid not in self._standings)
        last_resort = self._variant(outline.session.uid, self._path, self._project, outline.digests[-1])
        return next((uid for uid in free if not self._ledger.is_given_out(uid)), last_resort)

    def _known_uids(self, outline: Outline) -> Iterator[str]:
        name = storable_id(outline.session.uid)
        noted = self._ledger.checkpoint(name)
        is_ours = self._standings.get(name) in OURS
        if outline.session.opening and is_ours and (not noted or noted.path == self._path):
            yield name
        for uid in dict.fromkeys([*self._sessions_continued_by(outline), *self._candidates(outline)]):
            if self._standings.get(uid) in OURS and self._is_same(uid, outline):
                yield uid

    def _sessions_continued_by(self, outline: Outline) -> list[str]:
        """For a conversation without an id: those in the notes that may be it, in a file that has moved."""
        if not (opening := outline.session.opening):
            return []
        by_place = [storable_id(name_by_place(path, opening)) for path in self._former_paths]
        return [*by_place, *self._ledger.sessions_ending_at(outline.digests)]

    @cached_property
    def _former_paths(self) -> list[Path]:
        """Where the first release, which named a conversation after its file, may have read this one."""
        openings = (each.session.opening for each in self._outlines(False).values())
        opening = next(filter(None, openings), "")
        paths = self._ledger.paths_of_first_release()
        return [path for path in paths if self._ledger.checkpoint(storable_id(name_by_place(path, opening)))]

    def _is_same(self, uid: str, outline: Outline) -> bool:
        noted, has_id = self._ledger.checkpoint(uid), not outline.session.opening
        if noted and noted.position.events and self._continues(noted, outline):
            return has_id or not _is_a_chance_likeness(noted, outline, self._path)
        in_same_project = not noted or self._project in (None, present_id(noted.project or "", self._destination.grant))
        if has_id and noted and noted.path == self._path and in_same_project:
            return True
        if stored := self._destination.session(uid):
            detailed = self._outlines(True)[outline.session.uid]
            editions = (source["source_generation"] for source in stored["sources"])
            overlaps = [overlap(detailed, self._destination.records(uid, edition)) for edition in editions]
            if not overlaps or any(each.is_whole_edition or each.is_whole_file for each in overlaps):
                return True
            is_rewritten = any(each.events for each in overlaps) and self._project in (None, *stored["project_ids"])
            return has_id and is_rewritten
        # It was erased, or this token can't read. Where the notes can't tell either, what was erased stays erased.
        if not noted or not noted.path or not noted.position.events:
            return True
        if has_id:
            return in_same_project and noted.opening in (None, outline.digests[0])
        if noted.position.digest:
            return len(outline.digests) < noted.position.events
        if not noted.coverage or noted.coverage.checksum is None:
            has_its_size = noted.coverage and noted.coverage.size == self._path.stat().st_size
            return has_its_size or (noted.path.name == self._path.name and not noted.path.exists())
        return False

    def _continues(self, noted: Checkpoint, outline: Outline) -> bool:
        return noted.position.digest in outline.digests or bool(noted.coverage and self._still_begins(noted.coverage))

    def _variant(self, name: str, *particulars: object) -> str:
        return storable_id(f"{name}~{_short_hash(self._principal, *map(str, particulars))[:8]}")


def _is_a_chance_likeness(noted: Checkpoint, outline: Outline, path: Path) -> bool:
    """Many conversations begin with the same prompt. One that got no further, and is still there, is not this one."""
    has_an_exchange = outline.first_reply is not None and noted.position.events > outline.first_reply
    is_elsewhere = noted.path is not None and noted.path != path and noted.path.exists()
    return is_elsewhere and not has_an_exchange and noted.position.events < len(outline.digests)


def _short_hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
