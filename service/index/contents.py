"""Adds, moves and removes passages, keeping their vectors and the embedding queue in step."""

from collections import Counter
from collections.abc import Sequence

from service.catalog import Db
from service.index import backlog, vectors
from service.passages.store import Passage, delete_passages, insert_passages, reshelve_passages


def add_passages(db: Db, corpus: str, shelf_id: int, passages: Sequence[Passage]) -> None:
    if passages:
        backlog.lock_corpus(db, corpus, shared=True)
        backlog.enqueue_passages(db, corpus, shelf_id, insert_passages(db, shelf_id, passages))


def move_passages(db: Db, corpus: str, ids: Sequence[int], from_shelf: int, to_shelf: int) -> None:
    backlog.lock_corpus(db, corpus, shared=True)
    reshelve_passages(db, ids, from_shelf, to_shelf)
    vectors.move_vectors(db, corpus, ids, to_shelf)


def remove_passages(db: Db, corpus: str, ids: Sequence[int]) -> Counter[str]:
    """Return how many `passages` and `vectors` went."""
    backlog.lock_corpus(db, corpus, shared=True)
    return Counter(passages=delete_passages(db, ids), vectors=vectors.remove_vectors(db, ids))
