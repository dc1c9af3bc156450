"""Shelves: each holds the sessions, or the memories, that exactly the same grants may see."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from service.catalog import Db
from service.foundation.content import canonical_json

Holds = Literal["sessions", "memories"]

_FIND = "SELECT id FROM shelves WHERE digest = %(digest)s"

_CREATE = """
INSERT INTO shelves (digest, corpus, holds, projects, owner)
VALUES (%(digest)s, %(corpus)s, %(holds)s, %(projects)s, %(owner)s) ON CONFLICT DO NOTHING
"""


def find_shelf(db: Db, corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> int | None:
    shelf_id: int | None = db.value(_FIND, **_identity(corpus, holds, projects, owner))
    return shelf_id


def ensure_shelf(db: Db, corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> int:
    """`owner` counts only where there is no project."""
    identity = _identity(corpus, holds, projects, owner)
    if (shelf_id := db.value(_FIND, **identity)) is None:
        db.execute(_CREATE, **identity)
        shelf_id = db.value(_FIND, **identity)
    return int(shelf_id)


def _identity(corpus: str, holds: Holds, projects: Iterable[str], owner: str) -> dict[str, object]:
    projects = sorted(set(projects))
    identity = {"corpus": corpus, "holds": holds, "projects": projects, "owner": "" if projects else owner}
    return {**identity, "digest": hashlib.sha256(canonical_json(identity).encode()).digest()}
