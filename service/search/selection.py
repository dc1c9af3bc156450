"""The SQL that selects a search's passages.

Each statement leads with one indexed condition behind `OFFSET 0`, and filters on the rest. That leaves the planner no
choice, so plans are the same with any statistics or none, and for prepared statements.
"""

from collections.abc import Sequence
from typing import Any

from service.catalog import Db
from service.index.vectors import HalfVector
from service.search import keywords
from service.search.analysis import analyse
from service.search.nearness import Probe
from service.search.pool import Pool, load_pool
from service.search.query import Query
from service.search.scope import Filters, Scope

EXACT_VECTORS_UP_TO = 8000

_ON_SHELVES = "shelf_id = ANY(%(shelf_ids)b::int[])"
_FILTERS = {
    "since": "said_at >= %(since)s",
    "until": "said_at <= %(until)s",
    "source_ids": "source_id = ANY(%(source_ids)b::int[])",
    "voices": "voice = ANY(%(voices)b::smallint[])",
    "phrases": "keywords @@ %(phrases)s::tsquery",
    "symbols": "strpos(text, %(symbols)s) > 0",
}


class Selection:
    """The passages in a scope that pass the filters and hold the query's phrases."""

    def __init__(self, scope: Scope, query: Query, filters: Filters) -> None:
        phrases = {phrase: analyse(phrase) for phrase in query.required}
        sequences = [keywords.in_sequence(words) for words in phrases.values() if words]
        self._keywords = [keywords.on_shelves(scope.shelf_ids), *sequences]
        values = {
            "since": filters.since,
            "until": filters.until,
            "source_ids": filters.source_ids,
            "voices": [voice.value for voice in filters.voices] if filters.voices else None,
            "phrases": keywords.all_of(self._keywords) if sequences else None,
            "symbols": next((phrase for phrase, words in phrases.items() if not words), None),
        }
        self._filters = {name: value for name, value in values.items() if value is not None}
        self._params = {**self._filters, "shelf_ids": scope.shelf_ids}

    @property
    def may_be_narrow(self) -> bool:
        return bool(self._filters.keys() - {"voices"})

    def first(self, db: Db, limit: int) -> Pool:
        """All of them, if there are no more than `limit`."""
        if narrowest := next((name for name in ("source_ids", "phrases") if name in self._filters), None):
            return self._load(db, _FILTERS[narrowest], limit)
        period = [_FILTERS[name] for name in ("since", "until") if name in self._filters]
        return self._load(db, " AND ".join([_ON_SHELVES, *period]), limit)

    def holding(self, db: Db, wanted: str, limit: int) -> Pool:
        """Those that match a `tsquery`."""
        return self._load(
            db, "keywords @@ %(wanted)s::tsquery", limit, wanted=keywords.all_of([*self._keywords, wanted])
        )

    def at(self, db: Db, places: Sequence[int]) -> Pool:
        return self._load(db, "place = ANY(%(places)b::int8[])", len(places), places=places)

    def nearest(self, db: Db, probe: Probe, limit: int) -> list[int]:
        """The places of those nearest in meaning, nearest first."""
        generation = probe.generation
        if generation.has_graph and probe.vectors_in_scope > EXACT_VECTORS_UP_TO:
            # Written as the graph's index is, and with the shelf hidden from the planner, so that the graph is used.
            column, on_shelves = (
                f"embedding::halfvec({generation.dimension})",
                "shelf_id + 0 = ANY(%(shelf_ids)b::int[])",
            )
        else:
            column, on_shelves = "embedding", _ON_SHELVES
        passes = f"(SELECT {self._condition} FROM passages WHERE id = passage_id)" if self._filters else "true"
        statement = f"""
            SELECT (SELECT place FROM passages WHERE id = passage_id) FROM (
                SELECT passage_id FROM vectors WHERE generation_id = {generation.id} AND {on_shelves} AND {passes}
                ORDER BY {column} <#> %(centred)s::halfvec LIMIT {limit}
            ) nearest"""
        places = db.column(statement, centred=HalfVector.of(probe.centred), **self._params)
        return [place for place in places if place is not None]

    @property
    def _condition(self) -> str:
        return " AND ".join([_ON_SHELVES, *(_FILTERS[name] for name in self._filters)])

    def _load(self, db: Db, leading: str, limit: int, **params: Any) -> Pool:
        statement = f"""
            SELECT * FROM (SELECT * FROM passages WHERE {leading} OFFSET 0) passage
            WHERE {self._condition} LIMIT %(limit)s::int8"""
        return load_pool(db, statement, {**self._params, **params, "limit": limit})
