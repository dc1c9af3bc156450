"""The query's vector, or the honest reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backstory.redaction import redact
from service.catalog import Db
from service.content import Json
from service.index.embedder import EmbedderError, ModelMismatch, Vectors
from service.index.generations import Generation
from service.index.vectors import total_vector
from service.runtime import Runtime

EMBED_SECONDS = 1.5
# In a handful of passages the mean is mostly the passages themselves, so it is shrunk towards zero.
MEAN_PRIOR_VECTORS = 50


@dataclass(frozen=True)
class QueryVector:
    generation: Generation
    plain: Vectors
    # Less the scope's mean vector, so that what all its passages have in common counts for nothing.
    centred: Vectors
    baseline: float  # the mean similarity to `centred`
    vectors_in_scope: int


def embed_query(
    runtime: Runtime, generation: Generation | None, project_sets: Sequence[Sequence[str]], text: str
) -> tuple[Vectors | None, Json]:
    """Return the vector and the answer's `vector` field. Over projects outside the generation, nothing is sent."""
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


def centre(db: Db, generation: Generation, shelf_ids: Sequence[int], vector: Vectors) -> QueryVector | None:
    count, total = total_vector(db, generation.id, shelf_ids)
    if total is None:
        return None
    centred = vector - total / np.float32(count + MEAN_PRIOR_VECTORS)
    return QueryVector(generation, vector, centred, float(centred @ total) / (count + MEAN_PRIOR_VECTORS), count)


def _unavailable(reason: str, detail: str) -> Json:
    return {"state": "unavailable", "reason": reason, "detail": detail}
