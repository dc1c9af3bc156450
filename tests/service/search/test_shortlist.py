"""The shortlist against scoring every passage, on made-up sessions whose vectors follow their words."""

import random
import statistics
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from service.catalog.reader import Reader
from service.foundation.settings import Settings
from service.grants.shelves import ensure_shelf
from service.index import backlog, vectors
from service.index.contents import add_passages
from service.index.embedder import unit_length
from service.index.generations import ensure_generation
from service.passages.store import Passage
from service.passages.voices import Voice
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.gathering.gatherer import Everything, Gatherer
from service.search.gathering.resident import Resident
from service.search.haystack.haystack import generation_to_search, open_haystack
from service.search.ranking.ranker import Ranking
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

CORPUS = "acme"
SESSIONS, MESSAGES, QUERIES = 150, 60, 40
START = datetime(2025, 1, 1, tzinfo=UTC)
WORDS = [f"w{number}" for number in range(1500)]
# Each three words are synonyms, so that meaning finds what keywords miss.
MEANINGS = dict(zip(WORDS, np.random.default_rng(1).normal(size=(len(WORDS) // 3, 128)).repeat(3, axis=0), strict=True))
VOICES = [Voice.USER, Voice.ASSISTANT, Voice.TOOL_RESULT, Voice.TOOL_RESULT, Voice.ASSISTANT]
FILTERS = {
    "none": Filters(),
    "a role": Filters(role="user"),
    "a time": Filters(since=START + timedelta(SESSIONS // 2)),
    "some sessions": Filters(sessions=range(1, 100), excluded_sessions=range(1, SESSIONS, 3)),
}


def embed(text):
    return unit_length(sum(MEANINGS[word] for word in text.split() if word in MEANINGS))


def made_up_session(rng, session_id):
    subject = rng.sample(WORDS, 60)
    for number in range(MESSAGES):
        length = rng.choice([2, 6, 15])
        yield Passage(
            chunk_id="c",
            text=" ".join(rng.choices(subject, k=length) + rng.choices(WORDS, k=length)),
            voice=VOICES[number % len(VOICES)],
            said_at=START + timedelta(session_id, minutes=number),
            place=session_id * 1000 + number,
            session_id=session_id,
            turn=number // len(VOICES),
        )


def store(runtime, passages):
    with runtime.catalog.writing() as db:
        generation = ensure_generation(db, runtime.settings, CORPUS)
        add_passages(db, CORPUS, ensure_shelf(db, CORPUS, "sessions", ["api"], ""), passages)
        entries = backlog.next_entries(db, generation.id, limit=len(passages), struck_before=None)
        embedded = {each["passage_id"]: (uuid.uuid4(), vectors.HalfVector.of(embed(each["text"]))) for each in entries}
        vectors.store_vectors(db, generation.id, embedded)
        return db.rows("SELECT * FROM shelves")


def top_ten(candidates, *asked):
    return set(candidates.table["id"][Ranking(candidates, *asked).best_first()[:10]].tolist())


def test_the_shortlist_finds_what_scoring_every_passage_does(deployment):
    rng, runtime = random.Random(1), Runtime(Settings(catalog=deployment.catalog_url))
    passages = [passage for session_id in range(1, SESSIONS + 1) for passage in made_up_session(rng, session_id)]
    shelves = store(runtime, passages)
    openings = ["", "what did I say about", "which command printed", "in March 2025"]
    texts = [f"{rng.choice(openings)} {' '.join(each.text.split()[:4])}" for each in rng.sample(passages, QUERIES)]
    agreement = {}
    with Reader(runtime.catalog) as reader:
        haystack = open_haystack(runtime, reader, generation_to_search(runtime, reader.db, CORPUS), shelves)
        everything = Resident.load(reader.db, haystack)
        for name, filters in FILTERS.items():
            shares = []
            for text in texts:
                query, vector = Query.parse(text), embed(text)
                keywords = Keywords.of(query, haystack)
                shortlist = Gatherer(reader.db, haystack, query, keywords, filters).gather(reader.db, vector)
                assert len(shortlist.table) < len(passages) / 8
                best = top_ten(
                    Everything(everything, haystack, keywords, filters).candidates(vector), haystack, query, keywords
                )
                shares.append(len(best & top_ten(shortlist, haystack, query, keywords)) / len(best))
            agreement[name] = statistics.mean(shares)

    assert agreement == pytest.approx(dict.fromkeys(FILTERS, 1), abs=0.02)
