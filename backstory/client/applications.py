"""Memory for an application: messages in, context out, for each of its end users apart."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self
from uuid import UUID

from backstory.client.answers import Added, Receipt
from backstory.client.connection import Connection, field_of, given, idempotent, segment
from backstory.client.routes import job_route, route
from backstory.client.steps import JobRequest, Steps
from backstory.common.headers import USER_HEADER
from backstory.common.messages import without_media
from backstory.errors import Refused


class Model(Protocol):
    """What OpenAI's and Anthropic's SDKs answer with."""

    def model_dump(self, *, mode: str, exclude_none: bool) -> Any: ...


Message = Mapping[str, Any] | Model
# As an application's own database has them. A number or a UUID stands for its text.
Id = str | int | UUID


class Applications(Connection):
    def for_user(self, user_id: Id) -> Self:
        """A client that acts as this end user, over this one's connections. The token needs the `delegate` role."""
        return self._acting_as(USER_HEADER, _checked(user_id))

    @route
    def add(
        self,
        messages: Sequence[Message] | Message | str,
        session_id: Id | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Steps[Added]:
        """Append messages to a session, or start one with them. A string is one message of the user's.

        The client's own retries add nothing twice. Give an `idempotency_key` to make yours as safe.
        """
        if isinstance(messages, str):
            messages = {"role": "user", "content": messages}
        listed = messages if isinstance(messages, Sequence) else [messages]
        body = {
            "messages": list(map(without_media, listed)),
            "session_id": _as_text(session_id),
            "project": project,
            "metadata": metadata,
        }
        return self._request("POST", "/v2/messages", given(body), headers=idempotent(idempotency_key))

    @route
    def context(
        self,
        query: str,
        max_chars: int | None = None,
        *,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        exclude_sessions: Sequence[str] | None = None,
    ) -> Steps[str]:
        """One block to put in a prompt: memories, and the passages that bear on `query`. Empty if there are none."""
        filters = {"project": project, "metadata": metadata, "exclude_sessions": exclude_sessions}
        return field_of(self._post("/v2/context", query=query, max_chars=max_chars, **filters), "text")

    @job_route
    def erase_user(self, user_id: Id) -> JobRequest[Receipt]:
        """Erase all of an end user's sessions and memories, for good."""
        return JobRequest("DELETE", f"/v2/users/{segment(_checked(user_id))}")


def _as_text(identifier: object) -> object:
    return str(identifier) if isinstance(identifier, UUID) or type(identifier) is int else identifier


def _checked(user_id: object) -> str:
    """HTTP drops the spaces around a header's value, which would make two users one."""
    user_id = _as_text(user_id)
    if isinstance(user_id, str) and user_id and user_id == user_id.strip() and user_id.isprintable():
        return user_id
    raise Refused("invalid_request", "user_id: Must be printable text that is not blank, with no space at either end.")
