"""Each large generation's HNSW graph. Building one in bulk is five times as fast as growing it, so it comes late."""

from service.catalog import Db
from service.content import Json
from service.index.generations import Generation, generation_by_id
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait

GRAPH_FROM_VECTORS = 20_000  # search reads through any scope that has fewer
LARGEST_DIMENSION = 4000  # pgvector's limit; wider vectors are always scanned exactly
BUILD_MEMORY = "512MB"
DELETE_AT_ONCE = 5000

_VECTORS = "SELECT coalesce(sum(vectors), 0) FROM vector_totals WHERE generation_id = %(id)s"

_DELETE_SOME = """
DELETE FROM vectors WHERE ctid = ANY(ARRAY(SELECT ctid FROM vectors WHERE generation_id = %(id)s LIMIT %(limit)s))
"""


def key(generation: Generation) -> str:
    """What the graph orders. A statement uses it by ordering on this, among its `members`."""
    return f"(embedding::halfvec({generation.dimension}))"


def members(generation: Generation) -> str:
    """No other index can serve this spelling, so the planner takes the graph whatever its statistics say."""
    return f"generation_id + 0 = {generation.id}"


def request_graph_if_due(db: Db, generation: Generation) -> None:
    indexable = not generation.has_graph and (generation.dimension or 0) <= LARGEST_DIMENSION
    if indexable and db.value(_VECTORS, id=generation.id) >= GRAPH_FROM_VECTORS:
        payload = {"generation_id": generation.id}
        enqueue(
            db, generation.corpus, Work(Kind.BUILD_GRAPH, payload, awaited=False, coalescing_key=str(generation.id))
        )


def build_graph(run: Run) -> Json:
    # Not on `run.db`: a concurrent build waits for every open transaction.
    with run.runtime.catalog.exclusive("vector graphs") as db:
        if db is None:
            # It is asked for again after every drain, so there is no need to wait in line.
            return {"built": False}
        generation = generation_by_id(db, run.payload["generation_id"])
        if generation is None or generation.has_graph:
            return {"built": False}
        _drop_graph(db, generation.id)  # a build that was killed leaves an invalid index
        db.execute(f"SET maintenance_work_mem = '{BUILD_MEMORY}'")
        db.execute(
            f"CREATE INDEX CONCURRENTLY vectors_graph_{generation.id} ON vectors "
            f"USING hnsw ({key(generation)} halfvec_ip_ops) WHERE {members(generation)}"
        )
    run.db.execute("UPDATE generations SET has_graph = true WHERE id = %(id)s", id=generation.id)
    return {"built": True}


def drop_vectors(run: Run) -> Json:
    """Clear away what a dropped generation leaves."""
    generation_id = int(run.payload["generation_id"])
    with run.runtime.catalog.exclusive("vector graphs") as db:
        if db is None:
            raise Wait("A vector graph is being built.", seconds=5)
        _drop_graph(db, generation_id)
    while run.db.execute(_DELETE_SOME, id=generation_id, limit=DELETE_AT_ONCE):
        run.checkpoint({})
    return {}


def _drop_graph(db: Db, generation_id: int) -> None:
    db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS vectors_graph_{generation_id}")
