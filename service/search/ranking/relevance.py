"""Which candidates fit a query at all. Scores can't say: they are relative, so the least bad passage scores well."""

import math

import numpy as np
from numpy.typing import NDArray

from service.passages.traits import Trait
from service.passages.voices import Voice
from service.search.gathering.candidates import Candidates
from service.search.haystack.haystack import Haystack
from service.search.understanding.cues import Cue
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query
from service.search.understanding.thesaurus import knows_any

NEAR_ENOUGH = 0.25  # the cosine that a passage needs if it has none of the query's words
# Some models give any two texts a high cosine. Centring the vectors undoes that, so a cosine counts only as far as it
# stays within this much of the centred one.
CENTRED_ALLOWANCE = 0.1
ASSUMED_NEARNESS = 0.1  # of a passage that never gets a vector, which must make up the rest by its words
# The bar rises with each tenfold in the number of passages, since among more of them one comes nearer by chance.
LOWEST_BAR, HIGHEST_BAR, BAR_PER_TENFOLD = 0.22, 0.35, 0.04
# So faint a likeness means something only among few passages.
FEW_PASSAGES, NEAR_ENOUGH_FOR_ADVICE, SHARE_OF_NEAREST = 300, 0.15, 0.6
GIBBERISH_SURCHARGE = 0.12  # for a query with no word that the haystack or the thesaurus knows


def fitting(candidates: Candidates, haystack: Haystack, query: Query, keywords: Keywords) -> NDArray[np.bool_]:
    fits = _on_the_subject(candidates, haystack, keywords)
    if Cue.ADVICE in query.cues and haystack.passages <= FEW_PASSAGES:
        fits |= _bearing_on_advice(candidates)
    return fits


def _bearing_on_advice(candidates: Candidates) -> NDArray[np.bool_]:
    """What a person is like bears on advice without being about it, as a diet does on what to cook."""
    table = candidates.table
    is_about_them = table.has(Trait.SELF) & ~table.is_in(Voice.ASSISTANT)
    cosines = np.where(is_about_them, np.nan_to_num(candidates.nearness.cosine), 0)
    return np.asarray(cosines >= max(NEAR_ENOUGH_FOR_ADVICE, SHARE_OF_NEAREST * cosines.max(initial=0)))


def _on_the_subject(candidates: Candidates, haystack: Haystack, keywords: Keywords) -> NDArray[np.bool_]:
    table, nearness = candidates.table, candidates.nearness
    # The share of the keywords, by weight, that each passage holds.
    coverage = (candidates.matches.exact > 0) @ keywords.weights / max(keywords.weights.sum(), 1e-9)
    near = np.minimum(nearness.cosine, nearness.centred_cosine + CENTRED_ALLOWANCE)
    if nearness.is_local:
        near = np.where(table["needs_vector"], near, ASSUMED_NEARNESS)
    is_judged, has_keyword = ~np.isnan(near), coverage > 0
    if not (near + coverage / 2 >= _bar(haystack, keywords)).any():
        # Nothing seems to be about the query, so a word that they share is chance. But the bar was set for the local
        # model: where a provider made the vectors, or a passage has none yet, the word gets the benefit of the doubt.
        return np.asarray(has_keyword & ~(is_judged & nearness.is_local))
    (of_question_before,) = table.of_neighbours(coverage * table.has(Trait.QUESTION), [-1])
    return np.asarray(has_keyword | (near >= NEAR_ENOUGH) | ((of_question_before >= 0.5) & is_judged))


def _bar(haystack: Haystack, keywords: Keywords) -> float:
    """What some passage must reach, by meaning and keywords together, for the query to have an answer here."""
    bar = min(LOWEST_BAR + BAR_PER_TENFOLD * math.log10(haystack.passages or 1), HIGHEST_BAR)
    is_gibberish = not keywords.frequencies.any() and not knows_any([term.id for term in keywords.terms])
    return bar + GIBBERISH_SURCHARGE if is_gibberish else bar
