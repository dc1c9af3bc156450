"""What speaks for each candidate, by its content. `scoring/priors.py` adds who said it and what kind of passage it is.

Keyword scores are BM25, with part credit for related words where they are `loose`. Both they and the vector scores are
taken as a share of the query's best. Conversation and tool traffic are separate lanes, so a reply's neighbour is the
message that it answers, whatever tools ran between. A memory has no neighbours, and is its own turn and session.

These were tried, and helped no held-out set by more than noise: BM25 of a whole turn or session, the nearness of
keywords to each other, a second search by the first hits' vectors, and a limit on hits from one record or turn.
"""

import numpy as np

from service.passages.traits import Trait
from service.search.gathering.candidates import Candidates
from service.search.haystack.table import PassageTable
from service.search.scoring.columns import Column, Signals, best_in_group, share_of_best
from service.search.scoring.priors import nearness_in_time, priors
from service.search.scoring.weights import WORDS_IN_MATCH
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

# An answer seldom repeats the words of its question, so a passage also earns credit for the keywords near it.
# This is the share that it gets from the neighbour at each step: most from the passage just before it.
CARRY = {-3: 0.4, -2: 0.7, -1: 0.8, 0: 1, 1: 0.6, 2: 0.5, 3: 0.3}
AMPLE_CHARS = 600
_CARRIED_SHARES = np.array(list(CARRY.values()), np.float32)[:, None, None]


def read_signals(candidates: Candidates, query: Query, keywords: Keywords) -> Signals:
    table, matches, centred = candidates.table, candidates.matches, candidates.nearness.centred
    words = share_of_best(matches.loose @ keywords.weights)
    meaning = share_of_best(np.nan_to_num(centred))
    match = np.where(np.isnan(centred), words, WORDS_IN_MATCH * words + (1 - WORDS_IN_MATCH) * meaning)
    return {
        "meaning": meaning,
        # A few words come near a query by chance more easily than a paragraph does.
        "ample_meaning": meaning * np.minimum(table["chars"] / AMPLE_CHARS, 1),
        "words": words,
        # Words and meaning partly say the same, so this takes back what they would count twice.
        "overlap": words * meaning,
        # How many of the keywords it holds, however often.
        "coverage": share_of_best(np.minimum(matches.loose, 1) @ keywords.weights),
        "every_word": np.asarray((matches.exact > 0).all(axis=1) & ~table.has(Trait.SCRIPTED) & query.is_a_lookup),
        # Words and meaning again, with credit from the neighbours.
        "keywords": share_of_best(_with_neighbours(table, matches.loose) @ keywords.weights),
        "nearby_meaning": _with_neighbours(table, meaning[:, None])[:, 0],
        # The best match in the surroundings: its turn, its session by exact words, and that session's conversation.
        "turn": best_in_group(table.turns, match),
        "session": best_in_group(table.sessions, share_of_best(matches.exact @ keywords.weights)),
        "conversation": best_in_group(table.sessions, match * ~table.is_tool),
        "named_date": nearness_in_time(table["said_at"], query),
        **priors(table, query, keywords.speakers, match),
    }


def _with_neighbours(table: PassageTable, credits: Column) -> Column:
    """Each passage's credit in each column: its own, or what it gets from a neighbour if that is more."""
    carried = table.of_neighbours(credits, list(CARRY))
    carried *= _CARRIED_SHARES
    return np.asarray(carried.max(axis=0))
