"""Which passages hold a query's quoted phrases. The sketch knows only that they hold the words."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.search.analysis import analyse
from service.search.passages import pack_words
from service.search.query import Query
from service.search.sql import array, unseen

# A phrase without words, such as `=>`, has only its text to go by.
_LIKELY = f"""
SELECT wanted AS id, text FROM unnest({unseen("ids", "int8[]")}) wanted,
LATERAL (SELECT words, text FROM passages WHERE id = wanted LIMIT 1) passage
WHERE position({unseen("words", "bytea")} IN words) > 0 AND strpos(text, {unseen("symbols", "text")}) > 0
"""


class Phrases:
    def __init__(self, query: Query) -> None:
        self._query = query
        analysed = {phrase: analyse(phrase) for phrase in query.required}
        self._longest = max(map(pack_words, analysed.values()), key=len)
        self._symbols = next((phrase.split()[0] for phrase, words in analysed.items() if not words), "")
        ids = {word[0].id for words in analysed.values() for word in words if not word[0].is_stop}
        self.terms: NDArray[np.int32] = np.array(list(ids), np.int32)

    def held_among(self, db: Db, ids: list[int]) -> Iterator[int]:
        for row in db.rows(_LIKELY, ids=array(ids), words=self._longest, symbols=self._symbols):
            if self._query.is_satisfied_by(row["text"]):
                yield row["id"]
