"""Adds, moves and removes passages, keeping their vectors and the embedding queue in step."""

from collections import Counter
from collections.abc import Sequence

from service.catalog import Db
from service.index import backlog, vectors
from service.passages.store import Passage, delete_passages, insert_passages, reshelve_passages, texts_of


def add_passages(db: Db, corpus: str, shelf_id: int, passages: Sequence[Passage]) -> None:
    if passages:
        backlog.lock_corpus(db, corpus, shared=True)
        wanting = _wanting_vectors(insert_passages(db, shelf_id, passages), passages)
        backlog.enqueue_passages(db, corpus, shelf_id, list(wanting))


def replace_passages(db: Db, corpus: str, shelf_id: int, old_ids: Sequence[int], passages: Sequence[Passage]) -> None:
    """In one step, so that search finds either the old or the new. A text that is unchanged keeps its vectors."""
    backlog.lock_corpus(db, corpus, shared=True)
    old_id_of = {text: passage_id for passage_id, text in texts_of(db, old_ids).items()}
    delete_passages(db, old_ids)
    wanting = _wanting_vectors(insert_passages(db, shelf_id, passages), passages)
    # The queue comes before the vectors' totals, as it does for an embedder, or each could wait for the other.
    backlog.remove_entries(db, old_ids)
    vectors.copy_vectors(db, {new: old_id_of[text] for new, text in wanting.items() if text in old_id_of})
    vectors.remove_vectors(db, old_ids)
    backlog.enqueue_passages(db, corpus, shelf_id, list(wanting))


def move_passages(db: Db, corpus: str, ids: Sequence[int], from_shelf: int, to_shelf: int) -> None:
    backlog.lock_corpus(db, corpus, shared=True)
    reshelve_passages(db, ids, from_shelf, to_shelf)
    vectors.move_vectors(db, corpus, ids, to_shelf)


def remove_passages(db: Db, corpus: str, ids: Sequence[int]) -> Counter[str]:
    """Return how many `passages` and `vectors` went."""
    backlog.lock_corpus(db, corpus, shared=True)
    return Counter(passages=delete_passages(db, ids), vectors=vectors.remove_vectors(db, ids))


def _wanting_vectors(ids: Sequence[int], passages: Sequence[Passage]) -> dict[int, str]:
    return {passage_id: each.text for passage_id, each in zip(ids, passages, strict=True) if each.needs_vector}
