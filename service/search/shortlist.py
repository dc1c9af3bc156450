"""Guesses every passage's score from the sketch, so that only the likeliest have to be read and ranked."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.bm25 import saturated
from service.search.filters import Filters
from service.search.matching import wanted_terms
from service.search.phrases import Phrases
from service.search.pool import REACH, Pool
from service.search.query import Query
from service.search.ranking import WEIGHTS
from service.search.scope import Scope
from service.search.signals import nearness_in_time, priors
from service.search.sketch.segment import Segment
from service.search.sketch.signs import Probe

LEADERS = 300
WITH_NEIGHBOURS = 40  # of the leaders
WITH_PHRASES = 100  # enough of those that hold them, at twice the largest `limit`
# About what the ranker gives for the best match by each arm, once the passage's surroundings have had their share.
FOR_WORDS, FOR_MEANING = 8, 5
USUAL_MATCH = 0.6  # of a passage near the top; some priors scale with it
FAINTEST_RELATIVE = 0.25  # related words with less credit are most of the work, and little of the score
EXCLUDED = np.float32(-np.inf)


class Shortlist:
    """Making one does all that needs no vector. Rows run through the scope's segments, end to end."""

    def __init__(self, scope: Scope, query: Query, filters: Filters) -> None:
        self._scope, self._query = scope, query
        self._phrases = Phrases(query) if query.required else None
        self._allowed = self._each(lambda segment: self._allowed_in(segment, filters))
        self._words = self._share_of_best(self._estimate_words())
        self._guess = self._estimate_priors()
        self._guess += FOR_WORDS * self._words

    def places(self, db: Db, vector: Vectors | None) -> set[int]:
        allowed, guess = self._allowed, self._guess
        if (space := self._scope.space) and vector is not None:
            probe = Probe.of(space, vector)
            meaning = self._each(lambda each: each.signs.estimate(probe) if each.signs else np.zeros(len(each), "f4"))
            guess = guess + FOR_MEANING * self._share_of_best(meaning)
        elif not self._phrases:
            allowed = allowed & (self._words > 0)
        guess = np.where(allowed, guess, EXCLUDED)
        if self._phrases:
            return self._holding_phrases(db, self._phrases, guess)
        leaders = self._fact("place", next(self._best_first(guess, LEADERS), np.zeros(0, np.intp)))
        return {*leaders.tolist(), *(leaders[:WITH_NEIGHBOURS, None] + np.arange(-REACH, REACH + 1)).ravel().tolist()}

    def _allowed_in(self, segment: Segment, filters: Filters) -> NDArray[np.bool_]:
        allowed = segment.alive & filters.passed_by(segment)
        return allowed & segment.postings.hold_all(self._phrases.terms, len(segment)) if self._phrases else allowed

    def _estimate_words(self) -> NDArray[np.floating]:
        terms, stands_for, credits = wanted_terms(self._scope)
        telling = credits >= FAINTEST_RELATIVE
        terms, weights = terms[telling], (self._scope.weights[stands_for] * saturated(credits))[telling]
        return self._each(lambda segment: segment.postings.weigh(terms, weights, len(segment)), np.float32)

    def _estimate_priors(self) -> NDArray[np.float32]:
        segments = self._scope.segments
        examples = Pool.of_facts(b"".join(segment.examples.facts.data for segment in segments))
        signals = priors(examples, self._query, self._scope.speakers, np.full(len(examples), USUAL_MATCH))
        scores = np.sum([WEIGHTS[name] * signal for name, signal in signals.items()], axis=0, dtype=np.float32)
        by_segment = iter(np.split(scores, np.cumsum([len(segment.examples) for segment in segments])))
        guess = self._each(lambda segment: next(by_segment).take(segment.example_of))
        if self._query.periods:
            guess += WEIGHTS["named_date"] * self._each(lambda each: nearness_in_time(each["said_at"], self._query))
        return guess

    def _share_of_best(self, scores: NDArray[np.floating]) -> NDArray[np.floating]:
        scores *= self._allowed
        scores /= max(scores.max(), 1e-9)
        return scores

    def _holding_phrases(self, db: Db, phrases: Phrases, guess: NDArray[np.floating]) -> set[int]:
        found: set[int] = set()
        for rows in self._best_first(guess, 2 * WITH_PHRASES):
            place_of = dict(zip(self._fact("id", rows).tolist(), self._fact("place", rows).tolist(), strict=True))
            found.update(map(place_of.__getitem__, phrases.held_among(db, list(place_of))))
            if len(found) >= WITH_PHRASES:
                break
        return found

    def _best_first(self, guess: NDArray[np.floating], batch: int) -> Iterator[NDArray[np.intp]]:
        """Rows in batches that double in size. Of identical passages only the best and latest is among them."""
        depth, done = 2 * batch, 0
        while True:
            lowest = np.partition(guess, -depth)[-depth] if depth < len(guess) else EXCLUDED
            (rows,) = (guess > EXCLUDED if lowest == EXCLUDED else guess >= lowest).nonzero()
            rows = rows[np.lexsort((-self._fact("said_at", rows), -guess[rows]))]
            rows = rows[np.sort(np.unique(self._fact("fingerprint", rows), return_index=True)[1])]
            while done + batch <= len(rows) or (lowest == EXCLUDED and done < len(rows)):
                yield rows[done : done + batch]
                done, batch = done + batch, min(2 * batch, 3200)
            if lowest == EXCLUDED:
                return
            depth *= 8

    def _each(self, column: Callable[[Segment], NDArray[Any]], dtype: type | None = None) -> NDArray[Any]:
        return np.concatenate([column(segment) for segment in self._scope.segments], dtype=dtype)

    def _fact(self, name: str, rows: NDArray[np.intp]) -> NDArray[np.int64]:
        order = rows.argsort()
        in_order = rows[order]
        cuts = in_order.searchsorted(self._starts).tolist()
        values = np.empty(len(rows), np.int64)
        for segment, start, first, last in zip(self._scope.segments, self._starts, cuts, cuts[1:], strict=False):
            if first < last:
                values[order[first:last]] = segment[name][in_order[first:last] - start]
        return values

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *np.cumsum([len(segment) for segment in self._scope.segments]).tolist()]
