"""The promotions' part in redacting again."""

from collections import Counter
from collections.abc import Sequence

from backstory.redaction import redact
from service.catalog import Db, Row

AT_ONCE = 500

_NEXT = f"""
SELECT id, reason FROM promotions WHERE corpus = %(corpus)s AND id > %(after)s AND reason IS NOT NULL
ORDER BY id LIMIT {AT_ONCE}
"""
_REWRITE = "UPDATE promotions SET reason = %(new)s WHERE id = %(id)s AND reason = %(reason)s"


def next_promotions(db: Db, corpus: str, after: int) -> list[Row]:
    return db.rows(_NEXT, corpus=corpus, after=after)


def redact_reasons(db: Db, promotions: Sequence[Row]) -> Counter[str]:
    changed = [each | {"new": new} for each in promotions if (new := redact(each["reason"])) != each["reason"]]
    return Counter(promotions=sum(db.execute(_REWRITE, **each) for each in changed))
