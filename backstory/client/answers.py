"""What the server answers, and the parts of requests that have a shape of their own. Times are ISO 8601, in UTC."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal, NotRequired, Required, TypedDict

Json = dict[str, Any]
Receipt = dict[str, Any]  # how many things of each kind were erased; and `forks`, the uids of any copies that remain

JobState = Literal["queued", "running", "succeeded", "failed"]
MemoryStatus = Literal["new", "active", "superseded", "stale", "suggested"]
MemoryKind = Literal["fact", "rule", "pitfall", "command", "decision"]
PassageKind = Literal["turn", "tool"]
Period = Literal["day", "week", "month"]
PromotionState = Literal["proposed", "applied", "declined", "revoked"]
Standing = Literal["held", "erased", "taken"]  # of a session's id: yours, yours until it was erased, or another's
Visibility = Literal["project", "private"]


class Grant(TypedDict):
    principal: str
    user_id: str | None
    corpus: str
    projects: list[str]
    roles: list[str]
    sharing: dict[str, Visibility]
    merged_projects: dict[str, str]  # each old id, and the project that it stands for
    catalog_id: str


class Problem(TypedDict):
    code: str
    detail: str
    remedy: str


class Status(TypedDict):
    state: Literal["ok", "degraded"]
    pending: int
    oldest_pending_seconds: float
    failed: int
    to_rebuild: int
    embedding_backlog: int
    queues: dict[str, int]
    problems: list[Problem]


JobError = TypedDict("JobError", {"class": str, "detail": str})


class Job(TypedDict):
    job_id: str
    kind: str
    state: JobState
    parked: bool
    attempts: int
    result: Json | None
    error: JobError | None
    created_at: str
    finished_at: str | None


class Answered(TypedDict):
    schema_version: str
    operation_id: str
    state: Literal["answered"]
    tool: NotRequired[str]


class Accepted(TypedDict):
    first_sequence: int | None
    last_sequence: int | None
    event_ids: list[str]


class Quarantined(TypedDict):
    sequence: int
    event_id: str
    reason: str


class Ingested(TypedDict):
    schema_version: str
    operation_id: str
    batch_id: str
    session_uid: str
    source_generation: str
    state: Literal["committed", "replayed"]
    accepted: Accepted
    duplicates: list[str]
    rejected: list[Quarantined]
    durable_through: int
    indexed: bool
    visibility: Visibility


class Added(TypedDict):
    session_uid: str
    event_ids: list[str]
    state: Literal["committed", "replayed"]


class Project(TypedDict):
    project_id: str
    sessions: int
    private_sessions: int  # those of them that only the caller sees
    memories: int
    last_started_at: str | None


class Merged(TypedDict):
    project_id: str
    sessions: int
    memories: int


class Shared(TypedDict):
    visibility: Visibility
    sessions: int  # how many changed


class Citation(TypedDict):
    session_uid: str
    source_generation: str
    first_sequence: int
    last_sequence: int
    event_ids: NotRequired[list[str]]


class Locator(TypedDict):
    access_domain: str
    session_uid: str
    source_generation: str
    byte_start: int
    byte_end: int


class Passage(TypedDict):
    chunk_id: str
    kind: PassageKind
    preview: str
    locator: list[Locator]


class Context(TypedDict):
    before: list[Passage]
    after: list[Passage]


class VectorMatch(TypedDict):
    rank: int
    score: float


class KeywordMatch(VectorMatch):
    matched: list[str]


class Explanation(TypedDict):
    lexical: KeywordMatch | None
    vector: VectorMatch | None
    fused: float
    signals: dict[str, float]


class Fix(TypedDict):
    text: str
    citation: Citation


class AboutSession(TypedDict):
    title: str | None
    owner: str
    harness: str | None
    task_ids: list[str]
    first_timestamp: str | None
    last_timestamp: str | None


class Hit(Passage):
    session_uid: str
    turn_id: str
    project_ids: list[str]
    role: Literal["user", "assistant", "system", "tool_call", "tool_result"]
    timestamp: str
    undated: bool
    truncated: bool
    omitted_chars: int
    explain: Explanation
    context: Context
    citation: Citation
    session: AboutSession
    metadata: Json | None
    fix: Fix | None


class VectorUse(TypedDict, total=False):
    state: Required[Literal["used", "unavailable"]]
    index_generation: str
    model: str
    reason: str
    detail: str


class ParsedQuery(TypedDict):
    phrases: list[str]
    terms: list[str]
    taken_for: dict[str, list[str]]
    only_about_time: bool


class HowFound(TypedDict):
    mode: Literal["hybrid", "lexical_only"]
    vector: VectorUse
    fusion: dict[str, str]
    query: ParsedQuery


class SessionGroup(TypedDict):
    session_uid: str
    best_fused: float
    chunk_ids: list[str]


class SearchAnswer(Answered, HowFound):
    results: list[Hit]
    sessions: NotRequired[list[SessionGroup]]


class Source(TypedDict):
    source_generation: str
    events: int
    durable_through: int


class Commit(TypedDict):
    sha: str | None
    subject: str


class Session(AboutSession):
    session_uid: str
    parent_session_uid: str | None
    visibility: Visibility
    project_ids: list[str]
    branch: str | None
    automated: bool
    outcome: str | None
    files_changed: list[str]
    commits: list[Commit]
    pull_requests: list[str]
    open_tasks: list[str]
    subagents: list[str]
    events: int
    sources: list[Source]


class SessionFilters(TypedDict, total=False):
    """A time is a date, a datetime, ISO 8601, an age such as `3d`, `today` or `yesterday`."""

    projects: Sequence[str] | None
    since: date | str | None
    until: date | str | None
    time_zone: str | None  # an IANA name; this machine's unless given
    owner: str | None
    branch: str | None
    file: str | None
    automated: bool | None


class ListingFilters(SessionFilters, total=False):
    uid_prefix: str | None


class SearchOptions(SessionFilters, total=False):
    limit: int | None
    context: int | None
    group_sessions: bool | None
    session_uid: str | None
    metadata: Mapping[str, Any] | None
    exclude_sessions: Sequence[str] | None
    kinds: Sequence[PassageKind] | None
    role: Literal["user", "assistant", "tool"] | None


class WhyPassage(TypedDict):
    part: Literal["request", "task", "reasoning"]
    role: Literal["user", "system", "assistant"]
    preview: str
    timestamp: str | None
    citation: Citation


class WhySession(TypedDict):
    session_uid: str
    title: str | None
    owner: str
    matched_by: list[Literal["lines", "commit", "subject", "file"]]
    lines: int
    timestamp: str
    passages: list[WhyPassage]


class WhyAnswer(TypedDict):
    sessions: list[WhySession]
    more: int


class SessionPage(Answered):
    total: int
    sessions: list[Session]
    next_cursor: str | None


class Coverage(TypedDict):
    source_generation: str
    events: int
    quarantined: int
    redactions: int
    chunked: int
    archived: int
    passages: int
    embedded: int


class PastWorkingMemory(TypedDict):
    state: Json
    as_of: str | None
    derived: bool
    invalidated_at: str | None


class SessionDetails(Answered):
    session: Session
    coverage: list[Coverage]
    working_memory: Json | None
    working_memory_history: list[PastWorkingMemory]


class Record(TypedDict):
    event_id: str
    sequence: int
    byte_start: int
    byte_end: int
    project_id: str | None
    cited: bool
    kind: str
    timestamp: str | None
    task_id: str | None
    normalized_hash: str
    record: Json
    source_text: str


class EpisodeDetails(TypedDict, total=False):
    source: str | None
    importance: int | None
    confidence: float | None
    decay: float | None
    entities: list[str] | None
    pinned: bool | None
    kind: MemoryKind | None


class Episode(EpisodeDetails):
    content: str


class ExportConfig(TypedDict, total=False):
    export_enabled: bool
    export_dir: str
    export_throttle_secs: float


class Flushed(TypedDict):
    stored: list[str]
    duplicates: list[str]
    export: Literal["written", "throttled", "queued", "disabled", "failed"]


class Remembered(TypedDict):
    uid: str


class Memory(TypedDict):
    uid: str
    scope: str
    content: str
    author: str
    source: str | None
    importance: int
    confidence: float
    effective_confidence: float
    decay: float
    entities: list[str]
    pinned: bool
    status: MemoryStatus
    status_reason: str | None
    level: int
    created_at: str
    revised_at: str
    sessions: list[str]
    origin: Literal["stated", "learned"]
    private: bool  # it is in a project, and only the caller sees it
    kind: MemoryKind
    evidence: list[Citation]


class Privacy(TypedDict, total=False):
    private: bool
    private_in_a_team: bool


class BriefOptions(TypedDict, total=False):
    max_chars: int | None
    branch: str | None  # its sessions come first
    session_id: str | None  # the session that is asking
    compacted: bool | None  # give back that session's own goal, files and open tasks
    instructions: str | None  # the repository's own, whose content is left out
    time_zone: str | None  # an IANA name; this machine's unless given


class Edge(TypedDict):
    type: str
    target: str


class IncomingEdge(TypedDict):
    type: str
    source: str


class LinkedMemory(Memory):
    merged_into: str | None
    corrected_into: str | None
    deletion_restores: list[str]
    edges: list[Edge]
    linked_from: list[IncomingEdge]


class MemoryHit(Memory):
    explain: Explanation


class Recalled(HowFound):
    results: list[MemoryHit]


class Brief(TypedDict):
    text: str
    omitted: int


class ProposedItem(TypedDict):
    uid: str
    content: NotRequired[str]


class SupportingSession(TypedDict):
    session_uid: str
    title: str | None
    owner: str


class PromotionItem(TypedDict):
    uid: str
    content: str
    status: MemoryStatus
    outdated: bool
    corrects: str | None
    copied: bool
    confidence: float
    readable: bool
    sessions: list[SupportingSession]
    session_count: int


class Promotion(TypedDict):
    promotion_id: str
    state: PromotionState
    from_scope: str
    to_scope: str
    proposer: str
    extension_id: str | None
    proposed_at: str
    decided_by: str | None
    decided_at: str | None
    reason: str | None
    approval_reason: str | None
    revoked_by: str | None
    revoked_at: str | None
    follows: str | None
    items: list[PromotionItem]
    copies: list[str]


class IndexCoverage(TypedDict):
    passages: int
    embedded: int
    pending: int
    refused: int
    waived: int


class EmbeddingFailure(TypedDict):
    chunk_id: str
    attempts: int
    waived: bool
    error: str | None


class Generation(TypedDict):
    name: str
    model: str
    dimension: int | None
    projects: list[str]
    url: str | None
    token_variable: str | None
    active: bool
    paused: bool
    error: str | None
    coverage: IndexCoverage
    failures: list[EmbeddingFailure]


class MaintenanceOptions(TypedDict, total=False):
    dry_run: bool
    force: bool
    keep_from: float
    reinforce_by: float
    abstractor: str
    abstraction_threshold: int
    abstraction_target: int
    retire_below: float
    retire_decay_k: float
    hard_delete: bool
    collector: list[str]
    collect_below: float


class Undone(TypedDict):
    restored: int
    left_alone: int
    deleted: int


class MaintenanceRun(TypedDict):
    run_id: str
    scope: str
    state: Literal["running", "previewed", "stopped", "applied", "incomplete", "undone"]
    detail: str | None
    dry_run: bool
    options: Json
    counts: dict[str, dict[str, int]]
    total: int
    skipped: int
    started_by: str | None
    started_at: str
    finished_at: str | None
    undone_by: str | None
    preview: str | None
    applied_as: str | None
    undone_at: str | None
    undo: Undone | None


class MaintenanceChange(TypedDict):
    stage: str
    action: str
    state: Literal["planned", "applied", "skipped", "undone", "left_alone"]
    reason: str
    uid: str | None
    content: str | None
    target: str | None
    target_content: str | None
    sources: list[str]


class MaintenanceReport(MaintenanceRun):
    changes: list[MaintenanceChange]  # the first page
    next_cursor: str | None


class Totals(TypedDict):
    sessions: int
    events: int
    passages: int
    embedded: int
    memories: int


class ProjectTotals(Totals):
    project_id: str


class ScopeTotals(TypedDict):
    scope: str
    memories: int


class Overview(TypedDict):
    totals: Totals
    without_project: Totals
    projects: list[ProjectTotals]
    scopes: list[ScopeTotals]


class ActivityPeriod(TypedDict):
    start: str
    sessions: int
    events: int
    memories: int


class Activity(TypedDict):
    by: Period
    periods: list[ActivityPeriod]
