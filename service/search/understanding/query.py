"""What can be read from a query's text alone: its phrases, terms, cues and dates."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Self

from service.passages.analysis import Term, analyse, content_terms, term_ids
from service.search.understanding.cues import Cue, cues_in
from service.search.understanding.periods import Period, named_periods

MOST_TERMS_OF_A_LOOKUP = 6
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*)["\u201d]')

# These words are common in questions but rare in what is stored, so weighing them by rarity would overrate them.
_FRAMING_WORDS = """ask bring chat conversation discuss discussion give list mention please recall remember remind say
summarise summarize summary talk tell across after before between different during ever get kind like likely many much
only other out over specific thing through throughout type up various way"""
_FRAMING = frozenset(term_ids(_FRAMING_WORDS))
# With a time and nothing else, these ask for whatever went on then.
_ANY_WORK_WORDS = """accomplish achieve activity afternoon anything busy change day done evening everything finish go
happen last morning night overview progress recap session show spend stuff task team work monday tuesday wednesday
thursday friday saturday sunday"""
_ANY_WORK = frozenset(term_ids(_ANY_WORK_WORDS))


@dataclass(frozen=True)
class Query:
    text: str
    phrases: list[str]
    terms: list[Term]  # distinct, in order
    framing: frozenset[int]  # the ids of terms that frame the question, as opposed to naming its subject
    cues: frozenset[Cue]
    periods: list[Period]

    @classmethod
    def parse(cls, text: str, zone: tzinfo = UTC) -> Self:
        phrases = [phrase.strip() for phrase in _QUOTED.findall(text) if phrase.strip()]
        terms: dict[int, Term] = {}
        for term in content_terms(analyse(text)):
            terms.setdefault(term.id, term)
        now = datetime.now(zone)
        periods, date_words = named_periods(text, now, with_hints=True)
        if periods and not phrases and not terms.keys() - _FRAMING - _ANY_WORK - set(term_ids(date_words)):
            terms = {}
        elif periods:
            periods, date_words = named_periods(text, now)
        framing = frozenset(term for term in terms if term in _FRAMING).union(term_ids(date_words))
        return cls(text, list(dict.fromkeys(phrases)), list(terms.values()), framing, cues_in(text), periods)

    @property
    def is_only_about_time(self) -> bool:
        """As in "what did we do yesterday": it names no subject, so all that was said then may answer it."""
        return bool(self.periods) and not self.terms and not self.phrases

    @property
    def is_a_lookup(self) -> bool:
        """A few bare words, such as a name or an error, as opposed to a question."""
        return 0 < len(self.terms) <= MOST_TERMS_OF_A_LOOKUP and not self.cues & {Cue.QUESTION, Cue.ADVICE}

    @property
    def required(self) -> list[str]:
        """What every hit must contain. A query of stop words or punctuation alone can only be meant literally."""
        return self.phrases or ([] if self.terms or self.periods else [self.text.strip()])
