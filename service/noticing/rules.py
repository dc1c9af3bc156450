"""Finds, in what a person typed, the sentences that say how things should be done from then on.

Most sentences with "always", "never" or "don't" are about the task at hand, so a rule has to say that it lasts.
"""

import re
from collections.abc import Iterator
from enum import StrEnum

from service.actions.kinds import Asked
from service.noticing import phrasings
from service.noticing.customs import CUSTOM
from service.noticing.self_descriptions import self_descriptions
from service.noticing.sightings import Seen, Sighting, matter_of
from service.passages.analysis import term_ids

LONGEST_MESSAGE = 2500  # a longer one is a plan, a log or something else that was pasted
LONGEST_RULE = 300
MOST_IN_A_MESSAGE = 4
LONGEST_NAME = 40


class Claim(StrEnum):
    LASTING = "lasting"  # it says that it lasts
    DOUBTFUL = "doubtful"  # it sounds like a standing preference
    CORRECTION = "correction"  # it is a rule only if the person has to say it in other sessions too
    CONDITION = "condition"  # one that comes with a session's first request, so recurring only makes it doubtful


_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n+")
# These say that it is a rule, and not what the rule is.
_FRAMING_TERMS = frozenset(
    term_ids(
        "please always never ever instead rather use using stop avoid told remember going forward now make sure dont"
    )
)
# What people forbid, or ask for, for the length of one task.
_TASK_TERMS = frozenset(
    term_ids(
        """commit push edit change modify implement code touch anything file write fix run test work plan inspect
        reply answer explain explanation markdown output text extra punctuation add else still right good correct"""
    )
)


def rules_in(asked: Asked, *, opens_the_session: bool) -> Iterator[Sighting]:
    sentences = _typed_sentences(asked.text)
    claims = {}
    for position, sentence in enumerate(sentences):
        yield from (personal := list(_about_themselves(asked, sentence)))
        claim = Claim.LASTING if _continues_a_frame(sentences, position) else _claim(sentence)
        if personal and not (claim is Claim.LASTING and _says_more(sentence, personal)):
            sentences[position] = ""  # so that no rule beside it takes it in as context
        elif claim:
            claims[position] = claim
    covered = ""
    for position in sorted(claims, key=lambda position: list(Claim).index(claims[position]))[:MOST_IN_A_MESSAGE]:
        claim = claims[position]
        text = sentences[position] if claim is Claim.CORRECTION else _with_its_context(sentences, position)
        terms = set(term_ids(text)) - _FRAMING_TERMS
        if claim is Claim.CORRECTION and opens_the_session and len(sentences) > 1:
            claim = Claim.CONDITION
        says_enough = terms - _TASK_TERMS if claim in (Claim.CORRECTION, Claim.CONDITION) else terms
        if says_enough and text not in covered and len(text) <= LONGEST_RULE and "[REDACTED" not in text:
            covered += text
            yield _sighting(asked, text, claim)


def _about_themselves(asked: Asked, sentence: str) -> Iterator[Sighting]:
    """Where a conversation names its people, "I" may be any of them."""
    whose = asked.speaker and f"{asked.speaker[:LONGEST_NAME]}: "
    for text, aspect in self_descriptions(sentence):
        if "[REDACTED" not in text:
            yield _sighting(asked, whose + text, Claim.LASTING, is_personal=True, aspect=aspect and whose + aspect)


def _says_more(sentence: str, personal: list[Sighting]) -> bool:
    described = {term for each in personal for term in each.details["terms"]}
    return bool(set(term_ids(sentence)) - _FRAMING_TERMS - described)


def _sighting(asked: Asked, text: str, claim: Claim, **more: object) -> Sighting:
    terms, rejected = sorted(set(term_ids(text)) - _FRAMING_TERMS), _rejected_terms(text)
    details = {"text": text, "claim": claim, "terms": terms, "rejected": rejected, **more}
    mark = matter_of(asked.at.isoformat(), asked.text) if asked.at else None
    matter = matter_of(str(terms), str(rejected))
    return Sighting(Seen.RULE, matter, asked.sequence, asked.sequence, asked.at, mark, details)


def _rejected_terms(text: str) -> list[int]:
    """What follows each "not". "Use A, not B" and "use B, not A" have the same terms, and are opposites."""
    following = (term_ids(part) for part in phrasings.REJECTION.split(text)[1:])
    return sorted({term for terms in following for term in [each for each in terms if each not in _FRAMING_TERMS][:1]})


def _typed_sentences(message: str) -> list[str]:
    """Pasted text has no authority, however it is worded."""
    if len(message) > LONGEST_MESSAGE or message.startswith("Implement the following plan"):
        return []
    paste = phrasings.START_OF_A_PASTE.search(message)
    typed = phrasings.NOT_TYPED.sub("\n", message[: paste.start() if paste else None].replace("\u2019", "'"))
    typed = phrasings.LONG_QUOTATION.sub("\n", re.sub(r"^/\S+", "", typed))
    sentences = (" ".join(sentence.split()).lstrip("-* ") for sentence in _SENTENCE_END.split(typed))
    return [sentence for sentence in sentences if 0 < len(sentence) <= LONGEST_RULE]


def _claim(sentence: str) -> Claim | None:
    if phrasings.FRAME.search(sentence):
        return Claim.LASTING
    claim = _claim_as_phrased(sentence)
    return Claim.DOUBTFUL if claim is Claim.LASTING and _may_be_the_task(sentence) else claim


def _may_be_the_task(sentence: str) -> bool:
    if phrasings.ENDS_IN_AN_ERRAND.search(sentence):
        return True
    if phrasings.FOR_GOOD.search(sentence):
        return bool(phrasings.STATES_A_PURPOSE.search(sentence) or phrasings.ABOUT_THE_PRODUCT.search(sentence))
    return bool(phrasings.ABOUT_THE_CODE.search(sentence)) and not phrasings.ABOUT_THE_WORK.search(sentence)


def _claim_as_phrased(sentence: str) -> Claim | None:
    is_a_question = sentence.endswith("?") and not phrasings.ASKS_POLITELY.match(sentence)
    if is_a_question or phrasings.REPORTS.search(sentence) or phrasings.FORECASTS.search(sentence):
        return None
    if phrasings.FOR_GOOD.search(sentence):
        return Claim.LASTING
    if phrasings.FOR_NOW.search(sentence):
        return None
    is_a_custom = bool(CUSTOM.search(sentence))
    if sentence.endswith("?") or phrasings.ONLY_HERE.search(sentence):
        # "Here" may mean this line or this project. Only its recurring can tell.
        may_recur = phrasings.CORRECTION.search(sentence) and not phrasings.ABOUT_THE_PRODUCT.search(sentence)
        return Claim.DOUBTFUL if is_a_custom else Claim.CORRECTION if may_recur else None
    if phrasings.ABOUT_THE_PRODUCT.search(sentence):
        return Claim.DOUBTFUL if is_a_custom or phrasings.LASTING.search(sentence) else None
    if is_a_custom and not phrasings.LASTING.search(sentence):
        return Claim.DOUBTFUL
    signs = {
        Claim.LASTING: phrasings.LASTING,
        Claim.DOUBTFUL: phrasings.DOUBTFUL,
        Claim.CORRECTION: phrasings.CORRECTION,
    }
    return next((claim for claim, sign in signs.items() if sign.search(sentence)), None)


def _continues_a_frame(sentences: list[str], position: int) -> bool:
    """As in "Add to CLAUDE.md that we use tabs. Also add that we squash.", which gives two rules."""
    is_second = position > 0 and phrasings.SECOND_FRAME.match(sentences[position])
    return bool(is_second and phrasings.FRAME.search(sentences[position - 1]))


def _with_its_context(sentences: list[str], position: int) -> str:
    """Without its frame. "Add this to CLAUDE.md" means the sentence before, and a rule's reason often comes after."""
    if _continues_a_frame(sentences, position):
        return phrasings.SECOND_FRAME.sub("", sentences[position])
    text = phrasings.FRAME.sub("", sentences[position]).strip()
    before = sentences[position - 1] if position else ""
    needs_more = len(set(term_ids(text)) - _FRAMING_TERMS) < 2 or phrasings.POINTS_BACK.search(text)
    if (needs_more or before.lower().startswith("no longer")) and len(before + text) < LONGEST_RULE:
        text = f"{before} {text}".strip()
    following = sentences[position + 1] if position + 1 < len(sentences) else ""
    return (
        f"{text} {following}" if phrasings.GOES_ON.match(following) and len(text + following) < LONGEST_RULE else text
    )
