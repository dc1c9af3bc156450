"""The fields of an answer that say how the query was taken, and why each hit stands where it does."""

import math
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from service.foundation.content import Json
from service.search.ranking.ranker import METHOD, Ranking


def explain_search(ranking: Ranking, vector_state: Json) -> Json:
    stand_ins = ranking.keywords.stand_ins
    return {
        "mode": "hybrid" if vector_state["state"] == "used" else "lexical_only",
        "vector": vector_state,
        "fusion": {"method": METHOD},
        "query": {
            "phrases": ranking.query.phrases,
            "terms": [term.word for term in ranking.query.terms],
            "taken_for": {term.word: [other.word for other in others] for term, others in stand_ins.items()},
            "only_about_time": ranking.query.is_only_about_time,
        },
    }


def explain_hits(ranking: Ranking, rows: list[int]) -> list[Json]:
    names = [*ranking.names, *ranking.adjustments]
    adjustments = [each[rows] for each in ranking.adjustments.values()]
    shares = np.column_stack([ranking.signals[rows] * ranking.weights, *adjustments]).round(4).tolist()
    matched = [_words_matched(ranking, row) for row in rows]
    lexical = _standings(ranking.candidates.matches.exact @ ranking.keywords.weights, rows)
    vector = _standings(ranking.candidates.nearness.cosine, rows)
    return [
        {
            "lexical": {**lexical[hit], "matched": matched[hit]} if matched[hit] else None,
            "vector": None if math.isnan(vector[hit]["score"]) else vector[hit],
            "fused": fused,
            "signals": {name: share for name, share in zip(names, shares[hit], strict=True) if share},
        }
        for hit, fused in enumerate(ranking.scores[rows].round(4).tolist())
    ]


def _words_matched(ranking: Ranking, row: int) -> list[str]:
    """The keywords that the passage holds. Where it holds a stand-in, that is named, so that it can be highlighted."""
    keywords, candidates = ranking.keywords, ranking.candidates
    matched = list(compress(keywords.terms, candidates.matches.exact[row].tolist()))
    if keywords.stand_ins:
        held = set(candidates.table.terms_of(np.array([row])).tolist())
        matched = [each for term in matched for each in (term, *keywords.stand_ins.get(term, ())) if each.id in held]
    return [term.word for term in matched]


def _standings(scores: NDArray[np.floating], rows: list[int]) -> list[Json]:
    """Where each of the rows would stand among the candidates by this score alone."""
    ranks = (scores > scores[rows, None]).sum(axis=1) + 1
    return [
        {"rank": rank, "score": round(score, 4)}
        for rank, score in zip(ranks.tolist(), scores[rows].tolist(), strict=True)
    ]
