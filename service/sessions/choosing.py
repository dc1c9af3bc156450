"""The filters that choose whole sessions, for listings and for search alike."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from service.catalog import Row
from service.catalog.parameters import array
from service.grants import Grant

THE_CALLER = "me"  # as an `owner`

_OF_DIGEST = "(SELECT {} FROM digests WHERE session_id = session.id)"
# Each is a condition on the row `session`. A session is in a period if any part of it is.
_CONDITIONS = {
    "uid": "session.uid = %(uid)s",
    "uid_prefix": "starts_with(session.uid, %(uid_prefix)s)",
    "owner": "session.owner = %(owner)s",
    "parent_session_uid": "session.parent_uid = %(parent_session_uid)s",
    "is_subagent": "(session.parent_uid IS NOT NULL) = %(is_subagent)s",
    "has_project": "(SELECT cardinality(projects) > 0 FROM shelves WHERE id = session.shelf_id) = %(has_project)s",
    "since": "coalesce(session.last_timestamp, session.started_at) >= %(since)s::timestamptz",
    "until": "coalesce(session.first_timestamp, session.started_at) <= %(until)s::timestamptz",
    "branch": _OF_DIGEST.format("%(branch)s = ANY(branches)"),
    "automated": f"coalesce({_OF_DIGEST.format('automated')}, false) = %(automated)s",
    # Either path may be the longer: the caller may give a tail, or a path from the top of their own machine.
    "file": """session.id = ANY(ARRAY(
        SELECT session_id FROM edits WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND name = %(file_name)s
            AND (starts_with(reverse('/' || path), reverse('/' || %(file)s))
                 OR starts_with(%(file)s, '/') AND starts_with(reverse(%(file)s), reverse('/' || ltrim(path, '/'))))
    ))""",
}
_ON_SHELVES = """
session.corpus = %(corpus)s AND session.shelf_id = ANY(%(shelf_ids)s::int[]) AND session.erased_at IS NULL
"""


def sessions_where(grant: Grant, shelves: Sequence[Row], wanted: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A condition on the row `session`, and its parameters. The shelves are ones that the grant may see."""
    given = {name: value for name, value in wanted.items() if value is not None}
    condition = " AND ".join([_ON_SHELVES, *(_CONDITIONS[name] for name in given)])
    if given.get("owner") == THE_CALLER:
        given["owner"] = grant.principal
    if "file" in given:
        given["file"] = posixpath.normpath(given["file"].replace("\\", "/"))
        given["file_name"] = posixpath.basename(given["file"])
    return condition, {"corpus": grant.corpus, "shelf_ids": array(shelf["id"] for shelf in shelves), **given}
