"""From a question about code to its answer."""

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.sessions.access import session_shelves
from service.why.authors import Author, authors_of
from service.why.evidence import Question, commits_of, edits_of
from service.why.passages import passages_around

_SESSION = "SELECT uid AS session_uid, title, owner FROM sessions WHERE id = %(id)s"


def explain(db: Db, grant: Grant, project_id: str, question: Question, limit: int) -> Json:
    """Only what the grant may see is weighed, so a hidden session takes no line away from one that is shown."""
    shelf_ids = [shelf["id"] for shelf in session_shelves(db, grant, [project_id])]
    authors = authors_of(question, edits_of(db, shelf_ids, question), commits_of(db, shelf_ids, question))
    return {"sessions": [_described(db, author) for author in authors[:limit]], "more": len(authors[limit:])}


def _described(db: Db, author: Author) -> Json:
    return {
        **db.one(_SESSION, id=author.family),
        "matched_by": author.matched_by,
        "lines": author.lines,
        "timestamp": author.best["at"],
        "passages": passages_around(db, author.best, author.family),
    }
