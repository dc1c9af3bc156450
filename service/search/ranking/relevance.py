"""Which candidates fit a query at all. Scores can't say: they are relative, so the least bad passage scores well."""

import math

import numpy as np
from numpy.typing import NDArray

from service.passages.traits import Trait
from service.search.gathering.candidates import Candidates
from service.search.haystack.haystack import Haystack
from service.search.understanding.keywords import Keywords
from service.search.understanding.thesaurus import knows_any

NEAR_ENOUGH = 0.25  # the cosine that a passage needs if it has none of the query's words
# Some models give any two texts a high cosine. Centring the vectors undoes that, so a cosine counts only as far as it
# stays within this much of the centred one.
CENTRED_ALLOWANCE = 0.1
# The bar rises with each tenfold in the number of passages, since among more of them one comes nearer by chance.
LOWEST_BAR, HIGHEST_BAR, BAR_PER_TENFOLD = 0.22, 0.35, 0.04
GIBBERISH_SURCHARGE = 0.12  # for a query with no word that the haystack or the thesaurus knows


def fitting(candidates: Candidates, haystack: Haystack, keywords: Keywords) -> NDArray[np.bool_]:
    table, nearness = candidates.table, candidates.nearness
    # The share of the keywords, by weight, that each passage holds.
    coverage = (candidates.matches.exact > 0) @ keywords.weights / max(keywords.weights.sum(), 1e-9)
    near = np.minimum(nearness.cosine, nearness.centred_cosine + CENTRED_ALLOWANCE)
    has_vector, has_keyword = ~np.isnan(near), coverage > 0
    if not (near + coverage / 2 >= _bar(haystack, keywords)).any():
        # Nothing seems to be about the query, so a word that they share is chance. But the bar was set for the local
        # model: where a provider made the vectors, or a passage has none yet, the word gets the benefit of the doubt.
        return np.asarray(has_keyword & ~(has_vector & nearness.is_local))
    (of_question_before,) = table.of_neighbours(coverage * table.has(Trait.QUESTION), [-1])
    return np.asarray(has_keyword | (near >= NEAR_ENOUGH) | ((of_question_before >= 0.5) & has_vector))


def _bar(haystack: Haystack, keywords: Keywords) -> float:
    """What some passage must reach, by meaning and keywords together, for the query to have an answer here."""
    bar = min(LOWEST_BAR + BAR_PER_TENFOLD * math.log10(haystack.passages or 1), HIGHEST_BAR)
    is_gibberish = not keywords.frequencies.any() and not knows_any([term.id for term in keywords.terms])
    return bar + GIBBERISH_SURCHARGE if is_gibberish else bar
