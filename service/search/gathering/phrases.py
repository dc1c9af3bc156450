"""Which passages hold a query's quoted phrases. The sketch rules most out, and the text decides."""

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.passages.analysis import analyse
from service.passages.packing import pack
from service.search.haystack.sketch.segment import Segment
from service.search.understanding.query import Query

# Postgres sends only the texts that seem to hold the longest phrase's words in a row. A phrase without words, such as
# `=>`, is looked for in the text itself.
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
        limit = count
        while ids and len(found) < count:
            rows = db.rows(_LIKELY, ids=array(ids), words=self._words[-1], symbols=self._symbols, limit=limit)
            found += [row["id"] for row in rows if self._query.is_satisfied_by(row["text"])]
            if len(rows) < limit:
                break
            ids, limit = ids[ids.index(rows[-1]["id"]) + 1 :], 2 * limit
        return found
