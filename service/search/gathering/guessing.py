"""Guesses every passage's score from the sketches alone, with the ranker's own weights.

The sketches know how well a passage's own words and vector match, but not how its neighbours do. So the guess takes
the passage for the best of its turn, and gives it the weight of every signal that its own match would then feed.
"""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from service.index.embedder import Vectors
from service.search.haystack.haystack import Haystack
from service.search.haystack.sketch.segment import MOST_ROWS
from service.search.haystack.sketch.signs import Probe, Signs
from service.search.haystack.table import PassageTable
from service.search.scoring.priors import nearness_in_time, priors
from service.search.scoring.weights import WEIGHTS, WORDS_IN_MATCH
from service.search.threads import second_thread
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

USUAL_MATCH = 0.6  # how well a passage near the top matches, as a share of the best

# Finding each session's best match is too slow to do for every passage. At first a passage's own words stand in for
# it, at a discount, and `leaders.py` puts the real thing in their place among the best guesses.
SESSION_WEIGHT = WEIGHTS["session"] + WORDS_IN_MATCH * WEIGHTS["conversation"]
SESSION_STAND_IN = USUAL_MATCH * SESSION_WEIGHT
_FOR_EITHER = WEIGHTS["overlap"] * USUAL_MATCH / 2
FOR_WORDS = (
    sum(WEIGHTS[name] for name in ("words", "coverage", "keywords"))
    + WORDS_IN_MATCH * WEIGHTS["turn"]
    + SESSION_STAND_IN
    + _FOR_EITHER
)
FOR_MEANING = (
    sum(WEIGHTS[name] for name in ("meaning", "nearby_meaning"))
    + (1 - WORDS_IN_MATCH) * (WEIGHTS["turn"] + USUAL_MATCH * WEIGHTS["conversation"])
    + _FOR_EITHER
)

# The ranker gives less for each further word that is related to one keyword, but a sketch can only add them all up. So
# here they get a share of their credit. The faintest are left out, since they are most of the work and change little.
RELATIVES_SHARE, FAINTEST_RELATIVE = 0.35, 0.25

Estimates = NDArray[np.float32]  # one for each row of the haystack's segments, end to end


def estimate_words(haystack: Haystack, keywords: Keywords) -> Estimates:
    terms, keyword, credit = keywords.sought
    weights = keywords.weights[keyword] * np.where(credit == 1, 1, RELATIVES_SHARE * credit)
    terms, weights = terms[credit >= FAINTEST_RELATIVE], weights[credit >= FAINTEST_RELATIVE]
    scores = [segment.postings.weigh(terms, weights, len(segment)) for segment in haystack.segments]
    return np.concatenate(scores, dtype=np.float32)


def estimate_meaning(haystack: Haystack, vector: Vectors) -> Estimates:
    assert haystack.space is not None
    probe, starts = Probe.of(haystack.space, vector), haystack.segment_starts
    estimates = np.zeros(starts[-1], np.float32)
    segments = zip(haystack.segments, starts, strict=False)
    # Both threads draw from this one iterator, so each segment is scanned once, by whichever is free.
    unscanned = iter([(each.signs, estimates[start : start + len(each)]) for each, start in segments if each.signs])
    helper = second_thread().submit(_scan, unscanned, probe) if len(estimates) > MOST_ROWS else None
    _scan(unscanned, probe)
    if helper:
        helper.result()
    return estimates


def estimate_priors(haystack: Haystack, query: Query, keywords: Keywords) -> Estimates:
    """Only each segment's few examples are scored, and every passage takes the score of the example that it is like."""
    segments = haystack.segments
    examples = PassageTable.of_facts(b"".join(segment.examples for segment in segments))
    signals = priors(examples, query, keywords.speakers, np.full(len(examples), USUAL_MATCH))
    weights = np.array([WEIGHTS.get(name, 0) for name in signals], np.float32)
    scores = weights @ np.array(list(signals.values()), np.float32)
    firsts = accumulate((segment.example_count for segment in segments), initial=0)
    estimates: Estimates = np.concatenate(
        [scores[first:].take(segment.example_of) for segment, first in zip(segments, firsts, strict=False)]
    )
    if query.periods:
        in_time = [nearness_in_time(segment["said_at"], query) for segment in segments]
        estimates += WEIGHTS["named_date"] * np.concatenate(in_time)
    return estimates


def _scan(unscanned: Iterator[tuple[Signs, Estimates]], probe: Probe) -> None:
    for signs, estimates in unscanned:
        signs.estimate(probe, out=estimates)
