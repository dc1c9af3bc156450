"""The promotions' part in redacting again."""

from collections import Counter
from collections.abc import Sequence

from backstory.redaction import redact
from service.catalog import Db, Row
from service.memories.proposals import replace_reason

AT_ONCE = 500

_NEXT = f"""
SELECT id, array_remove(ARRAY[reason, approval_reason], NULL) AS reasons FROM promotions
WHERE corpus = %(corpus)s AND id > %(after)s AND coalesce(reason, approval_reason) IS NOT NULL
ORDER BY id LIMIT {AT_ONCE}
"""


def next_promotions(db: Db, corpus: str, after: int) -> list[Row]:
    return db.rows(_NEXT, corpus=corpus, after=after)


def redact_reasons(db: Db, promotions: Sequence[Row]) -> Counter[str]:
    changed = [(each["id"], reason, redact(reason)) for each in promotions for reason in each["reasons"]]
    return Counter(promotions=sum(replace_reason(db, each, old, new) for each, old, new in changed if new != old))
