"""The passages under consideration, as arrays. Postgres packs them into two byte strings, so no row is parsed."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.passages.store import TERM_ID
from service.passages.traits import Trait
from service.search.sql import ON_SHELVES, array, unseen

REACH = 3  # how many neighbours on each side bear on a passage's score
EPOCH = datetime(2000, 1, 1, tzinfo=UTC)  # Postgres's

# Each column's type as Postgres sends it, and the SQL that sends it.
_FACTS = {
    "id": (">i8", "int8send(id)"),
    "place": (">i8", "int8send(place)"),
    "session": (">i8", "int8send(coalesce(session_id, place))"),  # a memory is a session of its own
    "turn": (">i8", "int8send(coalesce(turn, 0))"),
    "said_at": (">i8", "timestamptz_send(said_at)"),  # microseconds since the epoch
    "fingerprint": (">i8", "int8send(fingerprint)"),
    "speaker": (">i4", "int4send(speaker)"),
    "piece": (">i4", "int4send(coalesce(piece, 0))"),
    "chars": (">i4", "int4send(chars)"),
    "omitted_chars": (">i4", "int4send(omitted_chars)"),
    "term_count": (">i4", f"int4send(length(terms) / {TERM_ID.itemsize})"),
    "voice": (">i2", "int2send(voice)"),
    "traits": (">i2", "int2send(traits)"),
}
_SENT = np.dtype([(name, dtype) for name, (dtype, _) in _FACTS.items()])
_NO_TERMS = np.zeros(0, TERM_ID)

# It leads with one indexed condition behind `OFFSET 0`. That leaves the planner no choice, so the plan is as good right
# after an import as once the table has been analysed.
_PACK = f"""
SELECT string_agg({" || ".join(sql for _, sql in _FACTS.values())}, '') AS facts, string_agg(terms, '') AS terms
FROM (SELECT * FROM passages WHERE {{key}} = ANY({unseen("values", "int8[]")}) OFFSET 0) passage WHERE {ON_SHELVES}
"""


class Pool:
    def __init__(self, facts: NDArray[np.void], terms: NDArray[np.int32] = _NO_TERMS) -> None:
        self.facts = facts
        self.terms = terms  # every passage's, end to end
        self._columns: dict[str, NDArray[np.int64]] = {}

    @classmethod
    def of_facts(cls, packed: bytes) -> Self:
        return cls(np.frombuffer(packed, _SENT))

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, name: str) -> NDArray[np.int64]:
        if name not in self._columns:
            self._columns[name] = self.facts[name].astype(np.int64)
        return self._columns[name]

    def where(self, chosen: NDArray[np.bool_]) -> "Pool":
        return self if chosen.all() else Pool(self.facts[chosen], self.terms[chosen.repeat(self["term_count"])])

    def has(self, trait: Trait) -> NDArray[np.bool_]:
        return self["traits"] & trait.value > 0

    def beside(self, values: NDArray[np.floating], step: int) -> NDArray[np.floating]:
        """For each passage, the value of the one `step` places on, or 0. Passages run along the first axis."""
        return np.asarray(self.each_side(values, [step])[0])

    def each_side(self, values: NDArray[np.floating], steps: list[int]) -> NDArray[np.floating]:
        """`beside` for several steps, along a new first axis."""
        padded = np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])
        return padded.take(self._neighbours[[REACH + step for step in steps]], axis=0)

    @cached_property
    def latest_first(self) -> NDArray[np.intp]:
        return np.lexsort((-self["id"], -self["said_at"]))

    @cached_property
    def sessions(self) -> NDArray[np.intp]:
        """Each passage's, numbered from 0."""
        return np.unique(self["session"], return_inverse=True)[1]

    @cached_property
    def turns(self) -> NDArray[np.intp]:
        return np.unique(self["turn"] * len(self) + self.sessions, return_inverse=True)[1]

    @cached_property
    def _neighbours(self) -> NDArray[np.intp]:
        """The row at each distance from each row, or one past the last."""
        order = np.argsort(self["place"])
        # Places, renumbered so that no gap is wider than it needs to be.
        slots = np.empty(len(self), np.intp)
        slots[order] = REACH + np.diff(self["place"][order], prepend=0).clip(0, REACH + 1).cumsum()
        row_in = np.full(slots.max(initial=0) + REACH + 1, len(self))
        row_in[slots] = np.arange(len(self))
        return row_in.take(np.arange(-REACH, REACH + 1)[:, None] + slots)


def load_pool(db: Db, shelf_ids: Iterable[int], key: Literal["id", "place", "shelf_id"], values: Iterable[int]) -> Pool:
    """The passages on these shelves whose `key` is one of the values."""
    packed = db.one(_PACK.format(key=key), values=array(values), shelf_ids=array(shelf_ids))
    return Pool(np.frombuffer(packed["facts"] or b"", _SENT), np.frombuffer(packed["terms"] or b"", TERM_ID))


def moment(when: datetime) -> int:
    """As `said_at` has it."""
    return (when - EPOCH) // timedelta.resolution
