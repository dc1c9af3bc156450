"""Shelves: each holds the sessions, or the memories, that exactly the same grants may see."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal

from service.catalog import Db
from service.foundation.content import canonical_json
from service.foundation.rules import RULES_VERSION

Holds = Literal["sessions", "memories"]

_FIND = "SELECT id FROM shelves WHERE digest = %(digest)s"

_CREATE = f"""
INSERT INTO shelves (digest, corpus, holds, projects, owner, rules_version)
VALUES (%(digest)s, %(corpus)s, %(holds)s, %(projects)s, %(owner)s, {RULES_VERSION}) ON CONFLICT DO NOTHING
"""

_COUNT_PASSAGES = """
UPDATE shelves SET passages = passages + %(passages)s, terms = terms + %(terms)s WHERE id = %(shelf_id)s
"""


def find_shelf(db: Db, corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> int | None:
    shelf_id: int | None = db.value(_FIND, **_identity(corpus, holds, projects, owner))
    return shelf_id


def ensure_shelf(db: Db, corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> int:
    """A shelf with an `owner` is that principal's alone. One that has none is for all who are granted its projects."""
    identity = _identity(corpus, holds, projects, owner)
    if (shelf_id := db.value(_FIND, **identity)) is None:
        db.execute(_CREATE, **identity)
        shelf_id = db.value(_FIND, **identity)
    return int(shelf_id)


def count_passages(db: Db, shelf_id: int, *, passages: int, terms: int) -> None:
    """Add to its counts. Both are negative for passages that have gone."""
    db.execute(_COUNT_PASSAGES, shelf_id=shelf_id, passages=passages, terms=terms)


def note_rules_version(db: Db, shelf_ids: Sequence[int], version: int) -> None:
    db.execute("UPDATE shelves SET rules_version = %(version)s WHERE id = ANY(%(ids)s)", ids=shelf_ids, version=version)


def _identity(corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> dict[str, object]:
    identity = {"corpus": corpus, "holds": holds, "projects": sorted(set(projects)), "owner": owner}
    return {**identity, "digest": hashlib.sha256(canonical_json(identity).encode()).digest()}
