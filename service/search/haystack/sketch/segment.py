"""The sketch of a batch of one shelf's passages. It never changes, so searches read it without a lock."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.search.haystack.sketch.pairs import Pairs
from service.search.haystack.sketch.postings import Postings
from service.search.haystack.sketch.signs import Signs
from service.search.haystack.sketch.vocabulary import Vocabulary
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import PassageTable

MOST_ROWS = 1 << 15  # few enough to load again in a moment, and to scan within the processor's cache

KEPT_FACTS = ("id", "place", "session", "said_at", "fingerprint")


@dataclass(frozen=True)
class Segment:
    facts: NDArray[np.int64]  # a row for each of `KEPT_FACTS`
    alive: NDArray[np.bool_]  # false once a passage has gone, or has changed and is in a newer segment
    # Many passages have the same speaker, voice, genre and traits, and about the same length, and so the same priors.
    # Those facts are kept for one example of each such group, and `example_of` gives each passage's example.
    examples: bytes  # as `PassageTable.of_facts` reads them
    example_count: int
    example_of: NDArray[np.uint16]
    postings: Postings
    pairs: Pairs
    vocabulary: Vocabulary
    signs: Signs | None

    @classmethod
    def load(cls, db: Db, table: PassageTable, space: VectorSpace | None) -> Self:
        _, first, example_of = np.unique(_likeness(table), return_index=True, return_inverse=True)
        return cls(
            facts=np.array([table[name] for name in KEPT_FACTS]),
            alive=np.ones(len(table), bool),
            examples=table.facts[first].tobytes(),
            example_count=len(first),
            example_of=example_of.astype(np.uint16),
            postings=Postings.of(table),
            pairs=Pairs.load(db, table),
            vocabulary=Vocabulary.load(db, table),
            signs=Signs.load(db, table, space) if space else None,
        )

    def __len__(self) -> int:
        return len(self.alive)

    def __getitem__(self, name: str) -> NDArray[np.int64]:
        if name in KEPT_FACTS:
            return np.asarray(self.facts[KEPT_FACTS.index(name)])
        return PassageTable.of_facts(self.examples)[name].take(self.example_of)

    def without(self, ids: NDArray[np.int64]) -> Self:
        """A copy in which these passages are no longer alive."""
        lowest, highest = self._id_range
        within = ids[(ids >= lowest) & (ids <= highest)]
        if not len(within) or not (gone := np.isin(self["id"], within) & self.alive).any():
            return self
        alive = self.alive & ~gone
        return replace(self, alive=alive, postings=self.postings.keeping(alive))

    @cached_property
    def _id_range(self) -> tuple[int, int]:
        return self["id"].min(), self["id"].max()

    @cached_property
    def passages(self) -> int:
        return int(self.alive.sum())

    @cached_property
    def vectors(self) -> int:
        return int((self.alive & self.signs.embedded).sum()) if self.signs else 0

    @cached_property
    def speakers(self) -> frozenset[int]:
        return frozenset(np.unique(self["speaker"][self.alive]).tolist())

    @cached_property
    def size_in_bytes(self) -> int:
        held = (
            value for part in (self, self.postings, self.pairs, self.signs) if part for value in vars(part).values()
        )
        arrays = sum(value.nbytes for value in held if isinstance(value, np.ndarray))
        return arrays + len(self.examples) + len(self.vocabulary.words)


def _likeness(table: PassageTable) -> NDArray[np.int64]:
    """A number that is equal for passages that can share an example. It packs all that `scoring.priors` looks at."""
    lengths = np.log2([np.minimum(table["chars"], 400) + 50, table["chars"] + table["omitted_chars"] + 1000])
    likeness = table["speaker"] << 10 | table["traits"]
    for small in (table["genre"], table["voice"] * 2 + (table["piece"] > 0), *(2 * lengths).astype(np.int64)):
        likeness = likeness << 5 | np.minimum(small, 31)
    return likeness
