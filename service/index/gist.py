"""Drops a text's filler words and punctuation. The model's time grows with each token, and these add nothing."""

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
