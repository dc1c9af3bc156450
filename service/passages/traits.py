"""Facts about a passage's wording that its terms don't keep, noted once when it is stored. The patterns are English."""

import re
from enum import IntFlag

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class Trait(IntFlag):
    """Stored in `passages.traits`, so the bits never change."""

    QUESTION = 1
    RULE = 8
    TIME = 16
    NAME = 32


_PATTERNS = {
    Trait.QUESTION: re.compile(r"[?\uff1f](?:\s|\Z)"),
    Trait.RULE: re.compile(
        r"(?:^|[.!] )(?:[Aa]lways|[Nn]ever|[Ff]rom now on|[Dd]on['\u2019]t|[Dd]o not)\b"
        r"|\bI(?: prefer| always| never|['\u2019]d rather|['\u2019]ve never)\b"
    ),
    Trait.TIME: re.compile(
        r"\b(?:[Yy]esterday|[Tt]o(?:day|night|morrow)|ago|[Rr]ecently|days|weeks|months|years|(?:19|20)\d\d"
        r"|(?:[Ll]ast|[Nn]ext|[Tt]his|past) (?:night|week|weekend|month|year|spring|summer|autumn|fall|winter)"
        rf"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|{'|'.join(MONTHS)})\b"
    ),
    Trait.NAME: re.compile(r"[a-z] [A-Z][a-z]"),
}


def traits_of(text: str) -> Trait:
    return Trait(sum(trait for trait, pattern in _PATTERNS.items() if pattern.search(text)))
