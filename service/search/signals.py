"""What speaks for each passage in a pool. Every signal is a column of numbers of about unit size."""

from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from service.passages.traits import Trait
from service.passages.voices import Voice
from service.search.cues import Cue
from service.search.matching import Matches
from service.search.nearness import Nearness
from service.search.pool import Pool, moment
from service.search.query import Query
from service.search.scope import Scope

Column = NDArray[np.floating]
Signals = dict[str, NDArray[np.floating] | NDArray[np.bool_]]

# How much of a word's credit carries over from the neighbour at each distance.
CARRY = {-3: 0.4, -2: 0.7, -1: 0.8, 0: 1, 1: 0.6, 2: 0.5, 3: 0.3}
_CARRIED_SHARES = np.array(list(CARRY.values()), np.float32)[:, None, None]
TOLD_WITHIN = timedelta(days=7)  # what happened on a day is often told of a little later
FADED_AFTER = 6  # times that


def read_signals(pool: Pool, scope: Scope, query: Query, matches: Matches, nearness: Nearness) -> Signals:
    words = _relative(matches.loose @ scope.weights)
    meaning = _relative(np.nan_to_num(nearness.centred))
    match = np.where(np.isnan(nearness.centred), words, (words + meaning) / 2)
    return {
        "meaning": meaning,
        **_surroundings(pool, scope, matches, match),
        "named_date": nearness_in_time(pool["said_at"], query),
        **priors(pool, query, scope.speakers, match),
    }


def priors(pool: Pool, query: Query, speakers: list[int], match: Column) -> Signals:
    """The signals that depend on what kind of passage it is. `speakers` are those that the query names."""
    return _who_spoke(pool, query, speakers, match) | _wording(pool, query)


def nearness_in_time(said_at: NDArray[np.int64], query: Query) -> Column:
    """1 within a period that the query names, and fading afterwards."""
    nearness = np.zeros(len(said_at), np.float32)
    told_within = TOLD_WITHIN // timedelta.resolution
    for start, end in query.periods:
        (rows,) = ((said_at >= moment(start)) & (said_at < moment(end) + FADED_AFTER * told_within)).nonzero()
        late = np.maximum(said_at[rows] - moment(end), 0) / told_within
        nearness[rows] = np.maximum(nearness[rows], np.exp(-late, dtype=np.float32))
    return nearness


def _surroundings(pool: Pool, scope: Scope, matches: Matches, match: Column) -> Signals:
    carried = pool.each_side(matches.loose, list(CARRY))
    carried *= _CARRIED_SHARES
    in_window = carried.max(axis=0)
    return {
        "keywords": _relative(in_window @ scope.weights),
        "turn": best_in(pool.turns, match),
        "session": best_in(pool.sessions, _relative(matches.exact @ scope.weights)),
    }


def _who_spoke(pool: Pool, query: Query, speakers: list[int], match: Column) -> Signals:
    named = np.zeros(len(pool))
    for speaker in speakers:
        named[pool["speaker"] == speaker] = 1 if speaker == speakers[0] else 0.6
    user = pool["voice"] == Voice.USER.value
    tool = (pool["voice"] == Voice.TOOL_CALL.value) | (pool["voice"] == Voice.TOOL_RESULT.value)
    return {
        "named_speaker": named * (1 - match / 2),
        "own_words": user * (len(query.cues & {Cue.ABOUT_ME, Cue.MY_PAST}) / 2) * np.sqrt(match),
        "standing_rule": (user & pool.has(Trait.RULE)) * (1 if Cue.ADVICE in query.cues else 0.3),
        "tool": tool,
        "tool_asked_for": tool & (Cue.TOOL in query.cues),
    }


def _wording(pool: Pool, query: Query) -> Signals:
    return {
        "time_asked_for": pool.has(Trait.TIME) & (Cue.TIME in query.cues),
        "names": pool.has(Trait.NAME) * (1 if Cue.NAME in query.cues else 0.3),
        "substance": np.log1p(np.minimum(pool["chars"], 400) / 50),
        "long_message": np.log1p(np.minimum(pool["chars"] + pool["omitted_chars"], 20_000) / 1000),
        "continuation": pool["piece"] > 0,
    }


def _relative(scores: Column) -> Column:
    """As a share of the best, which is the same whether the pool is the whole scope or only its top."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9))


def best_in(groups: NDArray[np.intp], scores: Column) -> Column:
    best = np.zeros_like(scores)
    np.maximum.at(best, groups, scores)
    return best[groups]
