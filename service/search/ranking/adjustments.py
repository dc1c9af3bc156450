"""Rules that move a few of the best candidates, after the signals have been weighed. None of them is fitted."""

import numpy as np
from numpy.typing import NDArray

from service.passages.genres import Genre
from service.passages.traits import Trait
from service.passages.voices import Voice
from service.search.gathering.candidates import Candidates
from service.search.haystack.table import PassageTable
from service.search.understanding.cues import Cue
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

Scores = NDArray[np.float64]

NEAR_TIE = 0.5  # about 4% of a good hit's score
ECHO_PENALTY, COPY_PENALTY = 12, 3
SPREAD_OF_A_DAY, SPREAD_OF_A_COURSE = 3, 0.6  # the penalty for each better passage of the same session
ECHO_COVERAGE, ECHO_LENGTH = (
    0.75,
    2.5,
)  # it holds this share of the query's terms, and is at most this many times as long
ON_THE_SUBJECT, LEAD_OVER_SCRIPTS = 0.45, 3  # a cosine, and a score
COMPARED = 30  # how many of the best are compared with each other
SHARED_BY_COPIES, FEWEST_TERMS_OF_A_COPY = 0.85, 20
_TERM_BITS = 1024


def against_echoes(candidates: Candidates, query: Query, keywords: Keywords) -> Scores:
    """A turn that asks what the query asks, and has no answer yet, is most likely the very turn that is searching."""
    table, penalty = candidates.table, np.zeros(len(candidates.table))
    if Cue.QUESTION not in query.cues or len(keywords.terms) < 2:
        return penalty
    is_brief = table["term_count"] <= ECHO_LENGTH * len(keywords.terms)
    (asking,) = (table.is_in(Voice.USER) & table.has(Trait.QUESTION) & is_brief).nonzero()
    echoes = asking[(candidates.matches.exact[asking] > 0).sum(axis=1) >= ECHO_COVERAGE * len(keywords.terms)]
    if len(echoes):
        is_answer = table.is_in(Voice.ASSISTANT) & ~table.is_of(Genre.REMARK) & ~table.has(Trait.PROMISE)
        unanswered = np.setdiff1d(table.turns[echoes], table.turns[is_answer])
        penalty[np.isin(table.turns, unanswered) & ~table.is_tool] = -ECHO_PENALTY
    return penalty


def against_scripts(candidates: Candidates, scores: Scores, fits: NDArray[np.bool_]) -> Scores:
    """Where a person's session is on the subject, it comes first, however well a script's repeats the query's words.

    A scripted session that used tools is spared: it did work of its own, and some apps make people look like scripts.
    """
    table = candidates.table
    if not (scripted := table.has(Trait.SCRIPTED)).any():
        return np.zeros(len(scores))
    only_talks = scripted & ~np.isin(table.sessions, table.sessions[~table.is_of(Genre.MESSAGE)])
    is_near = (candidates.nearness.cosine >= ON_THE_SUBJECT) & candidates.matches.exact.any(axis=1)
    if not (rivals := fits & ~scripted & is_near).any() or not only_talks.any():
        return np.zeros(len(scores))
    return np.where(only_talks, min(scores[rivals].max() - LEAD_OVER_SCRIPTS - scores[only_talks].max(), 0), 0.0)


def for_the_latest(table: PassageTable, scores: Scores, fits: NDArray[np.bool_]) -> Scores:
    """A correction scores about the same as what it corrects. So when the best nearly tie, the latest wins."""
    bonus = np.zeros(len(scores))
    (tied,) = (fits & (scores > scores.max(initial=-np.inf, where=fits) - NEAR_TIE)).nonzero()
    said_at = table["said_at"][tied]
    if len(tied) and said_at.min() < said_at.max():
        bonus[tied[said_at == said_at.max()]] = NEAR_TIE
    return bonus


def against_near_copies(table: PassageTable, best_first: NDArray[np.intp]) -> Scores:
    """A plan is proposed, approved and handed on, and a test prints much the same each time. Once is enough."""
    penalty, rows = np.zeros(len(table)), best_first[:COMPARED]
    rows = rows[table["term_count"][rows] >= FEWEST_TERMS_OF_A_COPY]
    if len(rows) < 2:
        return penalty
    held = np.zeros((len(rows), _TERM_BITS), bool)
    held[np.arange(len(rows)).repeat(table["term_count"][rows]), table.terms_of(rows) % _TERM_BITS] = True
    bits = np.packbits(held, axis=1).view(np.uint64)
    shared = np.bitwise_count(bits[:, None] & bits).sum(axis=2)
    together = shared.diagonal()[:, None] + shared.diagonal() - shared
    penalty[rows[np.tril(shared >= SHARED_BY_COPIES * together, -1).any(axis=1)]] = -COPY_PENALTY
    return penalty


def against_repeated_sessions(table: PassageTable, best_first: NDArray[np.intp], spread: float) -> Scores:
    """For an account of a day, or of how something went, a little from each session says more than much from one."""
    penalty, by_session = np.zeros(len(table)), best_first[np.argsort(table.sessions[best_first], kind="stable")]
    sessions = table.sessions[by_session]
    penalty[by_session] = -spread * (np.arange(len(sessions)) - sessions.searchsorted(sessions))
    return penalty
