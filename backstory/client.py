"""The Python client."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

from backstory.home import find_server
from backstory.transport import Transport

Json = dict[str, Any]


class Client:
    """Talks to a Backstory server: the one named, the one in the environment, or the local stack."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout: float = 40, retries: int = 4
    ) -> None:
        self.transport = Transport(*find_server(url, token), timeout=timeout, retries=retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.transport.close()

    @cached_property
    def corpus(self) -> str:
        return str(self.whoami()["corpus"])

    def whoami(self) -> Json:
        return cast(Json, self.transport.request("GET", "/v2/whoami"))

    def status(self) -> Json:
        return cast(Json, self.transport.request("GET", "/v2/status"))

    def ingest(
        self, batch_id: str, session_uid: str, source_generation: str, events: Sequence[Mapping[str, Any]]
    ) -> Json:
        return self._sessions(
            "ingest", batch_id=batch_id, session_uid=session_uid, source_generation=source_generation, events=events
        )

    def _sessions(self, route: str, **fields: Any) -> Json:
        body = {"schema_version": "2.0", "access_domain": self.corpus}
        body |= {name: value for name, value in fields.items() if value is not None}
        return cast(Json, self.transport.request("POST", f"/v2/sessions/{route}", body))
