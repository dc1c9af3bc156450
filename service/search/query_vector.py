"""The query's vector, or the honest reason why there is none."""

from collections.abc import Sequence

from backstory.redaction import redact
from service.foundation.content import Json
from service.index.embedder import EmbedderError, ModelMismatch, Vectors
from service.index.embedders import Embedders
from service.index.generations import Generation
from service.runtime import Runtime

EMBED_SECONDS = 1.5
OPENING_CHARS, END_CHARS = 130, 60


def embed_query(
    runtime: Runtime, generation: Generation | None, project_sets: Sequence[Sequence[str]], text: str
) -> tuple[Vectors | None, Json]:
    """Return the vector and the answer's `vector` field. Over projects outside the generation, nothing is sent."""
    if generation is None:
        return None, _unavailable("no_active_index", "No index generation is active.")
    if not all(map(generation.covers, project_sets)):
        return None, _unavailable("no_active_index", "The active index generation doesn't cover these projects.")
    try:
        embedder = runtime.part(Embedders).of(generation, wait=EMBED_SECONDS)
        text = redact(text) if runtime.settings.redact else text
        (vector,) = embedder.embed([text if generation.url else _opening_and_end(text)], seconds=EMBED_SECONDS)
        if generation.dimension not in (None, len(vector)):
            raise ModelMismatch(f"{generation.model} no longer has {generation.dimension} dimensions.")
    except EmbedderError as error:
        return None, _unavailable(error.reason, str(error))
    return vector, {"state": "used", "index_generation": generation.name, "model": generation.model}


def _opening_and_end(text: str) -> str:
    """The local model's time grows with the text, and a long query's question comes first or last."""
    return text if len(text) <= OPENING_CHARS + END_CHARS else f"{text[:OPENING_CHARS]} {text[-END_CHARS:]}"


def _unavailable(reason: str, detail: str) -> Json:
    return {"state": "unavailable", "reason": reason, "detail": detail}
