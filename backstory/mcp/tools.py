"""The tools. An agent reads their docstrings and their arguments' descriptions to decide what to call."""

from typing import Annotated, Literal

from pydantic import Field

from backstory.client.answers import EpisodeDetails, MemoryKind, Privacy, SessionFilters
from backstory.errors import BackstoryError
from backstory.importing.sharing import audience_for, present_id
from backstory.machine.projects import Place, place_of
from backstory.machine.questions import question_about, question_without_a_checkout
from backstory.mcp import answers
from backstory.mcp.caller import Caller
from backstory.presenting.citations import parse_citation
from backstory.presenting.wording import promotion_outcome

RECORDS_AT_ONCE = 60
THIS_PROJECT = "."

Query = Annotated[str, Field(description='A question or keywords. A "quoted phrase" must occur in every hit.')]
Content = Annotated[str, Field(description="One statement that stands on its own, with the reason if there is one.")]
MemoryUid = Annotated[str, Field(pattern=r"^mem_[0-9a-f]+$", description="As recall or remember gave it.")]
ProjectFilter = Annotated[str | None, Field(description='A project\'s id, or "." for the current one. Default: all.')]
Project = Annotated[str | None, Field(description="A project's id, as list_sessions shows. Default: the current one.")]
Day = Annotated[str | None, Field(description="A date, a time, an age such as 3d, today or yesterday.")]
TimeZone = Annotated[str | None, Field(description="An IANA name, if the user's is not this machine's.")]
Owner = Annotated[str | None, Field(description='Only this person\'s sessions; "me" is the user.')]
Branch = Annotated[str | None, Field(description="Only sessions on this git branch.")]
Automated = Annotated[bool | None, Field(description="Only sessions that a script drove, or only people's.")]
File = Annotated[str | None, Field(description="Only sessions that changed this file: a path or its tail.")]


def search_sessions(
    caller: Caller,
    query: Query,
    project: ProjectFilter = None,
    since: Day = None,
    until: Day = None,
    session_uid: Annotated[str | None, Field(description="Only this session.")] = None,
    limit: Annotated[int, Field(ge=1, le=20)] = 6,
    role: Literal["user", "assistant", "tool"] | None = None,
    owner: Owner = None,
    branch: Branch = None,
    file: File = None,
    automated: Automated = None,
    exclude_sessions: list[str] | None = None,
    time_zone: TimeZone = None,
) -> str:
    """Search what was said and done in past sessions, by keywords and meaning. Use it when the user refers to earlier
    work, or to learn why something is as it is, what was tried, or how an error was fixed. Returns dated excerpts
    by session, best first, each with a citation with which expand_citation reads on."""
    filters = SessionFilters(since=since, until=until, time_zone=time_zone, owner=owner, branch=branch, file=file)
    filters.update(SessionFilters(projects=_only(caller, project), automated=automated))
    found = caller.client.search(
        query, session_uid=session_uid, exclude_sessions=exclude_sessions, role=role, limit=limit, context=0, **filters
    )
    return answers.passages(found, caller.client.status())


def expand_citation(
    caller: Caller,
    citation: Annotated[str, Field(description="SESSION@EDITION:12, or a range that ends in 12-20 or 12-.")],
    context: Annotated[int, Field(ge=0, le=20, description="Records to add on each side of a single one.")] = 3,
    offset: Annotated[int, Field(ge=0, description="Characters to skip in the first cited record.")] = 0,
) -> str:
    """Read the stored records behind a citation, with those around it. Use it when a passage from search_sessions is
    not enough to act on, or to read a session in order. A long answer stops and says how to go on."""
    if not (cited := parse_citation(citation)):
        raise BackstoryError("citation: give it as search_sessions did, such as SESSION@EDITION:12.")
    around = context if cited["first_sequence"] == cited["last_sequence"] and not offset else 0
    records = list(caller.client.records(cited, before=around, after=around, limit=RECORDS_AT_ONCE + 1))
    if not any(record["cited"] for record in records):
        raise BackstoryError("citation: the session has no record there.")
    return answers.records(cited, records, most=RECORDS_AT_ONCE, offset=offset)


def list_sessions(
    caller: Caller,
    project: ProjectFilter = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 15,
    cursor: Annotated[str | None, Field(description="From the previous page.")] = None,
    since: Day = None,
    until: Day = None,
    owner: Owner = None,
    branch: Branch = None,
    file: File = None,
    automated: Automated = None,
    time_zone: TimeZone = None,
) -> str:
    """List past sessions, newest first, with what each did. Use it for what was worked on last week, on a branch or
    in a file. To find a topic, use search_sessions."""
    filters = SessionFilters(since=since, until=until, time_zone=time_zone, owner=owner, branch=branch, file=file)
    filters.update(SessionFilters(projects=_only(caller, project), automated=automated))
    return answers.sessions(caller.client.session_page(limit=limit, cursor=cursor, **filters))


def why(
    caller: Caller,
    target: Annotated[str, Field(description="PATH:LINE, PATH:FIRST-LAST, PATH or a commit.")],
    project: Project = None,
    text: Annotated[str | None, Field(description="The lines' text. Needed only if the tool asks for it.")] = None,
) -> str:
    """Find the session that wrote a line, a file or a commit: what was asked for, and the reasoning at the time. Use
    it before you change or remove code whose purpose is unclear."""
    question = question_about(target, caller.folder) if caller.folder else question_without_a_checkout(target, text)
    return answers.authors(caller.client.ask_why(question, _required(caller, project)))


def get_session(caller: Caller, session_uid: str) -> str:
    """Describe one session and where it left off: its goal, last request, changed files and open to-dos, as far as
    they are known. Use it to pick up unfinished work. Returns a citation with which expand_citation reads it all."""
    return answers.session(caller.client.find_session(session_uid))


def recall(caller: Caller, query: Query, project: Project = None, limit: Annotated[int, Field(ge=1, le=20)] = 8) -> str:
    """Search the kept facts, decisions and preferences of the project, the user and the organisation. Use it before
    you choose a convention or ask the user something that they may have said before. If it finds nothing, try
    search_sessions."""
    project = _required(caller, project) if project else caller.project()
    return answers.memories(caller.client.recall(query, project, limit=limit), caller.client.status())


def remember(
    caller: Caller,
    content: Content,
    scope: Annotated[
        Literal["project", "user"], Field(description="`user` is for what holds in all of this user's projects.")
    ] = "project",
    project: Project = None,
    kind: MemoryKind | None = None,
    importance: Annotated[int | None, Field(ge=1, le=10)] = None,
    pinned: Annotated[bool, Field(description="Only if the user wants it in front of every session.")] = False,
) -> str:
    """Keep a fact for later sessions. Use it when the user asks you to, or states a lasting decision, preference or
    constraint that the code doesn't show. Not for progress notes or secrets. If it replaces a known fact, use
    correct_memory."""
    place = f"project:{_required(caller, project)}" if scope == "project" else scope
    privacy = _privacy(caller, place.removeprefix("project:")) if scope == "project" else Privacy()
    details = EpisodeDetails(source="agent", kind=kind, importance=importance, pinned=pinned or None)
    stored = caller.client.remember(content, place, **privacy, **details)
    return f"Remembered as {stored['uid']} in {place}."


def correct_memory(caller: Caller, uid: MemoryUid, content: Content) -> str:
    """Replace a memory that is wrong or out of date. Use it when the user or the code contradicts what recall gave.
    The old text is kept as history, and neither it nor its promoted copies are recalled any longer."""
    stored = caller.client.correct(uid, content, private=_refuses_to_share(caller, _place_of(caller)))
    return f"{uid} says that already." if stored["uid"] == uid else f"{stored['uid']} now supersedes {uid}."


def propose_promotion(
    caller: Caller,
    uids: Annotated[list[MemoryUid], Field(min_length=1, max_length=50, description="Memories of one scope.")],
    to_scope: Literal["user", "org"],
) -> str:
    """Propose sharing memories with a wider scope: all of this user's projects, or the whole organisation. Use it
    when a fact learned here holds beyond this project. Nothing is shared until an approver agrees."""
    promotion = caller.client.propose_promotion(uids, to_scope, extension_id="mcp")
    return f"{promotion['promotion_id']}: {promotion_outcome(promotion)}"


def _refuses_to_share(caller: Caller, place: Place | None) -> bool:
    return caller.folder is not None and (place is None or place.sharing == "refused")


def _place_of(caller: Caller) -> Place | None:
    """None if there is no folder, or it has opted out."""
    return place_of(str(caller.folder.absolute())) if caller.folder else None


def _privacy(caller: Caller, project: str) -> Privacy:
    """An agent remembers unprompted, so what it remembers goes no further than a session of that project would."""
    place = _place_of(caller)
    if _refuses_to_share(caller, place):
        return Privacy(private=True)
    if place is None:
        return Privacy()
    grant = caller.client.whoami()
    sharing = place.sharing if present_id(project, grant) == present_id(place.project, grant) else "unsaid"
    # With nobody to keep it from, it is better off among the project's memories, which `maintain` and the mirror cover.
    return Privacy(private_in_a_team=audience_for(project, sharing, grant).visibility == "private")


def _only(caller: Caller, project: str | None) -> list[str] | None:
    return [_required(caller, project)] if project else None


def _required(caller: Caller, project: str | None) -> str:
    if chosen := project if project and project != THIS_PROJECT else caller.project():
        return chosen
    raise BackstoryError("project: there is no current one here, so give its id. list_sessions shows the ids in use.")


READING = (search_sessions, expand_citation, list_sessions, get_session, why, recall)
WRITING = (remember, correct_memory, propose_promotion)
