"""What a query's wording says about the kind of answer that it wants. The patterns are English."""

import re
from enum import Enum


class Cue(Enum):
    ABOUT_ME = r"I|my"
    MY_PAST = r"(?:did|have|had|was|am|do) I|I (?:\w+ed|said|brought|gave|told)"
    ADVICE = r"should|could|can|would|how do I|suggest|recommend"
    TIME = r"when|how long|(?:what|which) (?:year|month|day|date)|how many (?:days|weeks|months|years)"
    NAME = r"where|who|which"
    TOOL = r"command|output|print\w*|error|run|ran|invo[ck]\w+|log"


_PATTERNS = {cue: re.compile(rf"\b(?:{cue.value})\b", re.IGNORECASE) for cue in Cue}


def cues_in(text: str) -> frozenset[Cue]:
    return frozenset(cue for cue, pattern in _PATTERNS.items() if pattern.search(text))
