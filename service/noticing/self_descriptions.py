"""Finds what a person says about themselves that will still be true in their next conversation.

Most sentences that start with "I'm" or "I have" are about the moment, so only set phrases count.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from service.noticing.phrasings import FOR_NOW, any_of

LONGEST_CLAUSE = 160

_I_AM = r"I(?:'?m| am)(?: also| actually| now| still)?"
_OR_NOT = r"(?: not| no longer)?"
_PROPER_NOUN = r"(?:the )?(?-i:[A-Z])\w"
_NAME = r"(?!\w+day|later|back|tomorrow|crazy|maybe|lazy|paranoid|soon|ASAP)(?:\w+|(?-i:[A-Z]\w+ [A-Z])\w+)"
_DIET = r"(?:vegetarian|vegan|pescatarian|(?:gluten|dairy)[- ]free|teetotal)"
_CONDITION = r"(?:diabetic|asthmatic|co?eliac|colou?r[- ]?blind|dyslexic|left[- ]handed|hard of hearing|retired)"
_KIN = r"(?:wife|husband|partner|son|daughter|kid|child|children|dog|cat|puppy)"
_TRADE = (
    r"(?:teacher|nurse|doctor|dentist|lawyer|student|engineer|developer|programmer|designer|scientist|analyst"
    r"|accountant|architect|chef|journalist|researcher|professor|electrician|pharmacist|photographer|musician)"
)
_ANSWERS = r"(?:answers|replies|responses|explanations)"
# What follows a liking and points to the conversation, as in "I love this" or "I hate to ask".
_AT_HAND = (
    r"(?:its?|this|that|these|those|the|them|their|him|his|her|your?|how|what|when|to|having|being|option|plan|both|all"
    r"|everything)\b"
)
_PASTIME = r"(?:food|dish|cuisine|drink|fruit|colou?r|movie|film|book|author|band|singer|genre|game|sport|team|animal)"

# A person has one of each at a time, so a later word on it overturns an earlier one.
ASPECTS = {
    "name": any_of(rf"my name(?: is|'s) {_PROPER_NOUN}"),
    "form of address": any_of(
        rf"I go by {_PROPER_NOUN} | (?:you can |just )?call me {_NAME}(?: from now on| instead|,? please)?\W*$"
    ),
    "home": any_of(
        rf"I(?: now)? live in {_PROPER_NOUN} | {_I_AM} based in {_PROPER_NOUN}"
        rf" | I(?:'ve| have)?(?: just| recently)? moved house to {_PROPER_NOUN}"
    ),
    "work": any_of(rf"I(?: now)? work (?:as an? \w|(?:at|for) {_PROPER_NOUN})"),
    "diet": any_of(rf"{_I_AM}(?: an?)?(?: strict(?:ly)?)? (?:vegetarian|vegan|pescatarian)\b"),
    "pronouns": any_of(r"my pronouns are \w"),
    "birthday": any_of(r"my birthday is (?:on |in )?(?:the )?(?:\d|(?!\w+day)(?-i:[A-Z]))"),
    "time zone": any_of(r"my time ?zone is (?:(?-i:[A-Z]))"),
    "length of answers": any_of(
        rf"I(?: \w+ly)? (?:prefer|like) (?:very )?(?:short|brief|concise|terse|long|detailed|thorough)\w* {_ANSWERS}"
    ),
}
OTHER_TRAITS = any_of(rf"""
    {_I_AM}{_OR_NOT}(?: an?)? (?:{_DIET}|(?:type \d )?{_CONDITION})\b
    | {_I_AM}{_OR_NOT}(?: \w+ly| very)? (?:allergic to (?!{_AT_HAND})|(?:lactose|gluten)[- ]intolerant)
    | {_I_AM} an? (?:[\w-]+ ){{0,2}}{_TRADE}\b | {_I_AM}{_OR_NOT} a (?:big |huge )?fan of (?!{_AT_HAND})
    | I(?: also)? have (?:an? )?(?:\w+ ){{0,2}}(?:allerg(?:y|ies)|diabetes|asthma|epilepsy|co?eliac disease)\b
    | I(?: also)? have (?:an?|one|two|three|four|\d) (?:[\w-]+ )?{_KIN}s?(?: named| called| and|,|\W*$)
    | my {_KIN}(?:'s name is| is called| is named| is allergic to) \w
    | my favou?rite {_PASTIME}s? (?:is|are) (?!this|that)
    | I(?: also)? (?:don'?t|do not|can'?t|cannot|never|no longer) (?:eat|drink|smoke)\b(?! {_AT_HAND})
    | I(?: \w+ly)? (?:prefer|like) (?:(?:[\w-]+ ){{0,3}}{_ANSWERS}|metric|imperial|celsius|fahrenheit)\b
    | I(?: \w+ly)? (?:love|enjoy|hate|dislike) (?!{_AT_HAND})[a-z-]+(?: (?!{_AT_HAND})[a-z-]+){{0,3}}\W*$
    | my (?:native language|first language|mother tongue) is \w
""")

_NOT_MEANT = any_of(r"""
    \b(?:if|unless|pretend|imagine|suppose|assum\w+|hypothetical\w*|role-?play\w*|translat\w+|example|e\.g|jk|kidding)\b
    | \b(?:say|said|says|wrote|thinks?|told)\b | \btonight\b | \bthis (?:week|month|morning|evening|trip)\b
""")
_LEAD_IN = re.compile(
    r"(?:(?:hi|hello|hey|ok(?:ay)?|oh|well|yes|no|and|also|but|so|please|actually|btw|by the way|fyi|note|sorry|thanks"
    r"|just so you know|for context|(?:note|remember|keep in mind) that)\b[,:!]? *)*",
    re.IGNORECASE,
)
# A list ("nuts, eggs and soy") and a qualification ("but I eat fish") belong to their statement, and don't end it.
_ASKING = r"(?:what|which|where|how|can|could|would|do you|is there|are there|any|please|give|suggest|help)\b"
_CLAUSE_END = re.compile(
    rf"(?:[,;]|,? and| [-\u2013\u2014]) (?=I\b|my\b|call me\b|{_ASKING})|,? but (?={_ASKING})|,? so (?=\w)",
    re.IGNORECASE,
)


class SelfDescription(NamedTuple):
    text: str
    aspect: str | None


def self_descriptions(sentence: str) -> Iterator[SelfDescription]:
    """Each is a clause, so that the question which often follows isn't kept with it."""
    if _NOT_MEANT.search(sentence):
        return
    for clause in _CLAUSE_END.split(sentence):
        clause = _LEAD_IN.sub("", clause, count=1).strip(" ,;")
        if clause.endswith("?") or len(clause) > LONGEST_CLAUSE or FOR_NOW.search(clause):
            continue
        aspect = next((name for name, phrasing in ASPECTS.items() if phrasing.match(clause)), None)
        if aspect or OTHER_TRAITS.match(clause):
            yield SelfDescription(f"{clause[0].upper()}{clause[1:].rstrip('.!')}.", aspect)
