"""Builds the synthetic corpora: sessions through HTTP and the workers, memories and vectors through service code."""

import random
import uuid
from collections.abc import Mapping

from tokenizers import Tokenizer

from benchmarks.searching.synthetic import SPAN, START, Language
from service.grants.shelves import ensure_shelf
from service.index import backlog, vectors
from service.index.generations import ensure_generation, set_dimension, set_paused
from service.index.local_model import TOKENIZER, LocalModel, fetch
from service.memories.store import Episode, Status, add_memories
from service.runtime import Runtime
from tests.support.caller import Caller

WORDS = 8000
AT_ONCE = 2000
PATIENCE_SECONDS = 4 * 3600


def learn_language(runtime: Runtime) -> Language:
    name = runtime.settings.local_model
    vocabulary = Tokenizer.from_file(fetch(name) / TOKENIZER).compile().get_vocab()
    words = sorted(
        (word for word in vocabulary if word.isascii() and word.isalpha() and len(word) > 2), key=vocabulary.get
    )
    return Language(LocalModel(name), words[:WORDS])


def build_sessions(runtime: Runtime, api: Caller, language: Language, sizes: Mapping[str, int]) -> None:
    """Give each project so many messages. Their sessions arrive mixed, as they would over a year."""
    generation_id = _pause_embedding(runtime, api.corpus)
    rng, sessions = random.Random(1), []
    for project, left in sizes.items():
        while left:
            sessions.append((project, messages := min(left, rng.randint(20, 400))))
            left -= messages
    rng.shuffle(sessions)
    for number, (project, messages) in enumerate(sessions):
        answer = api.ingest(f"session-{number}", list(language.session(rng, messages)), project)
        assert answer["state"] == "committed", answer
    api.wait_for_queue("ingest", PATIENCE_SECONDS, interval=1)
    _store_vectors(runtime, language, generation_id)


def build_memories(runtime: Runtime, corpus: str, language: Language, project: str, count: int) -> None:
    generation_id, rng = _pause_embedding(runtime, corpus), random.Random(2)
    for done in range(0, count, AT_ONCE):
        episodes = [Episode(language.statement(rng)) for _ in range(min(AT_ONCE, count - done))]
        with runtime.catalog.writing() as db:
            shelf_id = ensure_shelf(db, corpus, "memories", [project], "")
            at = START + SPAN * done / count
            add_memories(db, corpus, shelf_id, episodes, author="ana", at=at, stands_alone=True, status=Status.ACTIVE)
    _store_vectors(runtime, language, generation_id)


def _pause_embedding(runtime: Runtime, corpus: str) -> int:
    with runtime.catalog.writing() as db:
        generation = ensure_generation(db, runtime.settings, corpus)
        set_paused(db, generation.id, paused=True)
    return generation.id


def _store_vectors(runtime: Runtime, language: Language, generation_id: int) -> None:
    """Stand in for the embedding worker."""
    with runtime.catalog.writing() as db:
        while entries := backlog.next_entries(db, generation_id, limit=AT_ONCE, struck_before=None):
            made = language.vectors([entry["text"] for entry in entries], seed=entries[0]["passage_id"])
            embedded = {
                entry["passage_id"]: (uuid.uuid4(), vectors.HalfVector.of(vector))
                for entry, vector in zip(entries, made, strict=True)
            }
            vectors.store_vectors(db, generation_id, embedded)
            db.commit()
        set_dimension(db, generation_id, made.shape[1])
        set_paused(db, generation_id, paused=False)
