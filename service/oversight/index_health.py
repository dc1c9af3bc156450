"""Whether new text gets its vectors, and whether a search can use them."""

import time
from collections.abc import Iterator, Sequence

from backstory.common.counting import counted
from service.index.draining import PROBE
from service.index.embedder import EmbedderError
from service.index.embedders import Embedders
from service.index.generations import Generation
from service.oversight.problem import Problem
from service.runtime import Runtime

PROBE_SECONDS = 3
# Status is polled, and a provider may charge for each request.
PROBE_AGAIN_SECONDS = 10


def index_problems(
    runtime: Runtime, generations: Sequence[Generation], pending: int, refused: int
) -> Iterator[Problem]:
    for generation in generations:
        # While texts are queued, the workers find out how the provider is. Otherwise nobody does, unless we ask.
        if fault := generation.error if pending else generation.active and runtime.part(Probes).fault(generation):
            remedy = "Check the provider or the model, and the EMBED_ settings. Embedding resumes by itself."
            yield Problem("embedding_failing", f"{generation.name}: {fault}", remedy)
        if generation.paused and generation.active and pending:
            remedy = f"Run `backstory index resume {generation.name}`."
            yield Problem("index_paused", f"{generation.name} is paused, so new text has no vectors.", remedy)
    if generations and not any(generation.active for generation in generations):
        when = "Once `backstory index status` shows it complete, run" if pending else "Run"
        remedy = f"{when} `backstory index activate {generations[0].name}`."
        yield Problem("no_active_index", "No index generation is active, so search goes by keywords alone.", remedy)
    if refused:
        remedy = "See `backstory index status`; `index resume` retries them, and `index activate --waive` accepts it."
        yield Problem("passages_refused", f"The provider refuses {counted(refused, 'passage')}.", remedy)


class Probes:
    """Tries a generation's embedder as a search would. Ask for it with `runtime.part(Probes)`."""

    def __init__(self, runtime: Runtime) -> None:
        self._embedders = runtime.part(Embedders)
        self._next_at: dict[int, float] = {}
        self._faults: dict[int, str | None] = {}

    def fault(self, generation: Generation) -> str | None:
        if time.monotonic() >= self._next_at.get(generation.id, 0):
            self._next_at[generation.id] = time.monotonic() + PROBE_AGAIN_SECONDS
            try:
                self._probe(generation)
            except EmbedderError as error:
                self._faults[generation.id] = str(error)
        return self._faults.get(generation.id)

    def _probe(self, generation: Generation) -> None:
        if generation.url:
            self._embedders.of(generation, wait=0).embed([PROBE], seconds=PROBE_SECONDS)
        elif self._embedders.is_at_hand(generation):
            self._embedders.of(generation, wait=0)  # raises if the model could not be loaded
        else:
            self._next_at[generation.id] = 0  # it is still loading, so the next call looks again
            return
        self._faults[generation.id] = None
