"""The query's vector, or the reason why there is none. Without one, the search goes on by keywords alone."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial

from service.catalog.reader import Reader
from service.foundation.content import Json, sanitise
from service.grants import EVERY_PROJECT
from service.index.embedder import EmbedderError, ModelMismatch, Vectors
from service.index.embedders import Embedders
from service.index.generations import Generation
from service.runtime import Runtime
from service.search.threads import second_thread

EMBED_SECONDS = 1.5
OPENING_CHARS, END_CHARS = 130, 60


class QueryVector:
    """A local model starts on it at once, on another thread. A provider is asked only when the vector is wanted."""

    def __init__(
        self, runtime: Runtime, generation: Generation | None, project_sets: Iterable[Sequence[str]], text: str
    ) -> None:
        """A query tells about the projects that it searches, so a provider may see it only if it may see them all."""
        self._generation = generation
        self._is_covered = generation is not None and (
            EVERY_PROJECT in generation.projects or all(map(generation.covers, project_sets))
        )
        self._embed = partial(_embed, runtime, text)
        self._started: Future[Vectors] | None = None
        if generation and self._is_covered and runtime.part(Embedders).is_at_hand(generation):
            self._started = second_thread().submit(self._embed, generation)

    def result(self, reader: Reader) -> tuple[Vectors | None, Json]:
        """Return the vector and the answer's `vector` field."""
        if (generation := self._generation) is None:
            return None, _unavailable("no_active_index", "No index generation is active.")
        if not self._is_covered:
            return None, _unavailable("no_active_index", "The active index generation doesn't cover these projects.")
        try:
            if self._started:
                vector = self._started.result()
            else:
                with reader.waiting():
                    vector = self._embed(generation)
        except EmbedderError as error:
            return None, _unavailable(error.reason, str(error))
        return vector, {"state": "used", "index_generation": generation.name, "model": generation.model}


def _embed(runtime: Runtime, text: str, generation: Generation) -> Vectors:
    embedder = runtime.part(Embedders).of(generation, wait=EMBED_SECONDS)
    text = sanitise(text, redact=runtime.settings.redact)[0]
    vector: Vectors = embedder.embed([text if generation.url else _opening_and_end(text)], seconds=EMBED_SECONDS)[0]
    if generation.dimension not in (None, len(vector)):
        raise ModelMismatch(f"{generation.model} no longer has {generation.dimension} dimensions.")
    return vector


def _opening_and_end(text: str) -> str:
    """The local model's time grows with the text, and a long query's question comes first or last."""
    return text if len(text) <= OPENING_CHARS + END_CHARS else f"{text[:OPENING_CHARS]} {text[-END_CHARS:]}"


def _unavailable(reason: str, detail: str) -> Json:
    return {"state": "unavailable", "reason": reason, "detail": detail}
