"""The `metadata` that an application gives its messages. It lies in their records, and so is redacted with them."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.catalog.parameters import array
from service.foundation.content import Json, compact_json
from service.sessions.messages import EDITION

# Of the row `events`. Parsing is what costs, so a record that can't have any is passed over first.
METADATA = """CASE WHEN strpos(record, '"metadata":{') > 0 THEN record::json -> 'metadata' END"""

_MATCHING = f"""
SELECT array_agg(passage.id) FROM unnest(ARRAY(
    SELECT (SELECT id FROM sources WHERE session_id = sessions.id AND edition = '{EDITION}')
    FROM sessions WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND erased_at IS NULL
)) source, LATERAL (
    SELECT sequence FROM events WHERE source_id = source AND ({METADATA})::jsonb @> %(wanted)s::jsonb OFFSET 0
) event, LATERAL (
    SELECT id FROM passages WHERE (source_id, sequence) = (source, event.sequence) OFFSET 0
) passage
"""


def passages_with(db: Db, shelves: Sequence[Row], metadata: Json) -> list[int]:
    """The ids of the shelves' passages whose messages have all of this metadata."""
    return db.value(_MATCHING, shelf_ids=array(shelf["id"] for shelf in shelves), wanted=compact_json(metadata)) or []
