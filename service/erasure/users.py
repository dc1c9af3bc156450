"""Erases an application's end user. All that they have lies on shelves of their own."""

from service.catalog import Db
from service.erasure.sessions import erase_hidden, with_counts
from service.foundation.content import Json
from service.foundation.errors import NotFound
from service.grants import Grant, Role
from service.jobs.ledger import Work, cancel_jobs_of
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import forgetting as memories
from service.sessions import forgetting as sessions


def accept_user_erasure(db: Db, grant: Grant, user_id: str) -> Work:
    """Their sessions are hidden, and their waiting jobs ended, as this commits."""
    grant.require(Role.WRITE, "erase an end user")
    user = grant.for_user(user_id)
    sessions.require_every_shelf(db, user)
    session_ids = sessions.hide_sessions_of(db, user)
    cancel_jobs_of(db, user, [Kind.REMEMBER], NotFound("The end user was erased."))
    return Work(Kind.ERASE_USER, {"principal": user.principal, "session_ids": session_ids})


def erase_user(run: Run) -> Json:
    session_ids = run.payload["session_ids"]
    # What they stated since the request was accepted is a new beginning, and stays.
    forgotten = memories.forget_owner(run.db, run.corpus, run.payload["principal"], before=run.job["created_at"])
    run.checkpoint(with_counts(run.progress or {}, forgotten))
    return {"events": 0, **erase_hidden(run, session_ids), "sessions": len(session_ids)}
