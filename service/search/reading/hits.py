"""Turns a ranking into hits.

The ranking holds no text, and it may trail an erasure or a change of visibility by a moment. So the caller reads each
passage from Postgres, through its grant, and one that it can't read is passed over for the next best.
"""

from collections.abc import Mapping

from service.catalog import Row
from service.foundation.content import Json
from service.search.ranking.ranker import Ranking
from service.search.reading.explaining import explain_hits, explain_search


class Hits:
    def __init__(self, ranking: Ranking, vector_state: Json, limit: int) -> None:
        self.how_found = explain_search(ranking, vector_state)
        self._ranking, self._limit = ranking, limit
        self._ids, self._texts = ranking.candidates.table["id"], ranking.candidates.table["fingerprint"]
        self._unread, self._batch_size = ranking.best_first(), limit
        self._being_read: list[int] = []  # rows of the ranking
        self._by_text: dict[int, tuple[int, Row]] = {}  # identical passages give one hit: the best that is visible

    def next_to_read(self) -> list[int]:
        """The ids of the next best passages. There are none once the hits are enough, or the ranking has run out."""
        self._being_read = []
        while not self._being_read and len(self._unread) and len(self._by_text) < self._limit:
            batch, self._unread = self._unread[: self._batch_size], self._unread[self._batch_size :]
            self._being_read = [row for row in batch.tolist() if self._texts[row] not in self._by_text]
            self._batch_size *= 2  # so that a long run of hidden passages costs few round trips
        return [int(self._ids[row]) for row in self._being_read]

    def add(self, visible: Mapping[int, Row]) -> None:
        """Take what the caller could read of those passages, by id."""
        for row in self._being_read:
            if (hit := visible.get(int(self._ids[row]))) and len(self._by_text) < self._limit:
                self._by_text.setdefault(int(self._texts[row]), (row, hit))

    def explained(self) -> list[Row]:
        """The hits, best first, each with its `explain`."""
        explanations = explain_hits(self._ranking, [row for row, _ in self._by_text.values()])
        return [{**hit, "explain": why} for (_, hit), why in zip(self._by_text.values(), explanations, strict=True)]
