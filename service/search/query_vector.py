"""The query's vector, or the honest reason why there is none."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from backstory.redaction import redact
from service.content import Json
from service.index.embedder import EmbedderError, ModelMismatch, Vectors
from service.index.generations import Generation
from service.process_local import ProcessLocal
from service.runtime import Runtime

EMBED_SECONDS = 1.5
QUERIES_AT_ONCE = 64  # more than a server has threads, so that none waits behind a slow provider

_threads = ProcessLocal(lambda: ThreadPoolExecutor(QUERIES_AT_ONCE, thread_name_prefix="query"))


def start_embedding(
    runtime: Runtime, generation: Generation | None, project_sets: Sequence[Sequence[str]], text: str
) -> Future[tuple[Vectors | None, Json]]:
    """Promise the vector and the answer's `vector` field. Over projects outside the generation, nothing is sent."""
    return _threads.get().submit(_embed, runtime, generation, project_sets, text)


def _embed(
    runtime: Runtime, generation: Generation | None, project_sets: Sequence[Sequence[str]], text: str
) -> tuple[Vectors | None, Json]:
    if generation is None:
        return None, _unavailable("no_active_index", "No index generation is active.")
    if not all(map(generation.covers, project_sets)):
        return None, _unavailable("no_active_index", "The active index generation doesn't cover these projects.")
    try:
        embedder = runtime.embedders.of(generation, wait=EMBED_SECONDS)
        (vector,) = embedder.embed([redact(text) if runtime.settings.redact else text], seconds=EMBED_SECONDS)
        if generation.dimension not in (None, len(vector)):
            raise ModelMismatch(f"{generation.model} no longer has {generation.dimension} dimensions.")
    except EmbedderError as error:
        return None, _unavailable(error.reason, str(error))
    return vector, {"state": "used", "index_generation": generation.name, "model": generation.model}


def _unavailable(reason: str, detail: str) -> Json:
    return {"state": "unavailable", "reason": reason, "detail": detail}
