"""Citations as one word that people and agents can pass on: `SESSION@EDITION:12`, `...:12-20` or `...:12-`."""

import re
from urllib.parse import quote, unquote

from backstory.client.answers import Citation, Session
from backstory.common.limits import MAX_SEQUENCE

THE_END = MAX_SEQUENCE

_CITATION = re.compile(r"([^@]+)@([^@:]+):([0-9]{1,19})(-([0-9]{1,19})?)?")


def format_citation(citation: Citation) -> str:
    first, last = citation["first_sequence"], citation["last_sequence"]
    until = "" if last == first else "-" if last == THE_END else f"-{last}"
    # Quoted, so that whatever the ids hold, the word is safe to paste into a shell.
    session, edition = quote(citation["session_uid"], safe=":/"), quote(citation["source_generation"], safe="")
    return f"{re.sub('^[-~]', lambda sign: f'%{ord(sign[0]):X}', session)}@{edition}:{first}{until}"


def parse_citation(text: str) -> Citation | None:
    if not (match := _CITATION.fullmatch(text.strip())):
        return None
    session, edition, first, is_range, last = match.groups()
    return {
        "session_uid": unquote(session),
        "source_generation": unquote(edition),
        "first_sequence": int(first),
        "last_sequence": int(last or THE_END) if is_range else int(first),
    }


def whole_sources(session: Session) -> list[Citation]:
    """A citation for all of each version of the session's transcript, oldest first."""
    uid = session["session_uid"]
    return [
        Citation(session_uid=uid, source_generation=each["source_generation"], first_sequence=1, last_sequence=THE_END)
        for each in session["sources"]
    ]
