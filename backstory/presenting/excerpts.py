"""Finds the words of a query in a passage, and the sentences around them that are worth showing."""

import re
from collections import Counter
from collections.abc import Iterator

import Stemmer

from backstory.presenting.wording import ELLIPSIS

# A word, or one part of an identifier such as parseHTTPDate.
_WORD = r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])"
# From Thai onwards, scripts may run words together, so their terms are looked for as they stand.
_FIRST_UNSPACED = "\u0e00"
_SENTENCE = re.compile(r"\S.*?(?:(?<!\d)[.!?](?= )|\u3002|$)", re.MULTILINE)
_GIVES_A_REASON = re.compile(r"\b(?:because|cause[ds]?|so|instead|fix(?:ed)?|problem|issue|since)\b", re.IGNORECASE)
REASON_WORTH, LEAD_WORTH, FROM_THE_ONE_BEFORE = 0.5, 0.5, 0.4

_stem = Stemmer.Stemmer("english").stemWord


def matches(text: str, terms: list[str]) -> Iterator[tuple[int, int]]:
    stems = {_stem(term) for term in terms}
    unspaced = sorted((term for term in terms if term >= _FIRST_UNSPACED), key=len, reverse=True)
    for word in re.finditer(_WORD, text):
        if _stem(word[0].casefold()) in stems:
            yield word.span()
        elif unspaced:
            pattern = re.compile("|".join(map(re.escape, unspaced)))
            yield from (found.span() for found in pattern.finditer(text, *word.span()))


def telling_sentences(text: str, terms: list[str], chars: int) -> str:
    """About `chars` of the text: its sentences that bear most on the terms, in order, with a mark at each gap."""
    if len(text) <= chars:
        return text
    spans = [span for found in _SENTENCE.finditer(text) for span in _at_most(chars, text, *found.span())]
    worth = _worth([text[start:end] for start, end in spans], terms)
    chosen: set[int] = set()
    for number in sorted(range(len(spans)), key=lambda number: -worth[number]):
        start, end = spans[number]
        if end - start <= chars and (worth[number] or chosen & {number - 1, number + 1}):
            chosen.add(number)
            chars -= end - start
    shown = ""
    for number in sorted(chosen):
        start, end = spans[number]
        if number - 1 in chosen:
            start = spans[number - 1][1]
        elif number:
            shown += f" {ELLIPSIS} "
        shown += text[start:end]
    return re.sub(r"\n\s*\n", "\n", shown).strip() + f" {ELLIPSIS}" * (len(spans) - 1 not in chosen)


def _at_most(chars: int, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A sentence that is too long to show is taken in parts."""
    while end - start > chars:
        space = text.rfind(" ", start + chars // 2, start + chars)
        cut = space if space >= 0 else start + chars
        yield start, cut
        start = cut
    yield start, end


def _worth(sentences: list[str], terms: list[str]) -> list[float]:
    """A term counts for less the more sentences hold it. An answer often follows the naming of its subject."""
    held = [{_stem(each[start:end].casefold()) for start, end in matches(each, terms)} for each in sentences]
    holders = Counter(term for found in held for term in found)
    own = [sum(holders[term] ** -0.5 for term in found) for found in held]
    before = [LEAD_WORTH / FROM_THE_ONE_BEFORE, *own]
    return [
        own[number] + FROM_THE_ONE_BEFORE * before[number] + REASON_WORTH * bool(_GIVES_A_REASON.search(sentence))
        for number, sentence in enumerate(sentences)
    ]
