"""The shelves' sketches that this process holds, within a budget of memory."""

import logging
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress

from service.catalog import Catalog, Db
from service.errors import DependencyUnavailable
from service.index.generations import Generation, active_generation
from service.search.sketch.shelf_sketch import ShelfSketch, still_current

log = logging.getLogger(__name__)

WARM_FROM_PASSAGES = 5000  # in a corpus; the first search of a smaller one hardly waits
WARM_EVERY_SECONDS = 10
USUAL_BYTES_PER_PASSAGE = 400

_WORTH_WARMING = f"""
SELECT corpus, array_agg(id) AS ids, array_agg(passages) AS passages FROM shelves WHERE passages > 0
GROUP BY corpus HAVING sum(passages) >= {WARM_FROM_PASSAGES}
"""


class SketchCache:
    def __init__(self, catalog: Catalog, budget_in_bytes: int) -> None:
        self._catalog, self._budget = catalog, budget_in_bytes
        self._held: OrderedDict[int, ShelfSketch] = OrderedDict()  # by shelf, the least recently searched first
        self._size = 0
        self._lock = threading.Lock()
        self._loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def current(self, db: Db, shelf_ids: Sequence[int], generation: Generation | None) -> dict[int, ShelfSketch]:
        """Those that are here and have missed nothing, by shelf."""
        with self._lock:
            for shelf_id in self._held.keys() & shelf_ids:
                self._held.move_to_end(shelf_id)
        return self._unchanged(db, shelf_ids, generation)

    def refresh(self, shelf_id: int, generation: Generation | None, *, spared: Container[int]) -> ShelfSketch:
        """The caller must hold no connection: this may wait for seconds while another thread loads the same shelf."""
        with self._loading[shelf_id], self._catalog.reading() as db:
            if sketch := self._unchanged(db, [shelf_id], generation).get(shelf_id):
                return sketch
            sketch = ShelfSketch.load(db, shelf_id, generation, self._held.get(shelf_id))
            with self._lock:
                replaced, self._held[shelf_id] = self._held.get(shelf_id), sketch
                self._size += sketch.size_in_bytes - (replaced.size_in_bytes if replaced else 0)
                self._make_room(spared)
        return sketch

    def keep_warm(self) -> None:
        """From now on, load large corpora in the background, so that searches seldom wait for it."""

        def warm_for_ever() -> None:
            while True:
                try:
                    with suppress(DependencyUnavailable):
                        self._warm()
                except Exception:
                    log.exception("Search's sketches could not be loaded ahead of time")
                time.sleep(WARM_EVERY_SECONDS)

        threading.Thread(target=warm_for_ever, name="sketches", daemon=True).start()

    def _warm(self) -> None:
        with self._catalog.reading() as db:
            corpora = db.rows(_WORTH_WARMING)
        for corpus in corpora:
            with self._catalog.reading() as db:
                generation = active_generation(db, corpus["corpus"])
                unchanged = self._unchanged(db, corpus["ids"], generation)
            for shelf_id, passages in zip(corpus["ids"], corpus["passages"], strict=True):
                # It stops at half the budget, so that it leaves room for what is being searched.
                fits = shelf_id in self._held or self._size + passages * USUAL_BYTES_PER_PASSAGE < self._budget / 2
                if fits and shelf_id not in unchanged:
                    self.refresh(shelf_id, generation, spared=corpus["ids"])

    def _unchanged(self, db: Db, shelf_ids: Sequence[int], generation: Generation | None) -> dict[int, ShelfSketch]:
        held = filter(None, map(self._held.get, shelf_ids))
        return {sketch.shelf_id: sketch for sketch in still_current(db, held, generation)}

    def _make_room(self, spared: Container[int]) -> None:
        """A scope that exceeds the budget stays, since each search would otherwise load it afresh."""
        for shelf_id in list(self._held) if self._size > self._budget else ():
            if self._size > self._budget and shelf_id not in spared:
                self._size -= self._held.pop(shelf_id).size_in_bytes
