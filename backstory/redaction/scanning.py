"""Finds every rule's clues in one pass over a text, and tries the rules there."""

from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from backstory.redaction import commands, formats, labelled, tokens
from backstory.redaction.rules import MARK, Span, replaced
from backstory.redaction.translating import with_english_names

RULES = (*labelled.RULES, *commands.RULES, *formats.RULES, *tokens.RULES)
# Taking a secret out changes what stands around its neighbours, so the text is read again until it has settled.
MOST_READINGS = 5

_CLUES = [clue.encode() for rule in RULES for clue in rule.clues]
_RULE_OF_CLUE = [number for number, rule in enumerate(RULES) for _ in rule.clues]


@cache
def _clue_finder() -> BytesAhoCorasick:
    return BytesAhoCorasick(_CLUES, implementation=Implementation.DFA)


def secret_spans(text: str) -> list[Span]:
    """In order, and with those that overlap joined."""
    text = with_english_names(text)
    # One byte for each character, so that positions carry over.
    clues = _clue_finder().find_matches_as_indexes(text.encode("ascii", "replace").lower(), overlapping=True)
    if not clues:
        return []
    found: list[Span] = []
    consumed = [0] * len(RULES)
    for clue, position, _ in clues:
        number = _RULE_OF_CLUE[clue]
        if position >= consumed[number] and (spans := RULES[number].find(text, position)):
            found += spans
            consumed[number] = spans[-1][1]
    joined: list[Span] = []
    for start, end in sorted(found):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif text[start:end] != MARK:
            joined.append((start, end))
    return joined


def without_secrets(text: str, *, is_message: bool = False) -> tuple[str, int]:
    """Return the text with `[REDACTED]` in place of each secret, and how many there were.

    Only in a message or a command's output is randomness alone enough. Elsewhere it is the mark of an id.
    """
    count = 0
    for _ in range(MOST_READINGS):
        if not (spans := secret_spans(text) or (tokens.lone_key(text) if is_message else [])):
            break
        text, count = replaced(text, spans, MARK), count + len(spans)
    return text, count
