"""The few hundred passages of a large haystack that are likeliest to rank best. Only these are read from Postgres."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.passages.voices import Voice
from service.search.gathering import guessing
from service.search.gathering.filters import Filters
from service.search.gathering.guessing import Estimates
from service.search.gathering.leaders import BestGuesses, ids_holding, places_to_read
from service.search.gathering.phrases import Phrases
from service.search.haystack.haystack import Haystack
from service.search.haystack.sketch.segment import KEPT_FACTS
from service.search.haystack.table import REACH, PassageTable, load_table
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

FIRST_LIST, LIST_GROWTH = 1500, 6  # how many of the best guesses are looked at, and how that grows if they are too few
# Among more passages than this, more of them nearly tie, and the guessing costs so much that a longer list adds little.
VERY_MANY = 250_000
SAMPLE_ONE_IN = 8  # a sample of the guesses is enough to find the bar that about so many of them clear
EXCLUDED = -np.inf  # the guess for a passage that must not be listed


class Shortlist:
    """Making one does all the guessing that needs no vector, and `read` does the rest."""

    def __init__(self, haystack: Haystack, query: Query, keywords: Keywords, filters: Filters) -> None:
        self._haystack, self._filters = haystack, filters
        self._breadth = 2 if haystack.passages > VERY_MANY else 1
        self._phrases = Phrases(query) if query.required else None
        self._allowed = np.concatenate([segment.alive & filters.admit(segment) for segment in haystack.segments])
        if self._phrases:
            self._allowed &= np.concatenate([self._phrases.may_be_in(segment) for segment in haystack.segments])
        self._words = self._share_of_best(guessing.estimate_words(haystack, keywords))
        self._without_meaning = guessing.estimate_priors(haystack, query, keywords)
        self._without_meaning += guessing.FOR_WORDS * self._words
        self._without_meaning[~self._allowed] = EXCLUDED

    def read(self, db: Db, vector: Vectors | None) -> PassageTable:
        guess, meaning = self._guess(vector)
        shelf_ids, of_role = self._haystack.shelf_ids, self._only_of_role(guess)
        if self._phrases:
            holding = ids_holding(db, self._phrases, self._ever_longer_lists(of_role, meaning))
            return load_table(db, shelf_ids, "id", holding)
        # Memories have no neighbours.
        reach = 0 if all(voice.is_memory for voice in self._filters.voices or Voice) else REACH
        places = places_to_read(self._ever_longer_lists(of_role, meaning), reach, self._breadth)
        if self._filters.role:
            # The best passages of other roles can't be hits, but the replies beside them can.
            places |= places_to_read(self._ever_longer_lists(guess, meaning), reach, self._breadth)
        return load_table(db, shelf_ids, "place", places)

    def _guess(self, vector: Vectors | None) -> tuple[Estimates, Estimates]:
        """Each passage's guessed score, and how near its meaning is as a share of the nearest."""
        if self._haystack.space is None or vector is None:
            has_a_claim = (self._words > 0) | bool(self._phrases or self._filters.periods)
            return np.where(has_a_claim, self._without_meaning, EXCLUDED), np.zeros_like(self._words)
        meaning = self._share_of_best(guessing.estimate_meaning(self._haystack, vector))
        guess = meaning * np.float32(guessing.FOR_MEANING)
        guess += self._without_meaning
        return guess, meaning

    def _only_of_role(self, guess: Estimates) -> Estimates:
        if self._filters.role is None:
            return guess
        have_role = np.concatenate([self._filters.have_role(segment) for segment in self._haystack.segments])
        return np.where(have_role, guess, EXCLUDED)

    def _share_of_best(self, scores: Estimates) -> Estimates:
        """Scale the scores so that the best that is allowed is 1. It works in place, since they can be many."""
        if not self._allowed.all():
            scores *= self._allowed
        best = scores.max()
        scores *= 1 / best if best > 1e-6 else 0
        return scores

    def _ever_longer_lists(self, guess: Estimates, meaning: Estimates) -> Iterator[BestGuesses]:
        """The best guesses, then more of them, and in the end all that are not excluded.

        The first list is nearly always enough. It falls short if it is full of copies, or if few hold the phrase.
        """
        sample, length, bar = guess[::SAMPLE_ONE_IN], FIRST_LIST * self._breadth**2, np.inf
        while bar > EXCLUDED:
            below = len(sample) - length // SAMPLE_ONE_IN
            bar = np.partition(sample, below).item(below) if below > 0 else EXCLUDED
            (rows,) = (guess >= bar if bar > EXCLUDED else guess > EXCLUDED).nonzero()
            facts = self._facts(rows)
            order = np.lexsort((-facts["said_at"], -guess[rows]))
            rows, facts = rows[order], {name: column[order] for name, column in facts.items()}
            yield BestGuesses(facts, guess[rows], self._words[rows], meaning[rows])
            length *= LIST_GROWTH

    def _facts(self, rows: NDArray[np.intp]) -> dict[str, NDArray[np.int64]]:
        """Collect these rows' facts from the segments that they lie in. The rows must be in ascending order."""
        starts = self._haystack.segment_starts
        spans = zip(self._haystack.segments, starts, pairwise(rows.searchsorted(starts).tolist()), strict=False)
        parts = [segment.facts.take(rows[first:last] - start, axis=1) for segment, start, (first, last) in spans]
        return dict(zip(KEPT_FACTS, np.concatenate(parts, axis=1), strict=True))
