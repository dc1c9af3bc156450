"""Asks the keyword index for about as many passages as can be scored, and for those likeliest to score best."""

import heapq

import numpy as np

from service.search import keywords
from service.search.scope import Scope

MOST_TERMS = 12
MOST_CLAUSES = 32


def plan_keywords(scope: Scope, rows: int, entries: int) -> str:
    """Return a `tsquery` of conjunctions that is expected to match about so many rows. Some term must occur.

    It starts from the rarest terms alone, and keeps replacing the clause that matches most by its pairings with each
    commoner term. What that leaves out holds only common terms, and so would score least.

    The index reads an entry for each passage that holds each term, so the commonest terms may be unaffordable.
    """
    rarest = [index for index in np.argsort(scope.frequencies).tolist() if scope.frequencies[index]][:MOST_TERMS]
    frequencies = scope.frequencies[rarest]
    affordable = max(int((frequencies.cumsum() <= entries).sum()), 1 if frequencies[0] <= rows else 2)
    shares = (frequencies[:affordable] / scope.passages).tolist()
    # Each is minus the share of the scope that it should match, and its terms by their rank in rarity.
    clauses: list[tuple[float, tuple[int, ...]]] = [(-share, (rank,)) for rank, share in enumerate(shares)]
    heapq.heapify(clauses)
    while len(clauses) > 1 and -sum(share for share, _ in clauses) * scope.passages > rows:
        share, ranks = heapq.heappop(clauses)
        for rank in range(ranks[-1] + 1, len(shares)):
            heapq.heappush(clauses, (share * shares[rank], (*ranks, rank)))
    return keywords.any_of(
        keywords.all_of(scope.terms[rarest[rank]].id for rank in ranks)
        for _, ranks in heapq.nsmallest(MOST_CLAUSES, clauses, key=lambda clause: (len(clause[1]), -clause[0]))
    )
