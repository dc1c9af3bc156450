"""What speaks for a proposed memory, as far as the one who looks may see it."""

from collections.abc import Sequence

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.memories.reading import SUPPORT, SUPPORTING_SESSION

SESSIONS_SHOWN = 5

# An approver is shown a proposal from someone's personal scope, but can't open the memory itself.
_EVIDENCE = f"""
SELECT memory.uid, decayed(confidence, decay, revised_at) AS confidence, supporting.*,
       EXISTS (SELECT FROM shelves shelf WHERE id = memory.shelf_id AND {VISIBLE}) AS readable
FROM memories memory, LATERAL (
    SELECT count(*) AS session_count, coalesce((array_agg(
        json_build_object('session_uid', session.uid, 'title', session.title, 'owner', session.owner)
        ORDER BY session.started_at DESC
    ))[:{SESSIONS_SHOWN}], '{{}}') AS sessions
    FROM (SELECT DISTINCT session_id FROM {SUPPORT} whole) support, {SUPPORTING_SESSION} session
) supporting WHERE memory.uid = ANY(%(uids)s::text[])
"""


def with_evidence(db: Db, grant: Grant, promotions: Sequence[Json]) -> list[Json]:
    uids = [item["uid"] for promotion in promotions for item in promotion["items"]]
    evidence = {row["uid"]: row for row in db.rows(_EVIDENCE, uids=uids, **grant.params)}
    # A memory may have been deleted since its item was read.
    return [
        {**promotion, "items": [item | evidence[item["uid"]] for item in promotion["items"] if item["uid"] in evidence]}
        for promotion in promotions
    ]
