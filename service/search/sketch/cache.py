"""The shelves' sketches that this process holds, within a budget of memory."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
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

Key = tuple[int, int | None]  # a shelf, and a generation


class SketchCache:
    def __init__(self, catalog: Catalog, budget_in_bytes: int) -> None:
        self._catalog, self._budget = catalog, budget_in_bytes
        self._held: dict[Key, ShelfSketch] = {}  # the least recently used first
        self._lock = threading.Lock()
        self._loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def current(self, db: Db, shelf_ids: Iterable[int], generation: Generation | None) -> dict[int, ShelfSketch]:
        """Those that are here and have missed nothing, by shelf."""
        held = []
        with self._lock:
            for key in (_key(shelf_id, generation) for shelf_id in shelf_ids):
                if sketch := self._held.pop(key, None):
                    held.append(self._held.setdefault(key, sketch))
        return {sketch.shelf_id: sketch for sketch in still_current(db, held, generation)}

    def refresh(self, shelf_id: int, generation: Generation | None, *, spared: Sequence[int]) -> ShelfSketch:
        """The caller must hold no connection: this may wait for seconds while another thread loads the same shelf."""
        key = _key(shelf_id, generation)
        with self._loading[shelf_id], self._catalog.reading() as db:
            if sketch := self.current(db, [shelf_id], generation).get(shelf_id):
                return sketch
            sketch = ShelfSketch.load(db, shelf_id, generation, self._held.get(key))
            with self._lock:
                self._held = {other: each for other, each in self._held.items() if each.shelf_id != shelf_id}
                self._held[key] = sketch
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
                held = [self._held.get(_key(shelf_id, generation)) for shelf_id in corpus["ids"]]
                current = {sketch.shelf_id for sketch in still_current(db, list(filter(None, held)), generation)}
            for shelf_id, passages, sketch in zip(corpus["ids"], corpus["passages"], held, strict=True):
                # It stops at half the budget, so that it never pushes out what is being searched.
                fits = sketch or self._size() + passages * USUAL_BYTES_PER_PASSAGE < self._budget / 2
                if shelf_id not in current and fits:
                    self.refresh(shelf_id, generation, spared=[shelf_id])

    def _make_room(self, spared: Sequence[int]) -> None:
        """A scope that exceeds the budget stays, since each search would otherwise load it afresh."""
        excess = self._size() - self._budget
        for key, sketch in list(self._held.items()):
            if excess > 0 and sketch.shelf_id not in spared:
                excess -= self._held.pop(key).size_in_bytes

    def _size(self) -> int:
        return sum(sketch.size_in_bytes for sketch in list(self._held.values()))


def _key(shelf_id: int, generation: Generation | None) -> Key:
    return shelf_id, generation.id if generation else None
