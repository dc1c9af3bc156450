"""Which of the best guesses are worth reading from Postgres."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.search.phrases import Phrases
from service.search.ranking import WEIGHTS
from service.search.signals import best_in

# These trade latency against agreement with scoring every passage; `benchmarks.search_scale` measures both.
LEADERS, WITH_NEIGHBOURS = 180, 70
BEST_OF_EACH_ARM = 40  # scores are shares of the best, which must therefore be there
WITH_PHRASES = 60  # above the largest `limit`
# Identical passages give one hit, but each has neighbours of its own, and the best may just have been hidden.
REPEATS, REPEATED_LEADERS = 50, 10
THROUGH_SESSION = 2  # of the guess's weight for words, what stood in for the session's best match


@dataclass(frozen=True)
class Guesses:
    """The passages with the best guesses, best first, and the latest first among equals."""

    facts: dict[str, NDArray[np.int64]]
    guess: NDArray[np.float32]
    words: NDArray[np.float32]
    meaning: NDArray[np.float32]

    @cached_property
    def is_first(self) -> NDArray[np.bool_]:
        """Of the passages with its text."""
        is_first = np.zeros(len(self.guess), bool)
        is_first[np.unique(self.facts["fingerprint"], return_index=True)[1]] = True
        return is_first

    def repeats_of(self, leaders: NDArray[np.intp]) -> NDArray[np.intp]:
        (repeats,) = (~self.is_first).nonzero()
        texts = self.facts["fingerprint"]
        return repeats.compress(np.isin(texts[repeats], texts[leaders[:REPEATED_LEADERS]]))[:REPEATS]


def places_of_leaders(ever_longer: Iterable[Guesses], reach: int) -> set[int]:
    """With so many neighbours on each side of the foremost."""
    for best in ever_longer:
        if len(firsts := np.flatnonzero(best.is_first)) >= LEADERS:
            break
    _, sessions = np.unique(best.facts["session"], return_inverse=True)
    guess = best.guess + WEIGHTS["session"] * best_in(sessions, best.words) - THROUGH_SESSION * best.words
    leaders, *arms = (firsts[np.argsort(-scores[firsts])] for scores in (guess, best.words, best.meaning))
    foremost = np.append(leaders[:WITH_NEIGHBOURS], best.repeats_of(leaders))
    others = np.concatenate([leaders[:LEADERS], *(arm[:BEST_OF_EACH_ARM] for arm in arms)])
    around = best.facts["place"][foremost, None] + np.arange(-reach, reach + 1)
    return {*around.ravel().tolist(), *best.facts["place"][others].tolist()}


def ids_holding(db: Db, phrases: Phrases, ever_longer: Iterable[Guesses]) -> list[int]:
    found: list[int] = []
    tried = 0  # each list starts as the one before it does
    for best in ever_longer:
        ids = best.facts["id"]
        untried = ids[best.is_first][tried:].tolist()
        found += phrases.first_holding(db, untried, WITH_PHRASES - len(found))
        tried += len(untried)
        if len(found) >= WITH_PHRASES:
            break
    return [*found, *ids[best.repeats_of(np.flatnonzero(np.isin(ids, found)))].tolist()]
