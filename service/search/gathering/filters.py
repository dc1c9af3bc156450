"""The limits that a request puts on its hits, apart from their projects."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.passages.voices import Voice
from service.search.haystack.sketch.segment import Segment
from service.search.haystack.table import PassageTable, moment
from service.search.understanding.periods import Period


@dataclass(frozen=True)
class Filters:
    """None is no limit, whereas an empty `voices` or `sessions` lets nothing through."""

    since: datetime | None = None
    until: datetime | None = None
    voices: Collection[Voice] | None = None
    sessions: Collection[int] | None = None  # the ids of the only sessions to search
    excluded_sessions: Collection[int] = ()
    passages: Collection[int] | None = None  # the ids of the only passages to search
    role: str | None = None  # as in `Voice.role`
    periods: Collection[Period] = ()  # if there are any, a passage must have been said in one of them

    def admit(self, passages: PassageTable | Segment) -> NDArray[np.bool_]:
        """Which passages take part in the search. The ranker never sees the rest."""
        admitted = np.ones(len(passages), bool)
        if self.since:
            admitted &= passages["said_at"] >= moment(self.since)
        if self.until:
            admitted &= passages["said_at"] <= moment(self.until)
        if self.periods:
            said_at = passages["said_at"]
            admitted &= np.any([(said_at >= moment(start)) & (said_at < moment(end)) for start, end in self.periods], 0)
        if self.voices is not None:
            admitted &= _spoken_in(self.voices, passages)
        if self.sessions is not None:
            admitted &= self._is_kept.take(passages["session"], mode="clip")
        if self.passages is not None:
            admitted &= np.isin(passages["id"], list(self.passages))
        if self.excluded_sessions:
            admitted &= ~self._is_excluded.take(passages["session"], mode="clip")
        return admitted

    def have_role(self, passages: PassageTable | Segment) -> NDArray[np.bool_]:
        """Which passages may be hits. The other roles still take part, so that a question leads to its answer."""
        if self.role is None:
            return np.ones(len(passages), bool)
        return _spoken_in([voice for voice in Voice if voice.role == self.role], passages)

    @cached_property
    def _is_kept(self) -> NDArray[np.bool_]:
        return _flags_by_id(self.sessions or ())

    @cached_property
    def _is_excluded(self) -> NDArray[np.bool_]:
        return _flags_by_id(self.excluded_sessions)


def _spoken_in(voices: Collection[Voice], passages: PassageTable | Segment) -> NDArray[np.bool_]:
    return np.array([voice in voices for voice in Voice]).take(passages["voice"])


def _flags_by_id(ids: Collection[int]) -> NDArray[np.bool_]:
    """True at each of the ids, so that testing a passage costs one lookup however many there are.

    Both ends are false, and an id beyond them is clipped to one or the other.
    """
    flags = np.zeros(max(ids, default=0) + 2, bool)
    flags[list(ids)] = True
    return flags
