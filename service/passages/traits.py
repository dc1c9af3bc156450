"""Facts about a passage that its terms don't keep, noted once when it is stored. The patterns are English."""

import re
from enum import IntFlag

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class Trait(IntFlag):
    """Stored in `passages.traits`, so the bits never change."""

    QUESTION = 1
    CAUSE = 2
    PROMISE = 4  # its author is about to look something up
    RULE = 8
    TIME = 16
    NAME = 32
    SCRIPTED = 64  # not of its wording: no person drove its session
    EVENT = 128  # its author tells of something that they did
    SELF = 256  # it says what the user is like


_PATTERNS = {
    Trait.QUESTION: re.compile(r"[?\uff1f](?:\s|\Z)"),
    Trait.CAUSE: re.compile(
        r"\b(?:[Bb]ecause|[Cc]aus(?:e[ds]?|ing)|[Dd]ue to|which means|so that|[Ww]hy"
        r"|[Tt]he (?:\w+ )?(?:problem|issue|bug|reason|culprit))\b"
    ),
    Trait.PROMISE: re.compile(r"\A.{0,40}\b(?:I will|I['\u2019]ll|[Ll]et me) (?:look|search|check|find|see|recall)\b"),
    Trait.RULE: re.compile(
        r"(?:^|[.!] )(?:[Aa]lways|[Nn]ever|[Ff]rom now on|[Dd]on['\u2019]t|[Dd]o not)\b"
        r"|\bI(?: prefer| always| never|['\u2019]d rather|['\u2019]ve never)\b"
    ),
    Trait.TIME: re.compile(
        r"\b(?:[Yy]esterday|[Tt]o(?:day|night|morrow)|ago|[Rr]ecently|days|weeks|months|years|(?:19|20)\d\d"
        r"|(?:[Ll]ast|[Nn]ext|[Tt]his|past) (?:night|week|weekend|month|year|spring|summer|autumn|fall|winter)"
        rf"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|{'|'.join(MONTHS)})\b"
    ),
    Trait.EVENT: re.compile(
        r"\b(?:I|[Ww]e)(?:['\u2019]ve)? (?:(?:just|recently|also|even|finally) )?"
        r"(?:\w+ed|went|got|took|had|made|bought|met|saw|won|been)\b"
    ),
    Trait.SELF: re.compile(
        r"(?:^|[.!:,] )(?:I(?:['\u2019]m| am) (?!\w+ing\b)"
        r"|I (?:have|live|work|like|love|hate|prefer|don['\u2019]t|can['\u2019]t) |My |(?:The u|U)ser )"
    ),
    Trait.NAME: re.compile(r"[a-z] [A-Z][a-z]"),
}


def traits_of(text: str) -> Trait:
    return Trait(sum(trait for trait, pattern in _PATTERNS.items() if pattern.search(text)))
