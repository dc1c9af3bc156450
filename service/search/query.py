"""A query, taken apart."""

import re
from dataclasses import dataclass
from typing import Self

from service.search.analysis import Term, analyse, content_terms, fold

_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*)["\u201d]')


@dataclass(frozen=True)
class Query:
    text: str
    phrases: list[str]
    terms: list[Term]  # distinct, in order

    @classmethod
    def parse(cls, text: str) -> Self:
        phrases = [phrase.strip() for phrase in _QUOTED.findall(text) if phrase.strip()]
        terms: dict[int, Term] = {}
        for term in content_terms(analyse(text)):
            terms.setdefault(term.id, term)
        return cls(text, list(dict.fromkeys(phrases)), list(terms.values()))

    @property
    def required(self) -> list[str]:
        """What every hit must contain. A query of stop words or punctuation alone can only be meant literally."""
        return self.phrases or ([] if self.terms else [self.text.strip()])

    def is_satisfied_by(self, text: str) -> bool:
        return all(fold(phrase) in fold(text) for phrase in self.required)
