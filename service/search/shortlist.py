"""Guesses every passage's score from the sketch, so that only the likeliest have to be read and ranked."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.passages.voices import Voice
from service.search.filters import Filters
from service.search.helpers import meanwhile
from service.search.leaders import Guesses, ids_holding, places_of_leaders
from service.search.matching import wanted_terms
from service.search.phrases import Phrases
from service.search.pool import REACH, Pool, load_pool
from service.search.query import Query
from service.search.ranking import WEIGHTS
from service.search.scope import Scope
from service.search.signals import nearness_in_time, priors
from service.search.sketch.segment import KEPT_FACTS, MOST_ROWS, Segment
from service.search.sketch.signs import Probe

CONSIDERED = 1500  # of the best guesses, at first
SAMPLE_ONE_IN = 8  # of the guesses, to find the score that about so many exceed

# About what the ranker gives for the best match by each arm, over all the signals that the match feeds.
FOR_WORDS, FOR_MEANING = 7, 3.5
USUAL_MATCH = 0.6  # of a passage near the top; some priors scale with it
# The ranker stops counting relatives as they add up, and the sketch does not. The faint ones are most of the work.
RELATIVES_SHARE, FAINTEST_RELATIVE = 0.35, 0.25
EXCLUDED = -np.inf


class Shortlist:
    """Making one does all that needs no vector. Its rows run through the scope's segments, end to end."""

    def __init__(self, scope: Scope, query: Query, filters: Filters) -> None:
        self._scope, self._query, self._segments = scope, query, scope.segments
        self._reach = 0 if all(voice.is_memory for voice in filters.voices or Voice) else REACH
        self._starts = list(accumulate(map(len, scope.segments), initial=0))
        self._phrases = Phrases(query) if query.required else None
        self._allowed = self._each(lambda segment: segment.alive & filters.passed_by(segment))
        if self._phrases:
            self._allowed &= self._each(self._phrases.may_be_in)
        self._words = self._share_of_best(self._estimate_words())
        self._without_meaning = self._estimate_priors()
        self._without_meaning += FOR_WORDS * self._words
        self._without_meaning[~self._allowed] = EXCLUDED

    def read(self, db: Db, vector: Vectors | None) -> Pool:
        if self._scope.space and vector is not None:
            meaning = self._share_of_best(self._estimate_meaning(Probe.of(self._scope.space, vector)))
            guess = meaning * np.float32(FOR_MEANING)
            guess += self._without_meaning
        else:
            meaning = np.zeros_like(self._words)
            guess = np.where((self._words > 0) | bool(self._phrases), self._without_meaning, EXCLUDED)
        lists = self._ever_longer_lists(guess, meaning)
        if self._phrases:
            return load_pool(db, self._scope.shelf_ids, "id", ids_holding(db, self._phrases, lists))
        return load_pool(db, self._scope.shelf_ids, "place", places_of_leaders(lists, self._reach))

    def _estimate_words(self) -> NDArray[np.float32]:
        terms, stands_for, credits = wanted_terms(self._scope)
        weights = self._scope.weights[stands_for] * np.where(credits == 1, 1, RELATIVES_SHARE * credits)
        telling = credits >= FAINTEST_RELATIVE
        terms, weights = terms[telling], weights[telling]
        return self._each(lambda segment: segment.postings.weigh(terms, weights, len(segment)), np.float32)

    def _estimate_meaning(self, probe: Probe) -> NDArray[np.float32]:
        estimates = np.zeros(self._starts[-1], np.float32)
        unclaimed = iter(
            [(each.signs, start) for each, start in zip(self._segments, self._starts, strict=False) if each.signs]
        )

        def scan() -> None:
            for signs, start in unclaimed:
                signs.estimate(probe, out=estimates[start : start + len(signs.embedded)])

        finished = meanwhile(scan, if_=len(estimates) > MOST_ROWS)
        scan()
        finished()
        return estimates

    def _estimate_priors(self) -> NDArray[np.float32]:
        examples = Pool.of_facts(b"".join(segment.examples for segment in self._segments))
        signals = priors(examples, self._query, self._scope.speakers, np.full(len(examples), USUAL_MATCH))
        weights = np.array([WEIGHTS[name] for name in signals], np.float32)
        scores = weights @ np.array(list(signals.values()), np.float32)
        firsts = accumulate((segment.example_count for segment in self._segments), initial=0)
        guess = self._each(lambda segment: scores[next(firsts) :].take(segment.example_of))
        if self._query.periods:
            guess += WEIGHTS["named_date"] * self._each(lambda each: nearness_in_time(each["said_at"], self._query))
        return guess

    def _share_of_best(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        if not self._allowed.all():
            scores *= self._allowed
        best = scores.max()
        scores *= 1 / best if best > 1e-6 else 0
        return scores

    def _ever_longer_lists(self, guess: NDArray[np.float32], meaning: NDArray[np.float32]) -> Iterator[Guesses]:
        """The last has every passage that is allowed."""
        sample, length, bar = guess[::SAMPLE_ONE_IN], CONSIDERED, np.inf
        while bar > EXCLUDED:
            below = len(sample) - length // SAMPLE_ONE_IN
            bar = np.partition(sample, below).item(below) if below > 0 else EXCLUDED
            (rows,) = (guess >= bar if bar > EXCLUDED else guess > EXCLUDED).nonzero()
            facts = self._facts(rows)
            order = np.lexsort((-facts["said_at"], -guess[rows]))
            rows, facts = rows[order], {name: column[order] for name, column in facts.items()}
            yield Guesses(facts, guess[rows], self._words[rows], meaning[rows])
            length *= 6

    def _each(self, column: Callable[[Segment], NDArray[Any]], dtype: type | None = None) -> NDArray[Any]:
        return np.concatenate([column(segment) for segment in self._segments], dtype=dtype)

    def _facts(self, rows: NDArray[np.intp]) -> dict[str, NDArray[np.int64]]:
        """`rows` ascend."""
        spans = zip(self._segments, self._starts, pairwise(rows.searchsorted(self._starts).tolist()), strict=False)
        tables = [segment.facts.take(rows[first:last] - start, axis=1) for segment, start, (first, last) in spans]
        return dict(zip(KEPT_FACTS, np.concatenate(tables, axis=1), strict=True))
