"""For a hit that shows an error, what was done next that made it go away."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.catalog.parameters import array
from service.foundation.content import Json
from service.passages.voices import Voice

# The hit's own fix comes first. Failing that, the latest fix of the same error in any session that is searched.
_FIXES = """
SELECT hit.id, found.* FROM unnest(%(ids)s::int8[], %(sessions)s::int8[], %(sources)s::int[], %(sequences)s::int8[])
    hit (id, session_id, source_id, sequence),
LATERAL (
    SELECT matter FROM fixes WHERE (session_id, error_sequence) = (hit.session_id, hit.sequence)
        AND hit.source_id = (SELECT source_id FROM digests WHERE session_id = hit.session_id) LIMIT 1
) error,
LATERAL (
    SELECT fix.text, fix.error_sequence, fix.last_sequence, session.uid,
           (SELECT edition FROM sources JOIN digests ON source_id = sources.id WHERE digests.session_id = session.id)
    FROM fixes fix JOIN sessions session ON session.id = fix.session_id
    WHERE fix.shelf_id = ANY(%(shelf_ids)s::int[]) AND fix.matter = error.matter AND fix.text <> ''
        AND session.shelf_id = ANY(%(shelf_ids)s::int[]) AND session.erased_at IS NULL
        AND (fix.session_id = hit.session_id AND fix.last_sequence > hit.sequence OR fix.is_general)
    ORDER BY fix.session_id = hit.session_id AND fix.error_sequence >= hit.sequence DESC,
             CASE WHEN fix.session_id = hit.session_id THEN fix.error_sequence END, session.started_at DESC
    LIMIT 1
) found
"""


def fixes_for(db: Db, shelves: Sequence[Row], hits: Sequence[Row]) -> dict[int, Json]:
    """By passage. The shelves are those that were searched."""
    if not (outputs := [hit for hit in hits if hit["voice"] == Voice.TOOL_RESULT]):
        return {}
    columns = {"ids": "id", "sessions": "session_id", "sources": "source_id", "sequences": "sequence"}
    params = {name: array(hit[column] for hit in outputs) for name, column in columns.items()}
    return {
        row["id"]: {
            "text": row["text"],
            "citation": {
                "session_uid": row["uid"],
                "source_generation": row["edition"],
                "first_sequence": row["error_sequence"],
                "last_sequence": row["last_sequence"],
            },
        }
        for row in db.rows(_FIXES, shelf_ids=array(shelf["id"] for shelf in shelves), **params)
    }
