"""The shelves' sketches that this process holds, within a budget of memory."""

import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from service.catalog import Catalog, Db
from service.foundation.errors import DependencyUnavailable
from service.foundation.process_local import ProcessLocal
from service.foundation.settings import PREFIX
from service.grants.end_users import JOINT
from service.index.generations import Generation, active_generation
from service.runtime import Runtime
from service.search.haystack.sketch.bundle import WORTH_BUNDLING, Bundle, small_ones
from service.search.haystack.sketch.segment import Segment
from service.search.haystack.sketch.shelf_sketch import ShelfSketch, still_current
from service.search.haystack.space import VectorSpace

log = logging.getLogger(__name__)

WARM_FROM_PASSAGES = 5000  # a smaller corpus loads so quickly that its first search can wait for it
WARM_EVERY_SECONDS = 10
IMPORTING_FROM_CHANGES = 200
IN_USE_SECONDS = 60  # a shelf counts as in use for this long after a search of many passages
MANY_PASSAGES = 2500  # fewer load in a moment
OVERHEAD_BYTES = 10_000  # of a sketch's Python objects, which tell where shelves are small and many
LOADS_AT_ONCE = 3  # each holds one of the process's few connections
USUAL_BYTES_PER_PASSAGE = 400
REST_AFTER_BUNDLING = 20  # times as long as it took
BUNDLES_SHARE = 0.2  # bundles may take this much again on top of the budget

# During an import, each load would be outdated at once. A search that comes meanwhile loads what it needs.
_WORTH_WARMING = f"""
SELECT corpus, array_agg(id) AS ids, array_agg(passages) AS passages FROM shelves WHERE passages > 0
    AND strpos(owner, '{JOINT}') = 0  -- an application's end users are many, and each one is small
    AND id NOT IN (
        SELECT shelf_id FROM shelf_changes WHERE logged_at > now() - interval '3 seconds'
        GROUP BY 1 HAVING sum(cardinality(passage_ids)) >= {IMPORTING_FROM_CHANGES}
    )
GROUP BY corpus HAVING sum(passages) >= {WARM_FROM_PASSAGES}
"""


class SketchCache:
    def __init__(self, catalog: Catalog, budget_in_bytes: int) -> None:
        self._catalog, self._budget = catalog, budget_in_bytes
        self._bundles: dict[tuple[int, ...], Bundle] = {}  # by a search's shelves, the least recently used first
        self._held: OrderedDict[int, ShelfSketch] = OrderedDict()  # by shelf, the least recently searched first
        self._in_use_until: dict[int, float] = {}
        self._bundle_again_at = -math.inf
        self._size = 0
        self._lock = threading.Lock()
        self._loading: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()
        self._loads = threading.Semaphore(LOADS_AT_ONCE)

    def current(self, db: Db, shelf_ids: Sequence[int], generation: Generation | None) -> dict[int, ShelfSketch]:
        """The sketches of these shelves that are held and up to date, by shelf. The rest need a `refresh`."""
        with self._lock:
            for shelf_id in self._held.keys() & shelf_ids:
                self._held.move_to_end(shelf_id)
        return self._unchanged(db, shelf_ids, generation)

    def note_search(self, shelf_ids: Sequence[int], passages: int) -> None:
        if passages > MANY_PASSAGES:
            self._in_use_until.update(dict.fromkeys(shelf_ids, time.monotonic() + IN_USE_SECONDS))

    def refresh(self, shelf_id: int, generation: Generation | None) -> ShelfSketch:
        """The caller must hold no connection: this may wait for seconds while another thread loads the same shelf."""
        with self._lock:
            loading = self._loading.setdefault(shelf_id, threading.Lock())
        with loading, self._loads, self._catalog.reading() as db:
            if sketch := self._unchanged(db, [shelf_id], generation).get(shelf_id):
                return sketch
            sketch = ShelfSketch.load(db, shelf_id, generation, self._held.get(shelf_id))
            with self._lock:
                replaced = self._held.get(shelf_id)
                self._size += sketch.size_in_bytes
                self._size += -replaced.size_in_bytes if replaced else OVERHEAD_BYTES
                self._held[shelf_id] = sketch
        self._make_room()
        return sketch

    def segments_of(self, db: Db, sketches: Sequence[ShelfSketch], space: VectorSpace | None) -> list[Segment]:
        """Segments that hold exactly these sketches' passages. Where many shelves are small, they are bundled."""
        if len(small := small_ones(sketches)) < WORTH_BUNDLING:
            return [segment for sketch in sketches for segment in sketch.segments]
        shelf_ids = tuple(sketch.shelf_id for sketch in sketches)
        bundle = self._bundles.get(shelf_ids, Bundle([], {})).keeping(sketches)
        if len(bundle.lacking(small)) >= WORTH_BUNDLING:
            bundle = self._bundle_unless_resting(db, small, space) or bundle
        with self._lock:
            self._bundles.pop(shelf_ids, None)
            if bundle.held:
                self._bundles[shelf_ids] = bundle
            while len(self._bundles) > 1 and self._bundled_bytes() > self._budget * BUNDLES_SHARE:
                del self._bundles[next(iter(self._bundles))]
        return [*bundle.segments, *(segment for sketch in bundle.lacking(sketches) for segment in sketch.segments)]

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

    def _bundle_unless_resting(self, db: Db, small: Sequence[ShelfSketch], space: VectorSpace | None) -> Bundle | None:
        """A search can do without. So one is made at a time, and seldom while an import keeps outdating them."""
        with self._lock:
            if (started := time.monotonic()) < self._bundle_again_at:
                return None
            self._bundle_again_at = math.inf
        try:
            return Bundle.load(db, small, space)
        finally:
            self._bundle_again_at = started + REST_AFTER_BUNDLING * (time.monotonic() - started)

    def _bundled_bytes(self) -> int:
        return sum(segment.size_in_bytes for bundle in self._bundles.values() for segment in bundle.segments)

    def _warm(self) -> None:
        self._make_room()
        if self._size > self._budget:
            log.warning("The projects being searched take %d MB, over %sSEARCH_MEMORY_MB.", self._size / 1e6, PREFIX)
        with self._catalog.reading() as db:
            corpora = db.rows(_WORTH_WARMING)
        for corpus in corpora:
            with self._catalog.reading() as db:
                generation = active_generation(db, corpus["corpus"])
                unchanged = self._unchanged(db, corpus["ids"], generation)
            for shelf_id, passages in zip(corpus["ids"], corpus["passages"], strict=True):
                # Warming stops at half the budget, to leave room for what is being searched.
                fits = shelf_id in self._held or self._size + passages * USUAL_BYTES_PER_PASSAGE < self._budget / 2
                if fits and shelf_id not in unchanged:
                    self.refresh(shelf_id, generation)

    def _unchanged(self, db: Db, shelf_ids: Sequence[int], generation: Generation | None) -> dict[int, ShelfSketch]:
        held = filter(None, map(self._held.get, shelf_ids))
        return {sketch.shelf_id: sketch for sketch in still_current(db, held, generation)}

    def _make_room(self) -> None:
        """Drop the least recently searched. One in use stays even past the budget, or each search would load it."""
        if self._size <= self._budget:
            return
        with self._lock:
            now, going = time.monotonic(), []
            for shelf_id, sketch in self._held.items():
                if self._size <= self._budget:
                    break
                if self._in_use_until.get(shelf_id, now) <= now:
                    going.append(shelf_id)
                    self._size -= sketch.size_in_bytes + OVERHEAD_BYTES
            for shelf_id in going:
                del self._held[shelf_id]
                self._in_use_until.pop(shelf_id, None)


def sketch_cache(runtime: Runtime) -> SketchCache:
    return runtime.part(_cache_for_each_process).get()


def _cache_for_each_process(runtime: Runtime) -> ProcessLocal[SketchCache]:
    return ProcessLocal(lambda: SketchCache(runtime.catalog, runtime.settings.search_memory_mb * 10**6))
