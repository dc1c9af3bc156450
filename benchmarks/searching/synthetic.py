"""Seeded synthetic transcripts, with synthetic vectors that agree with the real model's vectors for queries.

The words are English, with a natural language's frequencies, and each session keeps to a few topics. A passage's vector
is not the model's, which would take hours: it is a weighted sum of the model's vectors for its words, plus noise.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from service.foundation.content import Json
from service.index.embedder import Vectors, unit_length
from service.index.local_model import LocalModel
from service.passages.analysis import STOP_WORDS

TOPICS, TOPIC_WORDS = 1500, 40
NOISE = 0.4  # its length, beside a unit of meaning
START, SPAN = datetime(2025, 1, 1, tzinfo=UTC), timedelta(days=365)
_FILLERS = ("the", "the", "the", "to", "a", "of", "and", "in", "is", "it", "for", "that", "with", "we", "I", "on")
# How often each kind of record occurs, its field, and its fewest and most words.
_KINDS = {
    "user_text": (2, "text", 6, 40),
    "assistant_text": (3, "text", 15, 120),
    "tool_call": (2, "tool_input", 4, 30),
    "tool_result": (3, "tool_result", 10, 120),
}
_OPENINGS = ("", "why did we", "what did I say about", "how does the", "when was the", "which")


def _zipf(count: int) -> list[float]:
    return list(itertools.accumulate(1 / (rank + 3) for rank in range(count)))


class Language:
    def __init__(self, model: LocalModel, vocabulary: Sequence[str]) -> None:
        """`vocabulary` has the commonest words first."""
        self._words = [word for word in vocabulary if word not in STOP_WORDS]
        vectors = model.embed(self._words, seconds=0)
        self._shared = vectors.mean(axis=0)
        meanings = unit_length(vectors - self._shared)
        self._row_of = {word: row for row, word in enumerate(self._words)}
        # A rare word says more than a common one.
        self._contributions = meanings * np.log(np.arange(len(meanings), dtype=np.float32) + 3)[:, None]
        centres = meanings[random.Random(0).sample(range(len(meanings)), TOPICS)]
        self._topics = [[self._words[row] for row in np.argsort(-near)[:TOPIC_WORDS]] for near in centres @ meanings.T]
        self._word_odds, self._topic_word_odds = _zipf(len(self._words)), _zipf(TOPIC_WORDS)

    def session(self, rng: random.Random, messages: int) -> Iterator[Json]:
        topics, said_at = rng.sample(self._topics, 4), START + SPAN * rng.random()
        topic = topics[0]
        for kind in rng.choices(list(_KINDS), [odds for odds, *_ in _KINDS.values()], k=messages):
            _, field, fewest, most = _KINDS[kind]
            topic = rng.choice(topics) if rng.random() < 0.15 else topic
            said_at += timedelta(seconds=20)
            text = self._text(rng, topic, rng.randint(fewest, most))
            yield {"kind": kind, field: text, "timestamp": said_at.isoformat()}

    def statement(self, rng: random.Random) -> str:
        return self._text(rng, rng.choice(self._topics), rng.randint(8, 30))

    def question_about(self, rng: random.Random, text: str) -> str:
        """A few of the text's words, and one that it may not have."""
        own = [word for word in text[:-1].split() if word not in STOP_WORDS]
        kept = sorted(rng.sample(range(len(own)), min(len(own), rng.randint(2, 6))))
        stray = rng.choices(self._words, cum_weights=self._word_odds)
        return " ".join([rng.choice(_OPENINGS), *(own[index] for index in kept), *stray]).strip()

    def vectors(self, texts: Sequence[str], seed: int) -> Vectors:
        rows = ([self._row_of[word] for word in text[:-1].split() if word in self._row_of] for text in texts)
        meanings = unit_length(np.array([self._contributions[each].sum(axis=0) for each in rows]))
        noise = unit_length(np.random.default_rng(seed).standard_normal(meanings.shape, np.float32))
        return unit_length(meanings + NOISE * noise + self._shared / 2)

    def _text(self, rng: random.Random, topic: list[str], length: int) -> str:
        words = [
            *rng.choices(topic, cum_weights=self._topic_word_odds, k=length // 5 + 1),
            *rng.choices(self._words, cum_weights=self._word_odds, k=length * 2 // 5),
            *rng.choices(_FILLERS, k=length * 2 // 5),
            *(f"x{rng.getrandbits(18):x}" for _ in range(length // 50)),  # identifiers: the vocabulary's long tail
        ]
        rng.shuffle(words)
        return " ".join(words) + rng.choice("....?")
