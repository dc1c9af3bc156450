"""Carries a change of status through to all that repeats the memory. docs/memories.md has the rules as a table."""

from collections.abc import Collection

from service.catalog import Db
from service.memories import abstractions, copies, lineage, mirror, proposals


def settle(db: Db, corpus: str, ids: Collection[int], *, spare_pins: bool = False) -> None:
    """Call it, holding `lock_every_scope`, with the memories that have come into recall, left it or lost support.

    It looks only at how things stand, and not at what happened, so it is safe to repeat. Maintenance passes
    `spare_pins`, since a run never retires a pinned abstraction.
    """
    # A copy may have abstractions and copies of its own, so each round's changes are the next round's work.
    while ids:
        concerned = lineage.with_earlier_wordings(db, ids)
        mirror.withdraw_files(db, concerned)
        proposals.close_outdated(db, concerned)
        ids = {
            *abstractions.withdraw_outdated(db, concerned, spare_pins=spare_pins),
            *copies.follow_sources(db, corpus, concerned),
        }
