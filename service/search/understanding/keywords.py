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
from service.search.understanding.spelling import find_stand_ins
from service.search.understanding.thesaurus import related_terms

MOST_KEYWORDS = 32  # of a long query, only the rarest terms count
FAINT = 0.3  # the share of its weight that a term keeps if it only frames the question, or names a speaker


class Sought(NamedTuple):
    """The terms to look for in passages: the keywords, their stand-ins, and related words. Sorted by term."""

    terms: NDArray[np.int32]
    keyword: NDArray[np.intp]  # the index of the keyword that each term counts towards
    credit: NDArray[np.float64]  # 1 for the keyword or a stand-in, and less for a related word


@dataclass(frozen=True)
class Keywords:
    terms: list[Term]  # in the query's order
    frequencies: NDArray[np.integer]  # how many passages hold each term, or a stand-in for it
    weights: NDArray[np.float32]
    speakers: list[int]  # the ids of the terms that name a speaker
    stand_ins: dict[Term, list[Term]]  # stored words that count as a term, such as the right spelling of a typo

    @classmethod
    def of(cls, query: Query, haystack: Haystack) -> Self:
        frequencies = haystack.frequencies(_ids(query.terms))
        # A query with a quoted phrase is after exact words.
        stand_ins = {} if query.phrases else find_stand_ins(query.terms, (frequencies > 0).tolist(), haystack)
        for term, others in stand_ins.items():
            frequencies[query.terms.index(term)] += haystack.frequencies(_ids(others)).sum()
        rarest_first = np.lexsort((frequencies, frequencies == 0))  # a term that no passage holds goes last
        kept = np.sort(rarest_first[:MOST_KEYWORDS])
        terms, everybody = [query.terms[index] for index in kept], haystack.speakers
        speakers = [term.id for term in terms if term.id in everybody]
        emphasis = [FAINT if term.id in query.framing or term.id in speakers else 1 for term in terms]
        kept_stand_ins = {term: stand_ins[term] for term in terms if term in stand_ins}
        weights = rarity(frequencies[kept], haystack.passages) * emphasis
        return cls(terms, frequencies[kept], weights.astype(np.float32), speakers, kept_stand_ins)

    @cached_property
    def sought(self) -> Sought:
        spellings = [[term, *self.stand_ins.get(term, ())] for term in self.terms]
        exact = _ids([term for each in spellings for term in each])
        exact_for = np.arange(len(spellings)).repeat(list(map(len, spellings)))
        relatives, relative_of, relative_credit = related_terms(_ids(self.terms))
        terms = np.concatenate([exact, relatives])
        keyword = np.concatenate([exact_for, relative_of])
        credit = np.concatenate([np.ones(len(exact)), relative_credit])
        # A term may be listed twice. A lookup finds its first entry, so that has to be the one with most credit.
        order = np.lexsort((-credit, terms))
        return Sought(terms[order], keyword[order], credit[order])


def _ids(terms: list[Term]) -> NDArray[np.int32]:
    return np.array([term.id for term in terms], np.int32)
