"""Makes a title out of a request or a plan."""

import re
from enum import IntEnum

from service.foundation.content import shortened
from service.sessions.records import TITLE_CHARS

_HEADING = re.compile(r"^#{1,3} +(?:(?:implementation )?plan *[:\u2014-] *)?(\S.*)", re.IGNORECASE | re.MULTILINE)
_COURTESY = re.compile(
    r"(?:(?:ok(?:ay)?|hi|hey|hello|so|now|also|please|(?:can|could|would) (?:you|we)|let'?s"
    r"|I(?: want|'d like| would like| need)(?: you)? to)\b[,.!]? +)+",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"https?://(?:github\.com/[^/\s]+/)?|(?<!\S)@?/(?:[^/\s]+/){2,}")
_SAYS_LITTLE = re.compile(r"\W*(?:[a-z\d]+|go on|go ahead|/\S+)?\W*", re.I)  # a single word, such as "hi" or "ls"
_FIRST_SENTENCE = re.compile(r".{25,}?[.?!](?=\s)")


class Standing(IntEnum):
    """A title gives way to one of higher standing."""

    NONE = 0
    GREETING = 1
    REQUEST = 2
    PLAN = 3
    AGENT = 4
    USER = 5


def heading_of(plan: str) -> str:
    heading = _HEADING.search(plan[:400])
    return shortened(heading[1].replace("`", ""), TITLE_CHARS) if heading else ""


def title_from(request: str) -> tuple[str, Standing]:
    if heading := heading_of(request):
        return heading, Standing.PLAN if "plan" in request[:60].lower() else Standing.REQUEST
    text = _ADDRESS.sub("", " ".join(request[:1000].split()))
    if says_little(text):
        return shortened(text, TITLE_CHARS), Standing.GREETING
    if courtesy := _COURTESY.match(text):
        text = text[courtesy.end() :][:1].upper() + text[courtesy.end() + 1 :]
    sentence = _FIRST_SENTENCE.match(text) if len(text) > TITLE_CHARS else None
    return shortened(sentence[0] if sentence else text, TITLE_CHARS), Standing.REQUEST


def says_little(request: str) -> bool:
    return len(request) < 40 and bool(_SAYS_LITTLE.fullmatch(request))
