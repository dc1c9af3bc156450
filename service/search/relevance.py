"""Which passages fit a query at all. Scores can't say: they are relative, so the least bad passage scores well."""

import math

import numpy as np
from numpy.typing import NDArray

from service.passages.traits import Trait
from service.search.matching import Matches
from service.search.nearness import Nearness
from service.search.pool import Pool
from service.search.scope import Scope
from service.search.thesaurus import knows_any

NEAR_ENOUGH = 0.25  # the cosine that a passage needs if it has none of the query's words
# Some models give any two texts a high cosine. Taking the scope's mean from both vectors brings them to our scale.
CENTRED_ALLOWANCE = 0.1
# What the best passage must reach. Among more passages, one comes nearer by chance.
LOWEST_BAR, HIGHEST_BAR, BAR_PER_TENFOLD = 0.22, 0.35, 0.04
GIBBERISH_SURCHARGE = 0.12  # for a query with no word that the scope or the thesaurus knows


def fitting(pool: Pool, scope: Scope, matches: Matches, nearness: Nearness) -> NDArray[np.bool_]:
    coverage = (matches.exact > 0) @ scope.weights / max(scope.weights.sum(), 1e-9)
    near = np.minimum(nearness.cosine, nearness.centred_cosine + CENTRED_ALLOWANCE)
    has_vector, has_keyword = ~np.isnan(near), coverage > 0
    bar = min(LOWEST_BAR + BAR_PER_TENFOLD * math.log10(scope.passages or 1), HIGHEST_BAR)
    if not scope.frequencies.any() and not knows_any([term.id for term in scope.terms]):
        bar += GIBBERISH_SURCHARGE
    if not (near + coverage / 2 >= bar).any():
        # A shared word is taken for chance only on the word of a model whose scale is known.
        return np.asarray(has_keyword & ~(has_vector & nearness.is_local))
    answers_it = pool.beside(coverage * pool.has(Trait.QUESTION), -1) >= 0.5
    return np.asarray(has_keyword | (near >= NEAR_ENOUGH) | (answers_it & has_vector))
