"""The query's vector, or the reason why there is none. Without one, the search goes on by keywords alone."""

from collections.abc import Sequence
from contextlib import nullcontext

from service.catalog.reader import Reader
from service.foundation.content import Json, sanitise
from service.grants import EVERY_PROJECT
from service.index.embedder import EmbedderError, ModelMismatch, Vectors
from service.index.embedders import Embedders
from service.index.generations import Generation
from service.runtime import Runtime
from service.search.haystack.haystack import Haystack

EMBED_SECONDS = 1.5
OPENING_CHARS, END_CHARS = 130, 60


def embed_query(
    runtime: Runtime, reader: Reader, haystack: Haystack, projects: Sequence[str], text: str
) -> tuple[Vectors | None, Json]:
    """Return the vector and the answer's `vector` field."""
    if (generation := haystack.generation) is None:
        return None, _unavailable("no_active_index", "No index generation is active.")
    # A query tells about the projects that it searches, so a provider may see it only if it may see all of them.
    asked_for = [[project] for project in projects if project != EVERY_PROJECT]
    if EVERY_PROJECT not in generation.projects and not all(map(generation.covers, asked_for + haystack.project_sets)):
        return None, _unavailable("no_active_index", "The active index generation doesn't cover these projects.")
    try:
        with nullcontext() if runtime.part(Embedders).is_at_hand(generation) else reader.waiting():
            vector = _embed(runtime, generation, text)
    except EmbedderError as error:
        return None, _unavailable(error.reason, str(error))
    return vector, {"state": "used", "index_generation": generation.name, "model": generation.model}


def _embed(runtime: Runtime, generation: Generation, text: str) -> Vectors:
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
