"""What a query's wording says about the kind of answer that it wants. The patterns are English."""

import re
from enum import Enum


class Cue(Enum):
    QUESTION = r"how|what|why|when|where|which|who|did"
    ABOUT_ME = r"I|my"
    MY_PAST = r"(?:did|have|had|was|am|do) I|I (?:\w+ed|said|brought|gave|told)"
    MY_WISH = (
        r"(?:did|have|had) I (?:\w+ )?(?:say|said|tell|told|ask|want|prefer|insist|request)\w*"
        r"|I (?:\w+ed|said|told|gave)|my (?:instruction|rule|preference)s?"
    )
    SUMMARY = r"summary|summari[sz]e|overview|recap"
    COURSE = r"in order|the order in which|throughout|timeline|over time|across (?:\w+ ){0,2}(?:sessions|conversations)"
    ADVICE = r"should|could|can|would|how do I|suggest|recommend"
    TIME = r"when|how long|(?:what|which) (?:year|month|day|date)|how many (?:days|weeks|months|years)"
    NAME = r"where|who|which"
    CAUSE = r"why|cause[ds]?|reason|wrong|fix\w*|fail\w*"
    METHOD = r"how (?:\w+ ){0,2}(?:we|I|you|to)|commands?|(?:we|I|you) (?:run|ran)|invo[ck]\w+"
    OUTPUT = r"output|print\w*|errors?|logs?"


_PATTERNS = {cue: re.compile(rf"\b(?:{cue.value})\b", re.IGNORECASE) for cue in Cue}


def cues_in(text: str) -> frozenset[Cue]:
    return frozenset(cue for cue, pattern in _PATTERNS.items() if pattern.search(text))
