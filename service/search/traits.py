"""Facts about a passage's wording that its terms don't keep, noted once when it is stored."""

import re
from enum import IntFlag


class Trait(IntFlag):
    """Stored in `passages.traits`, so the bits never change."""

    ENDS_IN_QUESTION = 1
    FIRST_PERSON = 2


_PATTERNS = {
    Trait.ENDS_IN_QUESTION: re.compile(r"\?\Z"),
    Trait.FIRST_PERSON: re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b"),
}


def traits_of(text: str) -> Trait:
    return Trait(sum(trait for trait, pattern in _PATTERNS.items() if pattern.search(text)))
