"""Where batches go, and what it can say about the sessions that it has."""

import copy
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Self, cast

from backstory.client import Client
from backstory.client.answers import Citation, Grant, Ingested, Json, Session, Standing
from backstory.common.limits import MAX_SEQUENCE
from backstory.errors import Refused, Unreachable
from backstory.importing.sharing import Audience

UIDS_AT_ONCE = 1000


def affects_every_file(error: Exception) -> bool:
    if isinstance(error, Refused):
        return error.retry != "never" or error.error_class == "unauthenticated"
    return isinstance(error, Unreachable)


class Batch(NamedTuple):
    batch_id: str
    session_uid: str
    edition: str
    events: list[Json]


class Destination:
    """As it stands, a server that has nothing, and pretends to take everything."""

    grant: Grant | None = None
    can_read = True

    @property
    def identity(self) -> str:
        return ""

    def send(self, batch: Batch, audience: Audience) -> Future[Ingested]:
        # Only a session that is being continued can have a visibility of its own.
        stored = self.session(batch.session_uid) if batch.events[0]["sequence"] > 1 else None
        visibility = stored["visibility"] if stored and audience.keep_visibility else audience.visibility
        taken = {"accepted": {"event_ids": batch.events}, "durable_through": batch.events[-1]["sequence"]}
        answer: Future[Ingested] = Future()
        answer.set_result(cast(Ingested, {"state": "committed", "duplicates": [], "visibility": visibility, **taken}))
        return answer

    def restore_session(self, session: Json) -> Json:
        is_new = not self.standings([session["session_uid"]])
        return {"is_new": is_new, "working_memories": 0, "visibility": session["visibility"]}

    def restore_memories(self, memories: Sequence[Json]) -> int:
        """Return how many were missing."""
        return len(memories)

    def restore_decisions(self, kind: str, decisions: Sequence[Json]) -> int:
        """Return how many were missing."""
        return len(decisions)

    def for_exported_user(self, user_hash: str) -> Self:
        return self

    def standings(self, uids: Sequence[str]) -> dict[str, Standing]:
        return {}

    def session(self, uid: str) -> Session | None:
        return None

    def records(self, uid: str, edition: str) -> Iterator[Json]:
        return iter(())


class Rehearsal(Destination):
    """For a dry run: it asks a real server, and sends it nothing."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.grant = grant = client.whoami()
        self._roles = grant["roles"]
        self.can_read = "read" in self._roles
        # The catalog's id changes when a server is wiped, and stays when it only moves.
        self._identity = ascii([grant["catalog_id"], grant["corpus"], grant["principal"]])

    @property
    def identity(self) -> str:
        return self._identity

    def for_exported_user(self, user_hash: str) -> Self:
        theirs = copy.copy(self)
        theirs._client = self._client.for_exported_user(user_hash)
        return theirs

    def standings(self, uids: Sequence[str]) -> dict[str, Standing]:
        starts = range(0, len(uids), UIDS_AT_ONCE) if "write" in self._roles else ()
        pages = (self._client.session_standings(uids[start : start + UIDS_AT_ONCE]) for start in starts)
        return {uid: standing for page in pages for uid, standing in page.items()}

    def session(self, uid: str) -> Session | None:
        try:
            return self._client.session(uid)["session"] if self.can_read else None
        except Refused as refusal:
            if refusal.error_class == "evidence_unavailable":
                return None
            raise

    def records(self, uid: str, edition: str) -> Iterator[Json]:
        whole = Citation(session_uid=uid, source_generation=edition, first_sequence=1, last_sequence=MAX_SEQUENCE)
        return (each["record"] if isinstance(each["record"], dict) else {} for each in self._client.records(whole))


class Server(Rehearsal):
    def __init__(self, client: Client, sender: ThreadPoolExecutor) -> None:
        super().__init__(client)
        self._sender = sender

    def send(self, batch: Batch, audience: Audience) -> Future[Ingested]:
        return self._sender.submit(self._client.ingest, *batch, **audience._asdict())

    def restore_session(self, session: Json) -> Json:
        return self._client.restore_session(session)

    def restore_memories(self, memories: Sequence[Json]) -> int:
        return int(self._client.restore_memories(memories)["added"])

    def restore_decisions(self, kind: str, decisions: Sequence[Json]) -> int:
        return int(self._client.restore_decisions({kind: decisions})["added"])
