"""Passages as numpy columns, without their text. Postgres packs them into two byte strings, so no row is parsed."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.passages.genres import Genre
from service.passages.packing import TERM_ID
from service.passages.traits import Trait
from service.passages.voices import Voice

REACH = 3  # how many neighbours on each side bear on a passage's score
POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)

# Each column's type as Postgres sends it, and the SQL that sends it.
_FACTS = {
    "id": (">i8", "int8send(id)"),
    "place": (">i8", "int8send(place)"),  # passages with consecutive places are neighbours
    "session": (">i8", "int8send(coalesce(session_id, place))"),  # a memory counts as a session of its own
    "turn": (">i8", "int8send(coalesce(turn, 0))"),
    "said_at": (">i8", "timestamptz_send(said_at)"),  # see `moment`
    "fingerprint": (">i8", "int8send(fingerprint)"),  # a hash of the text
    "speaker": (">i4", "int4send(speaker)"),
    "piece": (">i4", "int4send(coalesce(piece, 0))"),
    "chars": (">i4", "int4send(chars)"),
    "omitted_chars": (">i4", "int4send(omitted_chars)"),
    "term_count": (">i4", f"int4send(length(terms) / {TERM_ID.itemsize})"),
    "voice": (">i2", "int2send(voice)"),
    "genre": (">i2", "int2send(genre)"),
    "needs_vector": ("?", "boolsend(needs_vector)"),
    "traits": (">i2", "int2send(traits)"),
}
_ROW_LAYOUT = np.dtype([(name, dtype) for name, (dtype, _) in _FACTS.items()])
_NO_TERMS = np.zeros(0, TERM_ID)

# `OFFSET 0` makes Postgres apply the inner, indexed condition first. With no choice left to the planner, the plan is
# as good right after an import as it is once the table has been analysed.
_PACK = f"""
SELECT string_agg({" || ".join(sql for _, sql in _FACTS.values())}, '') AS facts, string_agg(terms, '') AS terms
FROM (SELECT * FROM passages WHERE {{key}} = ANY({unseen("values", "int8[]")}) OFFSET 0) passage
WHERE shelf_id = ANY({unseen("shelf_ids", "int[]")})
"""


class PassageTable:
    """A row for each passage, in no particular order. `table["said_at"]` is a column."""

    def __init__(self, facts: NDArray[np.void], terms: NDArray[np.int32] = _NO_TERMS) -> None:
        self.facts = facts
        self.terms = terms  # every passage's, end to end; `term_count` says how many are whose
        self._columns: dict[str, NDArray[np.int64]] = {}
        self._masks: dict[tuple[str, int], NDArray[np.bool_]] = {}

    @classmethod
    def of_facts(cls, packed: bytes) -> Self:
        return cls(np.frombuffer(packed, _ROW_LAYOUT))

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, name: str) -> NDArray[np.int64]:
        if name not in self._columns:
            self._columns[name] = self.facts[name].astype(np.int64)
        return self._columns[name]

    def where(self, chosen: NDArray[np.bool_]) -> "PassageTable":
        if chosen.all():
            return self
        return PassageTable(self.facts[chosen], self.terms[chosen.repeat(self["term_count"])])

    def terms_of(self, rows: NDArray[np.intp]) -> NDArray[np.int32]:
        """These rows' terms, end to end."""
        counts = self["term_count"][rows]
        positions = (self.term_ends[rows] - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
        return np.asarray(self.terms[positions])

    @cached_property
    def term_ends(self) -> NDArray[np.int64]:
        """Where each passage's terms end in `terms`."""
        return self["term_count"].cumsum()

    def has(self, trait: Trait) -> NDArray[np.bool_]:
        return self._mask("traits", trait.value)

    def is_of(self, genre: Genre) -> NDArray[np.bool_]:
        return self._mask("genre", genre.value)

    def is_in(self, voice: Voice) -> NDArray[np.bool_]:
        return self._mask("voice", voice.value)

    @cached_property
    def is_tool(self) -> NDArray[np.bool_]:
        return self.is_in(Voice.TOOL_CALL) | self.is_in(Voice.TOOL_RESULT)

    def of_neighbours(self, values: NDArray[np.floating], steps: list[int]) -> NDArray[np.floating]:
        """Given a value for each passage, look up its neighbours' values: step -1 is the passage before it.

        The result has one array like `values` for each step, with 0 where the table lacks that neighbour.
        """
        padded = np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])
        return padded.take(self._neighbour_rows[[REACH + step for step in steps]], axis=0)

    @cached_property
    def latest_first(self) -> NDArray[np.intp]:
        return np.lexsort((-self["id"], -self["said_at"]))

    @cached_property
    def sessions(self) -> NDArray[np.intp]:
        """Each passage's session, numbered from 0."""
        return np.unique(self["session"], return_inverse=True)[1]

    @cached_property
    def turns(self) -> NDArray[np.intp]:
        """Each passage's turn, numbered from 0. A turn is a request with all that answers it."""
        return np.unique(self["turn"] * len(self) + self.sessions, return_inverse=True)[1]

    def _mask(self, column: str, value: int) -> NDArray[np.bool_]:
        """Kept, since a small haystack's table serves many searches. Callers must not change it."""
        if (mask := self._masks.get((column, value))) is None:
            mask = self._masks[column, value] = (
                self[column] & value > 0 if column == "traits" else self[column] == value
            )
        return mask

    @cached_property
    def _neighbour_rows(self) -> NDArray[np.intp]:
        """For each step from -REACH to REACH, the row of each passage's neighbour, or `len(self)` if it has none."""
        order = np.argsort(self["place"])
        # Places lie too far apart to index an array, so each gap is narrowed to just beyond a neighbour's reach.
        positions = np.empty(len(self), np.intp)
        positions[order] = REACH + np.diff(self["place"][order], prepend=0).clip(0, REACH + 1).cumsum()
        row_at = np.full(positions.max(initial=0) + REACH + 1, len(self))
        row_at[positions] = np.arange(len(self))
        return row_at.take(np.arange(-REACH, REACH + 1)[:, None] + positions)


def load_table(
    db: Db, shelf_ids: Iterable[int], key: Literal["id", "place", "shelf_id"], values: Iterable[int]
) -> PassageTable:
    """The passages on these shelves whose `key` is one of the values."""
    packed = db.one(_PACK.format(key=key), values=array(values), shelf_ids=array(shelf_ids))
    facts, terms = packed["facts"] or b"", packed["terms"] or b""
    return PassageTable(np.frombuffer(facts, _ROW_LAYOUT), np.frombuffer(terms, TERM_ID))


def moment(when: datetime) -> int:
    """A time in the form of the column `said_at`: microseconds since Postgres's epoch."""
    return (when - POSTGRES_EPOCH) // timedelta.resolution
