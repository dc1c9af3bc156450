"""What an agent should know when a session starts in a project."""

from datetime import UTC, tzinfo

from service.briefing.instructions import Instructions
from service.briefing.layout import Item, Section, lay_out
from service.briefing.memories import memory_items
from service.briefing.sessions import session_items
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.jobs.depths import stalled_seconds

ON_THE_TOOLS = """\
Before you ask about past work or solve something again, try `recall`, `search_sessions`, or `why` for a line of code.
When the user states a lasting preference, or you find the way round a pitfall, `remember` it."""


def make_brief(
    db: Db,
    grant: Grant,
    *,
    project_id: str,
    max_chars: int,
    branch: str | None = None,
    session_id: str | None = None,
    compacted: bool = False,
    instructions: str = "",
    time_zone: tzinfo = UTC,
) -> Json:
    """`omitted` counts the memories and notes that didn't fit, and the text is empty if nothing did."""
    items, unread = memory_items(db, grant, project_id, Instructions(instructions), max_chars, time_zone)
    items += session_items(db, grant, project_id, time_zone, branch=branch, session_id=session_id, compacted=compacted)
    items.append(Item(Section.TOOLS, ON_THE_TOOLS, counts_for=0))
    if seconds := stalled_seconds(db, grant.corpus):
        notice = (
            f"Backstory is degraded: work has waited {seconds:.0f} s for a worker, so the latest may be missing here."
        )
        items.append(Item(Section.NOTICE, notice, counts_for=0))
    text, omitted = lay_out(items, unread=unread, max_chars=max_chars)
    return {"text": text, "omitted": omitted}
