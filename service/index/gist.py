"""A text without the words and marks that say least. The model takes its time by the token, and does as well."""

import re

# Negations, pronouns and question words stay, and so does punctuation within a word, as code has it.
_FILLER = "a am an and are be been did do does had has have is it just of so that the to very was were"
_DROPPED = re.compile(
    rf"(?<!\S)(?:{'|'.join(_FILLER.split())})[.,!?]?(?!\S)"
    r"|(?<=\w)(?:['\u2019](?:s|m|re|ve|ll|d)\b|[.,!?:;]{1,3}(?!\S))"
    r"|\*\*",
    re.IGNORECASE,
)


def gist(text: str) -> str:
    return _DROPPED.sub("", text).strip() or text
