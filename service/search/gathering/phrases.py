"""Which passages hold a query's quoted phrases. The sketch rules most out, and the text decides."""

import re

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.passages.analysis import analyse, fold
from service.passages.cutting import LEAST_OVERLAP
from service.passages.packing import pack
from service.search.haystack.sketch.segment import Segment
from service.search.understanding.query import Query

JOINT_CHARS = 8  # of the overlap between two passages, by which the rest of a phrase is known to follow its start

_FIRST_WORDS = re.compile(rf".{{{JOINT_CHARS},{LEAST_OVERLAP - 1}}}\w(?=[\s/,:;])", re.DOTALL)

# Postgres sends only the texts that seem to hold the longest phrase's words in a row. A phrase without words, such as
# `=>`, is looked for in the text itself.
_LIKELY = f"""
SELECT wanted AS id, text, CASE WHEN {unseen("may_run_on", "bool")} THEN (
    SELECT text FROM passages
    WHERE (source_id, sequence, piece) = (passage.source_id, passage.sequence, passage.piece + 1)
) END AS following
FROM unnest({unseen("ids", "int8[]")}) wanted,
LATERAL (SELECT words, text, source_id, sequence, piece FROM passages WHERE id = wanted LIMIT 1) passage
WHERE position({unseen("words", "bytea")} IN words) > 0 AND strpos(text, {unseen("symbols", "text")}) > 0
LIMIT {unseen("limit", "int8")}
"""


class Phrases:
    def __init__(self, query: Query) -> None:
        self._openings = {fold(phrase): fold(_opening(phrase)) for phrase in query.required}
        self._may_run_on = any(phrase != opening for phrase, opening in self._openings.items())
        analysed = {opening: analyse(opening) for opening in map(_opening, query.required)}
        self._words = sorted((pack(phrase).words for phrase in analysed), key=len)
        self._symbols = next((phrase.split()[0] for phrase, words in analysed.items() if not words), "")
        terms = {word[0].id for words in analysed.values() for word in words if not word[0].is_stop}
        self._terms = np.array(list(terms), np.int32)

    def may_be_in(self, segment: Segment) -> NDArray[np.bool_]:
        """False for the rows that certainly lack a phrase."""
        possible = segment.postings.hold_all(self._terms, len(segment))
        for words in self._words:
            possible &= segment.pairs.may_hold(words, len(segment))
        return possible

    def first_holding(self, db: Db, ids: list[int], count: int) -> list[int]:
        """Go through the ids in order, and return those that hold every phrase. Stop once there are `count`."""
        found: list[int] = []
        limit, sought = count, {"words": self._words[-1], "symbols": self._symbols, "may_run_on": self._may_run_on}
        while ids and len(found) < count:
            rows = db.rows(_LIKELY, ids=array(ids), limit=limit, **sought)
            found += [row["id"] for row in rows if self.start_in(row["text"], row["following"] or "")]
            if len(rows) < limit:
                break
            ids, limit = ids[ids.index(rows[-1]["id"]) + 1 :], 2 * limit
        return found

    def start_in(self, text: str, following: str = "") -> bool:
        """Whether each phrase is in the text, or begins there and ends in the passage that follows."""
        text = fold(text)
        return all(
            phrase in text or _runs_on(phrase, opening, text, following) for phrase, opening in self._openings.items()
        )


def _opening(phrase: str) -> str:
    """As many of its first words as are sure to lie in one passage, wherever the text was cut."""
    opening = _FIRST_WORDS.match(phrase) if len(phrase) > LEAST_OVERLAP else None
    return opening[0] if opening else phrase


def _runs_on(phrase: str, opening: str, text: str, following: str) -> bool:
    """Whether the text ends in the start of the phrase, and the passage that follows it has the rest."""
    start = text[text.rfind(opening) :]
    return opening in text and phrase.startswith(start) and phrase[len(start) - JOINT_CHARS :] in fold(following)
