"""The query's terms, weighed by how much each one tells the haystack's passages apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from service.passages.analysis import Term
from service.search.haystack.bm25 import rarity
from service.search.haystack.haystack import Haystack
from service.search.understanding.query import Query
from service.search.understanding.thesaurus import related_terms

MOST_KEYWORDS = 32  # of a long query, only the rarest terms count
FAINT = 0.3  # the share of its weight that a term keeps if it only frames the question, or names a speaker


class Sought(NamedTuple):
    """The terms to look for in passages: the keywords, and the words that are related to them. Sorted by term."""

    terms: NDArray[np.int32]
    keyword: NDArray[np.intp]  # the index of the keyword that each term counts towards
    credit: NDArray[np.float64]  # 1 for the keyword itself, and less for a related word


@dataclass(frozen=True)
class Keywords:
    terms: list[Term]  # in the query's order
    frequencies: NDArray[np.integer]  # how many passages hold each term
    weights: NDArray[np.float32]
    speakers: list[int]  # the ids of the terms that name a speaker

    @classmethod
    def of(cls, query: Query, haystack: Haystack) -> Self:
        frequencies = haystack.frequencies(_ids(query.terms))
        rarest_first = np.lexsort((frequencies, frequencies == 0))  # a term that no passage holds goes last
        kept = np.sort(rarest_first[:MOST_KEYWORDS])
        terms, everybody = [query.terms[index] for index in kept], haystack.speakers
        speakers = [term.id for term in terms if term.id in everybody]
        emphasis = [FAINT if term.id in query.framing or term.id in speakers else 1 for term in terms]
        weights = rarity(frequencies[kept], haystack.passages) * emphasis
        return cls(terms, frequencies[kept], weights.astype(np.float32), speakers)

    @cached_property
    def sought(self) -> Sought:
        own = _ids(self.terms)
        relatives, relative_of, relative_credit = related_terms(own)
        terms = np.concatenate([own, relatives])
        keyword = np.concatenate([np.arange(len(own)), relative_of])
        credit = np.concatenate([np.ones(len(own)), relative_credit])
        # A term may be listed twice. A lookup finds its first entry, so that has to be the one with most credit.
        order = np.lexsort((-credit, terms))
        return Sought(terms[order], keyword[order], credit[order])


def _ids(terms: list[Term]) -> NDArray[np.int32]:
    return np.array([term.id for term in terms], np.int32)
