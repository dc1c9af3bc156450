"""Stored vectors, at half precision. This is the only module that writes `vectors`."""

import struct
from collections.abc import Mapping, Sequence
from uuid import UUID

import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format

from service.catalog import Db
from service.index import backlog
from service.index.embedder import Vectors

DELETE_AT_ONCE = 5000

_COLUMNS = {
    "passage_id": "int8",
    "generation_id": "int4",
    "shelf_id": "int4",
    "content_hash": "uuid",
    "embedding": "bytea",  # binary COPY hands the bytes to the column's own type
}

# `+ 0` keeps the planner from using the index on `generation_id`, where the one on `content_hash` is far better.
_BY_CONTENT = """
SELECT wanted AS content_hash, halfvec_send(found.embedding) AS embedding
FROM unnest(%(hashes)s::uuid[]) wanted, LATERAL (
    SELECT embedding FROM vectors WHERE content_hash = wanted AND generation_id + 0 = %(id)s LIMIT 1
) found
"""

_COPY = """
INSERT INTO vectors (passage_id, generation_id, shelf_id, content_hash, embedding)
SELECT pair.id, generation_id, shelf_id, content_hash, embedding
FROM unnest(%(ids)b::int8[], %(originals)b::int8[]) pair (id, original) JOIN vectors ON passage_id = pair.original
"""
_DELETE_SOME = """
DELETE FROM vectors WHERE ctid = ANY(ARRAY(SELECT ctid FROM vectors WHERE generation_id = %(id)s LIMIT %(limit)s))
"""

_PASSAGES = "passage_id = ANY(%(ids)s::bigint[])"


class HalfVector(bytes):
    """A vector in pgvector's binary form. As a parameter it needs a cast: `%(name)s::halfvec`."""

    @classmethod
    def of(cls, vector: Vectors) -> "HalfVector":
        return cls(struct.pack(">hh", len(vector), 0) + vector.astype(">f2").tobytes())


class _UntypedDumper(Dumper):
    """Leaves the type to the cast, which saves looking up the extension's type id on every connection."""

    format = Format.BINARY

    def dump(self, obj: HalfVector) -> bytes:
        return bytes(obj)


psycopg.adapters.register_dumper(HalfVector, _UntypedDumper)


def vectors_by_content(db: Db, generation_id: int, hashes: Sequence[UUID]) -> dict[UUID, bytes]:
    return {row["content_hash"]: row["embedding"] for row in db.rows(_BY_CONTENT, id=generation_id, hashes=hashes)}


def store_vectors(db: Db, generation_id: int, embedded: Mapping[int, tuple[UUID, bytes]]) -> None:
    """Trade queue entries for vectors, by passage id. A passage that was removed meanwhile gets none."""
    shelves = backlog.take_entries(db, generation_id, list(embedded))
    rows = ((passage_id, generation_id, shelf_id, *embedded[passage_id]) for passage_id, shelf_id in shelves.items())
    db.copy("vectors", _COLUMNS, rows)


def copy_vectors(db: Db, originals: Mapping[int, int]) -> None:
    """Give each new passage the vectors of the passage that it maps to."""
    db.execute(_COPY, ids=list(originals), originals=list(originals.values()))


def drop_some_vectors(db: Db, generation_id: int) -> int:
    return db.execute(_DELETE_SOME, id=generation_id, limit=DELETE_AT_ONCE)


# An embedder may be storing vectors for these very passages, and it locks their queue entries while it does. So both
# functions below change the queue first. That waits for the embedder, and the next statement then sees its vectors.


def remove_vectors(db: Db, passage_ids: Sequence[int]) -> int:
    backlog.remove_entries(db, passage_ids)
    return db.execute(f"DELETE FROM vectors WHERE {_PASSAGES}", ids=passage_ids)


def move_vectors(db: Db, corpus: str, passage_ids: Sequence[int], shelf_id: int) -> None:
    """Generations that don't cover the new shelf lose these vectors, and those that newly do will make them."""
    backlog.move_entries(db, passage_ids, shelf_id)
    moved = {"ids": passage_ids, "shelf_id": shelf_id}
    db.execute(f"DELETE FROM vectors WHERE {_PASSAGES} AND {backlog.NOT_COVERING_SHELF}", **moved)
    db.execute(f"UPDATE vectors SET shelf_id = %(shelf_id)s WHERE {_PASSAGES}", **moved)
    backlog.enqueue_passages(db, corpus, shelf_id, passage_ids)
