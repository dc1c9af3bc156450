"""Where batches go: to a server, or on a dry run nowhere."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, cast

from backstory.client import Client
from backstory.client.answers import Ingested, Json
from backstory.errors import Refused


class Destination(Protocol):
    def send(self, batch_id: str, session_uid: str, generation: str, events: list[Json]) -> Future[Ingested]: ...


class Server:
    def __init__(self, client: Client, sender: ThreadPoolExecutor) -> None:
        self._client, self._sender = client, sender

    @property
    def identity(self) -> str:
        grant = self._client.whoami()
        # The catalog's id changes when a server is wiped, and stays when it only moves.
        return ascii([grant["catalog_id"], grant["corpus"], grant["principal"]])

    def send(self, batch_id: str, session_uid: str, generation: str, events: list[Json]) -> Future[Ingested]:
        return self._sender.submit(self._client.ingest, batch_id, session_uid, generation, events)

    def holds(self, session_uid: str, generation: int, events: int) -> bool:
        try:
            session = self._client.session(session_uid)["session"]
        except Refused as refusal:
            if refusal.error_class == "evidence_unavailable":
                return False
            if refusal.error_class == "forbidden_scope":  # A token that may only write has to take it on trust.
                return True
            raise
        watermarks = {source["source_generation"]: source["durable_through"] for source in session["sources"]}
        return watermarks.get(str(generation), 0) >= events


class Nowhere:
    def send(self, batch_id: str, session_uid: str, generation: str, events: list[Json]) -> Future[Ingested]:
        answer: Future[Ingested] = Future()
        taken = {"accepted": {"event_ids": events}, "duplicates": [], "durable_through": events[-1]["sequence"]}
        answer.set_result(cast(Ingested, {"state": "committed", **taken}))
        return answer
