"""Which passages hold a query's quoted phrases. The sketch rules most out, and the text decides."""

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.passages.analysis import analyse
from service.passages.store import pack_words
from service.search.query import Query
from service.search.sketch.segment import Segment
from service.search.sql import array, unseen

# A phrase without words, such as `=>`, has only its text to go by.
_LIKELY = f"""
SELECT wanted AS id, text FROM unnest({unseen("ids", "int8[]")}) wanted,
LATERAL (SELECT words, text FROM passages WHERE id = wanted LIMIT 1) passage
WHERE position({unseen("words", "bytea")} IN words) > 0 AND strpos(text, {unseen("symbols", "text")}) > 0
LIMIT {unseen("limit", "int8")}
"""


class Phrases:
    def __init__(self, query: Query) -> None:
        self._query = query
        analysed = {phrase: analyse(phrase) for phrase in query.required}
        self._words = sorted(map(pack_words, analysed.values()), key=len)
        self._symbols = next((phrase.split()[0] for phrase, words in analysed.items() if not words), "")
        terms = {word[0].id for words in analysed.values() for word in words if not word[0].is_stop}
        self._terms = np.array(list(terms), np.int32)

    def may_be_in(self, segment: Segment) -> NDArray[np.bool_]:
        possible = segment.postings.hold_all(self._terms, len(segment))
        for words in self._words:
            possible &= segment.pairs.may_hold(words, len(segment))
        return possible

    def first_holding(self, db: Db, ids: list[int], count: int) -> list[int]:
        """At least so many of these passages that hold every phrase, unless there are fewer."""
        found: list[int] = []
        limit = count
        while ids and len(found) < count:
            rows = db.rows(_LIKELY, ids=array(ids), words=self._words[-1], symbols=self._symbols, limit=limit)
            found += [row["id"] for row in rows if self._query.is_satisfied_by(row["text"])]
            ids, limit = ids[ids.index(rows[-1]["id"]) + 1 :] if len(rows) == limit else [], 2 * limit
        return found
