"""A sketch against the tables that it follows. No worker runs, so the tests store passages and vectors themselves."""

import itertools
import random
import uuid
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from service.foundation.settings import Settings
from service.grants.shelves import ensure_shelf
from service.index import backlog, vectors
from service.index.contents import add_passages, move_passages, remove_passages
from service.index.embedder import unit_length
from service.index.generations import ensure_generation
from service.passages.analysis import term_ids
from service.passages.store import Passage
from service.passages.voices import Voice
from service.runtime import Runtime
from service.search.gathering.phrases import Phrases
from service.search.haystack.sketch import shelf_sketch
from service.search.haystack.sketch.cache import SketchCache, sketch_cache
from service.search.haystack.sketch.signs import Probe
from service.search.haystack.space import VectorSpace
from service.search.understanding.query import Query

CORPUS = "acme"
WORDS = ["heron", "queue", "vault", "deploy", "toner", "the", "of"]


class Library:
    def __init__(self, url):
        runtime = Runtime(Settings(catalog=url))
        self.catalog, self.cache = runtime.catalog, sketch_cache(runtime)
        self.vectors, self._places, self._rng = {}, itertools.count(1), np.random.default_rng(1)
        with self.catalog.writing() as db:
            self.generation = ensure_generation(db, runtime.settings, CORPUS)
            self.shelves = [ensure_shelf(db, CORPUS, "sessions", [project], "") for project in ("api", "web")]

    def add(self, shelf, texts):
        passages = [Passage("c", text, Voice.USER, datetime.now(UTC), next(self._places)) for text in texts]
        with self.catalog.writing() as db:
            add_passages(db, CORPUS, shelf, passages)

    def embed(self, db, count, dimension=100):
        ids = [
            entry["passage_id"]
            for entry in backlog.next_entries(db, self.generation.id, limit=count, struck_before=None)
        ]
        made = unit_length(self._rng.normal(0.5, 1, (len(ids), dimension)))
        self.vectors |= dict(zip(ids, made, strict=True))
        embedded = {each: (uuid.uuid4(), vectors.HalfVector.of(self.vectors[each])) for each in ids}
        vectors.store_vectors(db, self.generation.id, embedded)

    def texts(self, shelf):
        with self.catalog.reading() as db:
            return {row["id"]: row["text"] for row in db.rows("SELECT * FROM passages WHERE shelf_id = %(s)s", s=shelf)}

    def sketch(self, shelf, cache=None):
        return (cache or self.cache).refresh(shelf, self.generation)


def ids_in(sketch, chosen=lambda segment: True):
    return sorted(each for segment in sketch.segments for each in segment["id"][segment.alive & chosen(segment)])


def has_vector(segment):
    return segment.signs is not None and segment.signs.embedded


@pytest.fixture
def library(deployment):
    return Library(deployment.catalog_url)


@pytest.mark.parametrize("seed", range(3))
def test_a_sketch_follows_any_series_of_changes(library, monkeypatch, seed):
    monkeypatch.setattr(shelf_sketch, "MOST_ROWS", 50)
    rng = random.Random(seed)
    for _ in range(60):
        shelf, other = rng.sample(library.shelves, 2)
        some = [each for each in library.texts(shelf) if rng.random() < 0.2]
        library.add(shelf, [" ".join(rng.choices(WORDS, k=rng.randrange(8))) for _ in range(rng.choice([0, 1, 30]))])
        with library.catalog.writing() as db:
            match rng.choice(["embed", "move", "remove", "nothing"]):
                case "embed":
                    library.embed(db, rng.randint(1, 40))
                case "move":
                    move_passages(db, CORPUS, some, shelf, other)
                case "remove":
                    remove_passages(db, CORPUS, some)
        sketch, texts = library.sketch(shelf), library.texts(shelf)

        assert ids_in(sketch) == sorted(texts)
        assert ids_in(sketch, has_vector) == sorted(texts.keys() & library.vectors.keys())
        holding = Counter(term for text in texts.values() for term in set(term_ids(text)))
        terms = np.array(term_ids(" ".join(WORDS)), np.int32)
        counted = sum((segment.postings.frequencies(terms) for segment in sketch.segments), np.zeros(len(terms)))
        assert counted.tolist() == [holding[term] for term in terms]
        phrase = " ".join(rng.choices(WORDS, k=rng.randint(1, 3)))
        possible = ids_in(sketch, Phrases(Query.parse(f'"{phrase}"')).may_be_in)
        assert {each for each, text in texts.items() if f" {phrase} " in f" {text} "} <= set(possible)
        assert library.sketch(shelf) is sketch


def test_a_transaction_that_commits_after_a_later_one_is_not_missed(library):
    shelf = library.shelves[0]
    library.add(shelf, ["heron"] * 50)
    renumber = "UPDATE passages SET place = %(place)s WHERE id = %(id)s"
    first, second, *_ = library.texts(shelf)
    library.sketch(shelf)
    with library.catalog.writing() as slow:
        slow.execute(renumber, id=first, place=1001)
        with library.catalog.writing() as quick:
            quick.execute(renumber, id=second, place=1002)
        assert ids_in(library.sketch(shelf), lambda segment: segment["place"] > 1000) == [second]

    assert ids_in(library.sketch(shelf), lambda segment: segment["place"] > 1000) == [first, second]


def test_an_append_loads_only_what_is_new(library):
    shelf = library.shelves[0]
    library.add(shelf, ["heron"] * 500)
    (large,) = library.sketch(shelf).segments
    for _ in range(40):
        library.add(shelf, ["queue"])
        segments = library.sketch(shelf).segments

        assert any(segment is large for segment in segments)
        assert len(segments) <= 4


def test_changes_that_the_log_lacks_are_noticed(library, deployment):
    """As after a restore."""
    shelf = library.shelves[0]
    library.add(shelf, ["heron"])
    library.sketch(shelf)
    library.add(shelf, ["queue"])
    deployment.sql("DELETE FROM shelf_changes")

    assert ids_in(library.sketch(shelf)) == sorted(library.texts(shelf))


def test_a_sketch_that_slept_past_the_log_is_loaded_afresh(library, deployment):
    shelf = library.shelves[0]
    library.add(shelf, ["heron"] * 50)
    library.sketch(shelf).checked_at -= shelf_sketch.LOG_KEPT_SECONDS
    library.add(shelf, ["queue"])
    deployment.sql("UPDATE shelf_changes SET logged_at = now() - interval '8 days'")
    library.add(shelf, ["vault"])

    assert shelf_sketch.prune_changes(library.catalog) == 2
    assert ids_in(library.sketch(shelf)) == sorted(library.texts(shelf))


def test_past_the_budget_only_what_is_being_searched_stays(library):
    cache, searched = SketchCache(library.catalog, budget_in_bytes=1), library.shelves[:1]
    with library.catalog.reading() as db:
        cache.note_search(searched, passages=10_000)
        cache.note_search(library.shelves[1:], passages=100)
        assert cache.current(db, searched, library.generation) == {}
        for shelf in library.shelves:
            library.add(shelf, ["heron"])
            library.sketch(shelf, cache)

        assert list(cache.current(db, library.shelves, library.generation)) == searched


@pytest.mark.parametrize("dimension", [100, 384, 1536])
def test_signs_estimate_nearness_at_any_dimension(library, dimension):
    shelf = library.shelves[0]
    library.add(shelf, ["heron"] * 300)
    with library.catalog.writing() as db:
        library.embed(db, 300, dimension)
    sketch = library.sketch(shelf)
    (segment,), space = sketch.segments, VectorSpace.of(library.generation, sketch.vector_sum, sketch.vectors)
    stored = np.array([library.vectors[each] for each in segment["id"]])
    query = unit_length(stored[7] + stored[8] / 2)

    segment.signs.estimate(Probe.of(space, query), out=(estimates := np.empty(300, np.float32)))

    truth = (stored - space.mean) @ (query - space.mean)
    assert estimates.argmax() == 7
    assert np.abs(estimates - truth).mean() < 0.08
