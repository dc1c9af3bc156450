"""One line for an agent whose command has just run into a known pitfall."""

from service.actions.kinds import Ran
from service.briefing.layout import without_our_tags
from service.briefing.memories import sessions_in_words
from service.catalog import Db
from service.foundation.content import shortened
from service.grants import Grant
from service.memories.scopes import memory_shelves, readable_sql
from service.memories.store import LIVE
from service.noticing.culprits import judge
from service.noticing.failures import OpenFailure
from service.noticing.invocations import invocations_of

HINT_CHARS = 500

# If a person has corrected the pitfall, their wording is given.
_PITFALL = f"""
WITH RECURSIVE wording AS (
    SELECT id, content, status, corrected_into, lesson FROM memories
    WHERE matter = %(matter)s AND shelf_id + 0 = ANY(%(shelf_ids)s::int[]) AND {readable_sql()}
    UNION SELECT later.id, later.content, later.status, later.corrected_into, wording.lesson
    FROM wording JOIN memories later ON later.id = wording.corrected_into
)
SELECT content, lesson FROM wording WHERE {LIVE} LIMIT 1
"""


def hint_for(db: Db, grant: Grant, *, project_id: str, command: str, output: str, failed: bool) -> str:
    """The failure is recognised just as it was when the pitfall was learned."""
    shelf_ids = [shelf["id"] for shelf in memory_shelves(db, grant, project_id)]
    ran = Ran(
        sequence=0, result_sequence=0, call_id="", tool="", command=command, folder=None, output=output, failed=failed
    )
    _, culprit, line = judge(ran, invocations_of(ran, []))
    if not (culprit and line):
        return ""
    matter = OpenFailure.of(ran, culprit, line).matter
    if not (pitfall := db.row(_PITFALL, matter=matter, shelf_ids=shelf_ids, **grant.params)):
        return ""
    sessions, pitfall_in_words = sessions_in_words(pitfall["lesson"]["sessions"]), without_our_tags(pitfall["content"])
    return f"<backstory-hint>Seen in {sessions} before: {shortened(pitfall_in_words, HINT_CHARS)}</backstory-hint>"
