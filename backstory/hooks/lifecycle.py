"""`backstory.handle`: passes a host's lifecycle events on to the server, and never raises into the host."""

import logging
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, TypedDict

from backstory.client import Client
from backstory.errors import BackstoryError, JobPending, Refused, Unreachable
from backstory.hooks.payloads import redacted_payload
from backstory.importing.sharing import audience_for, granted_project
from backstory.machine.opt_outs import remote_is_opted_out
from backstory.machine.projects import Place, place_of
from backstory.machine.settings_file import SETTINGS_FILE

log = logging.getLogger("backstory")

WAIT_SECONDS = 30
STORE_FOLDER = ".memory"

Payload = Mapping[str, Any]


class Outcome(TypedDict):
    ok: bool  # the job succeeded, or the project has opted out
    state: Literal["succeeded", "skipped", "pending", "failed"]
    result: Mapping[str, Any] | None
    error: str | None
    retryable: bool  # the same event may succeed later


class _OptedOut(Exception):
    pass


def handle(event: Mapping[str, Any], client: Client | None = None) -> Outcome:
    """Send a `SessionEnd` or `ScopePromotionProposed` event, and wait for its job. A failure is logged and returned."""
    try:
        send, payload = _read(event)
        with nullcontext(client) if client else Client(timeout=10, retries=2, job_timeout=WAIT_SECONDS) as sender:
            result = send(sender, payload, event.get("timestamp"))
    except _OptedOut:
        return Outcome(ok=True, state="skipped", result=None, error=None, retryable=False)
    except Exception as error:
        return _failure(error)
    return Outcome(ok=True, state="succeeded", result=result, error=None, retryable=False)


def _read(event: Mapping[str, Any]) -> tuple[Callable[[Client, Payload, Any], Mapping[str, Any]], Payload]:
    match event:
        case {"event": str(name), "payload": {**payload}} if name in _EVENTS:
            send, fields = _EVENTS[name]
            # A host may add fields of its own, which is no reason to lose its session.
            if unknown := payload.keys() - fields - {"project_id", "db_path", "cwd"}:
                log.warning("Backstory ignores these fields of %s: %s", name, ", ".join(sorted(map(str, unknown))))
            return send, redacted_payload(payload)
    raise BackstoryError(f"An event needs `event` ({' or '.join(_EVENTS)}) and an object as `payload`.")


def _flush(client: Client, payload: Payload, timestamp: Any) -> Mapping[str, Any]:
    parts = {name: payload.get(name) for name in ("working_memory", "episodes", "export_config")}
    uid, place, grant = _required(payload, "session_id"), _place(payload), client.whoami()
    project = granted_project(place, grant)
    audience = audience_for(project, place.sharing, grant)
    # A flush only decides who sees a session that it creates.
    if not audience.keep_visibility and client.session_standings([uid]).get(uid) == "held":
        client.set_visibility.submit(uid, audience.visibility)
    flushed = client.flush(uid, project, timestamp=timestamp, visibility=audience.visibility, **parts)
    if flushed["export"] == "failed":
        log.warning("Backstory stored the session, but could not write its mirror; `backstory status` says why.")
    return flushed


def _propose(client: Client, payload: Payload, timestamp: Any) -> Mapping[str, Any]:
    from_scope, to_scope = (
        f"project:{_place(payload).project}" if scope == "project" else scope
        for scope in [_required(payload, "from_scope"), _required(payload, "to_scope")]
    )
    return client.propose_promotion(
        _required(payload, "items"),
        to_scope,
        from_scope=from_scope,
        extension_id=payload.get("extension_id"),
        proposed_at=payload.get("proposed_at") or timestamp,
    )


_EVENTS = {
    "SessionEnd": (_flush, {"session_id", "working_memory", "episodes", "export_config"}),
    "ScopePromotionProposed": (_propose, {"extension_id", "from_scope", "to_scope", "items", "proposed_at"}),
}


def _required(payload: Payload, name: str) -> Any:
    if payload.get(name) is None:
        raise BackstoryError(f"payload.{name} is missing.")
    return payload[name]


def _place(payload: Payload) -> Place:
    named = payload.get("project_id")
    folder = Path(payload.get("cwd") or ".").expanduser().absolute()
    if payload.get("db_path"):
        folder = _folder_of_store(folder / Path(payload["db_path"]).expanduser()) or folder
    # A background process runs there, and would file every host's sessions under one project.
    if named is None and folder == folder.parent:
        raise BackstoryError("payload.project_id is missing, and neither db_path nor cwd lies in a project.")
    # The folder in which a host happens to run says nothing about a project that it names.
    has_a_folder = named is None or payload.get("cwd") or payload.get("db_path")
    place = place_of(str(folder)) if has_a_folder else Place("")
    if place is None or (named is not None and remote_is_opted_out(str(named))):
        raise _OptedOut
    return place if named is None else Place(named, "refused" if place.sharing == "refused" else "chosen")


def _folder_of_store(store: Path) -> Path | None:
    """The project's folder, if the store lies in one. `~/.memory` is shared by all, and so says nothing."""
    folder = store.resolve().parent
    folder = folder.parent if folder.name == STORE_FOLDER else folder
    if folder == Path.home().resolve():
        return None
    in_repository = any(
        (place / mark).exists() for place in store.resolve().parents for mark in (".git", SETTINGS_FILE)
    )
    return folder if in_repository or store.parent.name == STORE_FOLDER else None


def _failure(error: Exception) -> Outcome:
    message = str(error) if isinstance(error, BackstoryError) else f"{type(error).__name__}: {error}"
    log.error("Backstory could not handle an event: %s", message)
    return Outcome(
        ok=False,
        state="pending" if isinstance(error, JobPending) else "failed",
        result=None,
        error=message,
        retryable=isinstance(error, Unreachable) or (isinstance(error, Refused) and error.retry != "never"),
    )
