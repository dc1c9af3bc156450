"""Picks, from the best guesses, the passages that go on the shortlist. The best of all are called leaders."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.search.gathering.guessing import SESSION_STAND_IN, SESSION_WEIGHT, Estimates
from service.search.gathering.phrases import Phrases
from service.search.scoring.columns import best_in_group

# These trade latency against agreement with scoring every passage; `benchmarks.search_scale` measures both.
LEADERS = 180
LEADERS_WITH_NEIGHBOURS = 70  # a neighbour adds to a leader's score, and may itself be the answer
# The ranker scales its scores by the best match in words and the best in meaning, so those must be on the list too.
BEST_BY_ONE_MEASURE = 40
PHRASE_HOLDERS = 60  # more than the largest `limit` of a search
# Identical passages give one hit, so only the first of them can lead. A few copies of the top leaders are read anyway:
# each has other neighbours, as when one question got several replies, and the first may just have been hidden.
MOST_COPIES, LEADERS_WITH_COPIES = 50, 10


@dataclass(frozen=True)
class BestGuesses:
    """Some passages in the order of their guessed scores: best first, and the latest first among equals."""

    facts: dict[str, NDArray[np.int64]]
    guess: Estimates
    words: Estimates
    meaning: Estimates

    @cached_property
    def is_original(self) -> NDArray[np.bool_]:
        """True for the first passage with each text, and false for its copies."""
        is_original = np.zeros(len(self.guess), bool)
        is_original[np.unique(self.facts["fingerprint"], return_index=True)[1]] = True
        return is_original

    def copies_of(self, leaders: NDArray[np.intp]) -> NDArray[np.intp]:
        (copies,) = (~self.is_original).nonzero()
        texts = self.facts["fingerprint"]
        return copies.compress(np.isin(texts[copies], texts[leaders[:LEADERS_WITH_COPIES]]))[:MOST_COPIES]


def places_to_read(ever_longer: Iterable[BestGuesses], reach: int, breadth: int) -> set[int]:
    """The places of the leaders, and of the `reach` passages before and after each of the top ones.

    `breadth` multiplies how many are taken.
    """
    most, most_by_one = breadth * LEADERS, breadth * BEST_BY_ONE_MEASURE
    for best in ever_longer:
        if len(originals := np.flatnonzero(best.is_original)) >= most:
            break
    # These passages are few enough to find each session's best match, so it replaces its stand-in in the guess.
    _, sessions = np.unique(best.facts["session"], return_inverse=True)
    guess = best.guess + SESSION_WEIGHT * best_in_group(sessions, best.words) - SESSION_STAND_IN * best.words
    leaders, by_words, by_meaning = (
        originals[np.argsort(-scores[originals])] for scores in (guess, best.words, best.meaning)
    )
    with_neighbours = np.append(leaders[: breadth * LEADERS_WITH_NEIGHBOURS], best.copies_of(leaders))
    alone = np.concatenate([leaders[:most], by_words[:most_by_one], by_meaning[:most_by_one]])
    neighbourhoods = best.facts["place"][with_neighbours, None] + np.arange(-reach, reach + 1)
    return {*neighbourhoods.ravel().tolist(), *best.facts["place"][alone].tolist()}


def ids_holding(db: Db, phrases: Phrases, ever_longer: Iterable[BestGuesses]) -> list[int]:
    """The ids of the best guesses whose text really holds the phrases."""
    found: list[int] = []
    tried = 0  # a longer list begins with the shorter one, which need not be checked again
    for best in ever_longer:
        ids = best.facts["id"]
        untried = ids[best.is_original][tried:].tolist()
        found += phrases.first_holding(db, untried, PHRASE_HOLDERS - len(found))
        tried += len(untried)
        if len(found) >= PHRASE_HOLDERS:
            break
    return [*found, *ids[best.copies_of(np.flatnonzero(np.isin(ids, found)))].tolist()]
