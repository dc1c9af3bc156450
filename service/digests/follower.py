"""Follows one edition of a session's records, and gathers what is to be stored about them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Self

from service.actions import kinds
from service.actions.paths import relative_to, repository_of, without_machine_paths
from service.actions.reading import ActionReader
from service.digests.digest import Digest
from service.foundation.content import Json, compact_json
from service.noticing.rules import rules_in
from service.noticing.sightings import Seen, Sighting
from service.noticing.tracking import CommandTracker, Fix

QUOTED_CHARS = 4000


@dataclass
class Findings:
    """What the latest records added."""

    edits: list[tuple[kinds.Changed, str | None]] = field(default_factory=list)  # with the path in the repository
    commits: list[kinds.Committed] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    sightings: dict[tuple[Seen, int], Sighting] = field(default_factory=dict)

    def see(self, sighting: Sighting) -> None:
        """A session has one word on each matter: its latest, unless only an earlier one has the remedy."""
        earlier = self.sightings.get((sighting.kind, sighting.matter))
        if earlier and earlier.details.get("remedy") and not sighting.details.get("remedy"):
            sighting = replace(earlier, at=sighting.at)
        self.sightings[sighting.kind, sighting.matter] = sighting


@dataclass
class Follower:
    reader: ActionReader = field(default_factory=ActionReader)
    digest: Digest = field(default_factory=Digest)
    commands: CommandTracker = field(default_factory=CommandTracker)

    @classmethod
    def load(cls, state: str) -> Self:
        parts = json.loads(state)
        commands = CommandTracker.from_json(parts["commands"])
        return cls(ActionReader(**parts["reader"]), Digest(**parts["digest"]), commands)

    def dump(self) -> str:
        return compact_json(asdict(self))

    def follow(
        self, sequence: int, at: datetime | None, record: Json, projects: Sequence[str], found: Findings
    ) -> None:
        actions = list(self.reader.read(sequence, at, record))
        self.digest.describe(record, self.reader.branch)
        checkouts = self._checkouts(projects) if actions else []
        for action in actions:
            self.digest.follow(_as_quoted(action, checkouts))
            for noticed in self.commands.follow(action, checkouts):
                if isinstance(noticed, Fix):
                    found.fixes.append(noticed)
                else:
                    found.see(noticed)
            match action:
                case kinds.Changed():
                    found.edits.append((action, path := _shown_path(action.path, checkouts)))
                    if path and not action.is_hearsay:
                        self.digest.note_changed(path)
                case kinds.Committed():
                    found.commits.append(action)
                case kinds.Asked():
                    for rule in rules_in(action, opens_the_session=self.digest.requests == 1):
                        found.see(rule)

    def files_changed(self, projects: Sequence[str]) -> list[str]:
        """An edit counts until its result says that it failed, since some producers send no results."""
        unconfirmed = (_shown_path(path, self._checkouts(projects)) for path in self.reader.unconfirmed_paths())
        return list(dict.fromkeys([*self.digest.files, *filter(None, unconfirmed)]))

    def _checkouts(self, projects: Sequence[str]) -> list[str]:
        first = self.reader.first_folder
        return [repository_of(first, projects), *self.reader.worktrees] if first else []


def _as_quoted(action: kinds.Action, checkouts: Sequence[str]) -> kinds.Action:
    """A digest is read on other machines, and quotes only the start of a message."""
    if isinstance(action, kinds.Asked | kinds.Answered):
        return replace(action, text=without_machine_paths(action.text[:QUOTED_CHARS], checkouts))
    return action


def _shown_path(path: str, checkouts: Sequence[str]) -> str | None:
    """None outside the repository, as for the agent's own notes. With no checkout known, the path is as it came."""
    return relative_to(path, checkouts) if checkouts else path
