"""Turns a generation's queue into vectors, a bounded batch at a time."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal
from uuid import UUID

from service.catalog import Row
from service.index import backlog, vectors
from service.index.embedder import Embedder, EmbedderError, ModelMismatch
from service.index.embedders import Embedders
from service.index.generations import Generation, generation_by_id, set_dimension, set_error
from service.index.vectors import HalfVector
from service.passages.genres import Genre
from service.passages.voices import Voice
from service.runtime import Runtime

PROVIDER_SECONDS = 30
MODEL_LOAD_SECONDS = 600
# How much of a passage is embedded. The opening of a command or an error says what it is about. The local model's time
# grows with the text, and an agent's account of its work is found no better if the model reads more of it than this.
TOOL_CHARS, MOST_CHARS = 200, 2000
LOCAL_TOOL_CHARS = 120
LOCAL_CHARS = {Genre.MESSAGE: 800, Genre.OUTCOME: 400, Genre.PLAN: 300, Genre.REMARK: 250}
PROBE = "ping"  # a text that any working provider accepts

# Why draining stopped: the queue is empty, it has done its share of batches, the embedder is down, or an admin said so.
State = Literal["drained", "bounded", "deferred", "paused"]


@dataclass
class Report:
    state: State = "bounded"
    embedded: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    reason: str | None = None


@dataclass
class Text:
    """One text to embed, and the queue entries that share it."""

    text: str
    entries: list[Row] = field(default_factory=list)

    @property
    def content_hash(self) -> UUID:
        return UUID(bytes=hashlib.sha256(self.text.encode()).digest()[:16])


class Drainer:
    """Its caller holds the generation's lock. Texts that were struck before `struck_before` get another try."""

    def __init__(
        self, runtime: Runtime, generation: Generation, *, struck_before: datetime | None, batch_size: int | None = None
    ) -> None:
        self._batch_size = batch_size or runtime.settings.embed_batch_size
        self._runtime = runtime
        self._generation = generation
        self._struck_before = struck_before

    def drain(self) -> Report:
        """Embed at most EMBED_MAX_BATCHES batches. A fault that waiting can't cure is raised."""
        report = Report()
        try:
            for batches_left in reversed(range(self._runtime.settings.embed_max_batches + 1)):
                entries = self._next_entries()
                if self._generation.paused or not entries:
                    report.state = "paused" if self._generation.paused else "drained"
                    break
                if batches_left:
                    self._embed_batch(entries, report)
        except EmbedderError as error:
            self._record_health(str(error))
            if not error.passing:
                raise
            report.state, report.reason = "deferred", str(error)
        return report

    def _next_entries(self) -> list[Row]:
        with self._runtime.catalog.reading() as db:
            self._generation = generation_by_id(db, self._generation.id) or self._generation
            entries = backlog.next_entries(
                db, self._generation.id, limit=self._batch_size, struck_before=self._struck_before
            )
        # Entries that have been in a failed batch are kept apart, so that a bad text can't fail new passages too.
        return [entry for entry in entries if entry["suspect"] == entries[0]["suspect"]]

    def _embed_batch(self, entries: Sequence[Row], report: Report) -> None:
        embedder = self._runtime.part(Embedders).of(self._generation, wait=MODEL_LOAD_SECONDS)
        texts = self._within_budget(entries[: embedder.largest_batch])
        with self._runtime.catalog.reading() as db:
            known = vectors.vectors_by_content(db, self._generation.id, [text.content_hash for text in texts])
        if reused := [text for text in texts if text.content_hash in known]:
            self._store(reused, [known[text.content_hash] for text in reused], report)
        if fresh := [text for text in texts if text.content_hash not in known]:
            self._embed(embedder, fresh, report)

    def _within_budget(self, entries: Sequence[Row]) -> list[Text]:
        budget = left = self._runtime.settings.embed_batch_chars
        texts: dict[str, Text] = {}
        for entry in entries:
            text = entry["text"][: min(budget, self._chars_to_embed(entry))]
            if text not in texts and (left := left - len(text)) < 0:
                break
            texts.setdefault(text, Text(text)).entries.append(entry)
        return list(texts.values())

    def _chars_to_embed(self, entry: Row) -> int:
        voice = Voice(entry["voice"])
        if voice.is_memory or self._generation.url:
            return TOOL_CHARS if voice.is_tool else MOST_CHARS
        return LOCAL_TOOL_CHARS if voice.is_tool else LOCAL_CHARS[entry["genre"]]

    def _embed(self, embedder: Embedder, texts: Sequence[Text], report: Report) -> None:
        try:
            rows = embedder.embed([text.text for text in texts], seconds=PROVIDER_SECONDS)
        except EmbedderError as error:
            if not error.text_may_be_at_fault:
                raise
            self._isolate_fault(embedder, texts, error, report)
        else:
            self._bind_dimension(rows.shape[1])
            self._store(texts, [HalfVector.of(row) for row in rows], report)
            self._record_health(None)

    def _isolate_fault(self, embedder: Embedder, texts: Sequence[Text], error: EmbedderError, report: Report) -> None:
        """Find out whether the provider or one of the texts is to blame for a failed batch.

        The first failure is put down to the provider, and only makes the entries suspects. If they fail again while the
        provider accepts a harmless text, the batch is halved until the text that it refuses stands alone.
        """
        entries = [entry for text in texts for entry in text.entries]
        passage_ids = [entry["passage_id"] for entry in entries]
        if not entries[0]["suspect"]:
            with self._runtime.catalog.writing() as db:
                backlog.suspect_entries(db, self._generation.id, passage_ids)
            raise error
        embedder.embed([PROBE], seconds=PROVIDER_SECONDS)
        self._record_health(None)
        if half := len(texts) // 2:
            self._embed(embedder, texts[:half], report)
            self._embed(embedder, texts[half:], report)
        else:
            with self._runtime.catalog.writing() as db:
                backlog.strike_entries(db, self._generation.id, passage_ids, str(error))
            report.failed += [entry["chunk_id"] for entry in entries]

    def _store(self, texts: Sequence[Text], embeddings: Sequence[bytes], report: Report) -> None:
        embedded = {
            entry["passage_id"]: (text.content_hash, embedding)
            for text, embedding in zip(texts, embeddings, strict=True)
            for entry in text.entries
        }
        with self._runtime.catalog.writing() as db:
            vectors.store_vectors(db, self._generation.id, embedded)
        report.embedded += [entry["chunk_id"] for text in texts for entry in text.entries]

    def _bind_dimension(self, dimension: int) -> None:
        """A local model's dimension is learnt from its first vectors, and must never change afterwards."""
        if self._generation.dimension is None:
            with self._runtime.catalog.writing() as db:
                set_dimension(db, self._generation.id, dimension)
            self._generation = replace(self._generation, dimension=dimension)
        elif self._generation.dimension != dimension:
            raise ModelMismatch(f"{self._generation.model} no longer has {self._generation.dimension} dimensions.")

    def _record_health(self, error: str | None) -> None:
        if error != self._generation.error:
            with self._runtime.catalog.writing() as db:
                set_error(db, self._generation.id, error)
            self._generation = replace(self._generation, error=error)
