"""Takes back what a project learned from sessions that have become private."""

from service.foundation.content import Json
from service.jobs.runner import Run
from service.learning.weighing import lock_lessons, weigh_again

_SHARED_SHELVES = """
SELECT id, projects FROM shelves WHERE corpus = %(corpus)s AND holds = 'sessions' AND owner = '' AND projects IN (
    SELECT projects FROM shelves WHERE id IN (SELECT shelf_id FROM sessions WHERE id = ANY(%(ids)b::int8[]))
) ORDER BY projects
"""
_TAUGHT = """
SELECT matter FROM supports JOIN memories ON memories.id = memory_id
WHERE session_id = ANY(%(ids)b::int8[]) AND matter IS NOT NULL
"""


def finish_sharing(run: Run) -> Json:
    """Who sees the sessions changed on acceptance. Once this job has ended, no lesson for others quotes them either."""
    db, receipt = run.db, run.payload
    unshared_ids = receipt.pop("unshared_ids", [])
    for shelf in db.rows(_SHARED_SHELVES, corpus=run.corpus, ids=unshared_ids):
        # The lock comes first, or a job that began while they were shared could add a lesson after this has looked.
        lock_lessons(db, run.corpus, shelf["projects"], "")
        weigh_again(db, run.corpus, shelf["id"], db.column(_TAUGHT, ids=unshared_ids), withdrawn=True, may_add=False)
    return receipt
