"""The query's vector, or the reason why there is none. Without one, the search goes on by keywords alone."""

from collections.abc import Iterable, Sequence

from service.catalog.reader import Reader
from service.foundation.content import Json, sanitise
from service.grants import EVERY_PROJECT
from service.index.embedder import Embedder, EmbedderError, ModelMismatch, Vectors
from service.index.embedders import Embedders
from service.index.generations import Generation
from service.runtime import Runtime
from service.search.threads import second_thread

EMBED_SECONDS = 1.5
OPENING_CHARS, END_CHARS = 130, 60


class QueryVector:
    """The model takes longer than all else that comes before ranking, so a search makes this first.

    The configured local model starts at once, on another thread, since it is nearly always the active generation's. Any
    other embedder is asked only when the vector is wanted.
    """

    def __init__(self, runtime: Runtime, text: str) -> None:
        self._text, self._settings, self._embedders = text, runtime.settings, runtime.part(Embedders)
        model = self._embedders.configured_local_model()
        self._started = model and second_thread().submit(self._embed, model, is_local=True)

    def result(
        self, reader: Reader, generation: Generation | None, project_sets: Iterable[Sequence[str]]
    ) -> tuple[Vectors | None, Json]:
        """Return the vector and the answer's `vector` field."""
        if generation is None:
            return None, _unavailable("no_active_index", "No index generation is active.")
        # A query tells about the projects that it searches, so a provider may see it only if it may see them all.
        if EVERY_PROJECT not in generation.projects and not all(map(generation.covers, project_sets)):
            return None, _unavailable("no_active_index", "The active index generation doesn't cover these projects.")
        try:
            vector = self._in_space_of(generation, reader)
        except EmbedderError as error:
            return None, _unavailable(error.reason, str(error))
        return vector, {"state": "used", "index_generation": generation.name, "model": generation.model}

    def _in_space_of(self, generation: Generation, reader: Reader) -> Vectors:
        is_local = generation.url is None
        if self._started and is_local and generation.model == self._settings.local_model:
            vector = self._started.result()
        else:
            with reader.waiting():
                vector = self._embed(self._embedders.of(generation, wait=EMBED_SECONDS), is_local=is_local)
        if generation.dimension not in (None, len(vector)):
            raise ModelMismatch(f"{generation.model} no longer has {generation.dimension} dimensions.")
        return vector

    def _embed(self, embedder: Embedder, *, is_local: bool) -> Vectors:
        text = sanitise(self._text, redact=self._settings.redact)[0]
        vector: Vectors = embedder.embed([_opening_and_end(text) if is_local else text], seconds=EMBED_SECONDS)[0]
        return vector


def _opening_and_end(text: str) -> str:
    """The local model's time grows with the text, and a long query's question comes first or last."""
    return text if len(text) <= OPENING_CHARS + END_CHARS else f"{text[:OPENING_CHARS]} {text[-END_CHARS:]}"


def _unavailable(reason: str, detail: str) -> Json:
    return {"state": "unavailable", "reason": reason, "detail": detail}
