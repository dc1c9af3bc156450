"""The SQL that selects a search's passages.

Each statement leads with one indexed condition behind `OFFSET 0`, and filters on the rest. That leaves the planner no
choice, so the plan is as good right after an import as once the table has been analysed.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from service.catalog import Db
from service.index import graph
from service.index.embedder import Vectors
from service.index.vectors import HalfVector
from service.search import keywords
from service.search.analysis import analyse
from service.search.periods import Period
from service.search.pool import Pool, load_pool
from service.search.query import Query
from service.search.scope import Filters, Scope
from service.search.sql import ON_SHELVES, array, unseen
from service.search.voices import Voice

SCAN_UP_TO = 20_000  # passages that can be read through about as fast as a shared index finds the right ones
SHELVES_AS_KEYWORDS = 8  # each slows every step through the keyword index
FEWEST_FROM_GRAPH = 10

_FILTERS = {
    "since": f"said_at >= {unseen('since', 'timestamptz')}",
    "until": f"said_at <= {unseen('until', 'timestamptz')}",
    "source_ids": f"source_id = ANY({unseen('source_ids', 'int[]')})",
    "voices": f"voice = ANY({unseen('voices', 'smallint[]')})",
    "phrases": f"keywords @@ {unseen('phrases', 'tsquery')}",
    "symbols": "strpos(text, %(symbols)s) > 0",
}
_MATCHES = f"keywords @@ {unseen('wanted', 'tsquery')}"


class Selection:
    """The passages in a scope that pass the filters and hold the query's phrases."""

    def __init__(self, scope: Scope, query: Query, filters: Filters) -> None:
        self.scope, self.query = scope, query
        self.is_of_memories = all(voice.is_memory for voice in filters.voices or Voice)
        phrases = {phrase: analyse(phrase) for phrase in query.required}
        sequences = [keywords.in_sequence(words) for words in phrases.values() if words]
        self._phrase_terms = {word[0].id for words in phrases.values() for word in words if not word[0].is_stop}
        values = {
            "since": filters.since,
            "until": filters.until,
            "source_ids": None if filters.source_ids is None else array(filters.source_ids),
            "voices": array(sorted(filters.voices)) if filters.voices else None,
            "phrases": keywords.all_of(sequences) if sequences else None,
            "symbols": next((phrase for phrase, words in phrases.items() if not words), None),
        }
        self._filters = {name: value for name, value in values.items() if value is not None}
        self._params = {**self._filters, "shelf_ids": array(scope.shelf_ids)}
        self._passes = " AND ".join([ON_SHELVES, *(_FILTERS[name] for name in self._filters)])
        period = [_FILTERS[name] for name in ("since", "until") if name in self._filters]
        self._narrowest = (
            _FILTERS["source_ids"] if "source_ids" in self._filters else " AND ".join([ON_SHELVES, *period])
        )

    @property
    def is_one_off(self) -> bool:
        """Whether the next search is unlikely to select the same passages."""
        return bool(self._filters.keys() - {"voices"})

    @property
    def identity(self) -> Hashable:
        return tuple(self._params.items())

    def seems_within(self, db: Db, limit: int) -> bool:
        """Whether its filters or phrases probably leave no more than so many."""
        held = zip(self.scope.terms, self.scope.frequencies / self.scope.passages, strict=True)
        if self.scope.passages * math.prod(share for term, share in held if term.id in self._phrase_terms) <= limit:
            return True
        if self._narrowest == ON_SHELVES:
            return False
        count = f"SELECT count(*) FROM (SELECT FROM passages WHERE {self._narrowest} LIMIT {limit + 1}) few"
        return bool(db.value(count, **self._params) <= limit)

    def first(self, db: Db, limit: int | None) -> Pool:
        """All of them, if there are no more than `limit`."""
        if "phrases" in self._filters and "source_ids" not in self._filters:
            return self.holding(db, None, limit)
        return self._load(db, self._narrowest, limit)

    def holding(self, db: Db, wanted: str | None, limit: int | None) -> Pool:
        """Those that match a `tsquery`."""
        # The index is slow on stop words, so it is asked about a phrase's only when there is nothing else to go by.
        parts = [*self._phrase_terms, *filter(None, [wanted])] or [self._filters["phrases"]]
        if len(self.scope.shelf_ids) <= SHELVES_AS_KEYWORDS:
            parts.append(keywords.on_shelves(self.scope.shelf_ids))
        elif self.scope.passages <= SCAN_UP_TO:
            return self._load(db, self._narrowest, limit, also=_MATCHES, wanted=keywords.all_of(parts))
        return self._load(db, _MATCHES, limit, wanted=keywords.all_of(parts))

    def said_in(self, db: Db, period: Period, limit: int) -> Pool:
        within = f"said_at >= {unseen('start', 'timestamptz')} AND said_at < {unseen('end', 'timestamptz')}"
        return self._load(db, f"{ON_SHELVES} AND {within}", limit, **period._asdict())

    def at(self, db: Db, places: Iterable[int]) -> Pool:
        return self._load(db, f"place = ANY({unseen('places', 'int8[]')})", None, places=array(places))

    def nearest(self, db: Db, vector: Vectors, limit: int) -> list[int]:
        """The places of those nearest in meaning, nearest first. They need not hold the phrases."""
        if (space := self.scope.space) is None:
            return []
        generation = space.generation
        passes = " AND ".join(["true", *(_FILTERS[name] for name in self._filters if name != "phrases")])

        def by_distance(embedding: str, where: str, inner_limit: str) -> list[int]:
            statement = f"""
                SELECT place FROM (
                    SELECT passage_id FROM vectors WHERE {where}
                    ORDER BY {embedding} <#> {unseen("centred", "halfvec")} {inner_limit}
                ) nearest, LATERAL (SELECT * FROM passages WHERE id = passage_id OFFSET 0) passage
                WHERE {passes} LIMIT {limit}"""
            return db.column(statement, centred=HalfVector.of(vector - space.mean), **self._params)

        if generation.has_graph and space.count > SCAN_UP_TO:
            places = by_distance(graph.key(generation), f"{graph.members(generation)} AND 0 + {ON_SHELVES}", "OFFSET 0")
            # The walk is bounded, and may have spent itself among vectors that are out of scope.
            if len(places) >= FEWEST_FROM_GRAPH:
                return places
        # Without filters, the limit saves sorting the rest.
        inner_limit = f"LIMIT {limit}" if passes == "true" else "OFFSET 0"
        return by_distance("embedding", f"generation_id = {generation.id} AND {ON_SHELVES}", inner_limit)

    def _load(self, db: Db, leading: str, limit: int | None, also: str = "true", **params: Any) -> Pool:
        statement = f"""
            SELECT * FROM (SELECT * FROM passages WHERE {leading} OFFSET 0) passage
            WHERE {self._passes} AND {also} LIMIT {unseen("limit", "int8")}"""
        return load_pool(db, statement, {**self._params, **params, "limit": limit})
