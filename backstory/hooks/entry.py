"""`backstory hook`: what an agent runs. It returns at once and exits 0, whatever happens."""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from backstory.connecting.agent import Agent
from backstory.connecting.agents import agent_named
from backstory.errors import BackstoryError
from backstory.hooks.queue import Capture, Queue, log, log_file

STDIN_SECONDS = 0.7
BRIEF_SECONDS = 0.7
HINT_SECONDS = 0.4

Result = TypeVar("Result")


def run_hook(arguments: list[str]) -> NoReturn:
    try:
        _handle(arguments)
    except BaseException as error:  # To an agent, a failing hook means "block the user's prompt" or "keep going".
        with suppress(BaseException):
            print(f"backstory hook: {error}", file=sys.stderr, flush=True)
            log(f"hook: {type(error).__name__}: {error}")
    os._exit(0)  # A thread may still be waiting for stdin or for the server.


def _handle(arguments: list[str]) -> None:
    options = _options_in(arguments)
    queue = _queue_for(options)
    agent = agent_named(options["--agent"]) if "--agent" in options else Agent()
    payload = agent.heard(json.loads(_within(STDIN_SECONDS, "the agent's JSON on stdin", sys.stdin.buffer.read)))
    match payload:
        case {"cursor_version": _}:  # Cursor runs Claude Code's hooks too, for sessions that nobody connected.
            return
        case {"hook_event_name": "SessionStart"}:
            try:
                _say(agent, _open_session(payload, queue))
            finally:
                queue.start_uploader()  # For what an earlier session had to leave behind.
            return
        case {"hook_event_name": "PostToolUseFailure" | "PostToolUse"}:
            _say(agent, _offer_hint(payload))
            return
        case {"event": str(), "payload": dict(details)}:
            # The uploader runs later, and elsewhere.
            timestamp = payload.get("timestamp") or datetime.now(UTC).isoformat()
            details["cwd"] = str(Path(details.get("cwd") or ".").expanduser().absolute())
            _queue_event(payload | {"timestamp": timestamp}, queue)
        case {"transcript_path": str()} | {"session_id": str()}:
            queue.put({"capture": _capture_for(payload)})
        case _:
            raise BackstoryError("stdin has neither a session_id, a transcript_path, nor an event and a payload")
    queue.start_uploader()


def _options_in(arguments: list[str]) -> dict[str, str]:
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    # Going on without an option could send the session to the wrong server.
    if len(arguments) % 2 or options.keys() - {"--home", "--server", "--agent"}:
        raise BackstoryError(f"it takes only --home DIR, --server FILE and --agent NAME, and was given {arguments}")
    return options


def _queue_for(options: dict[str, str]) -> Queue:
    """Apply the options, through the environment that the uploader inherits, and pick the queue of their server."""
    if home := options.get("--home"):
        os.environ["BACKSTORY_HOME"] = home
    if server_file := options.get("--server"):
        os.environ.update(json.loads(Path(server_file).read_bytes()))
    return Queue(server_file)


def _queue_event(event: dict[str, Any], queue: Queue) -> None:
    """Unlike a request to capture, it holds text, and may wait on disk for long."""
    from backstory.hooks.payloads import redacted_event
    from backstory.machine.projects import place_of

    payload = event["payload"]
    with suppress(BackstoryError):  # The uploader reports a mistake in a settings file, and tries again.
        if not payload.get("db_path") and place_of(payload["cwd"]) is None:
            return
    queue.put({"event": redacted_event(event)})


def _capture_for(payload: dict[str, Any]) -> Capture:
    paths = [payload.get("transcript_path"), payload.get("agent_transcript_path")]
    return {
        "session_id": payload.get("session_id") and str(payload["session_id"]),
        "transcripts": [str(Path(path).expanduser().absolute()) for path in paths if path],
        "ended": payload.get("hook_event_name") == "SessionEnd",
    }


def _open_session(payload: dict[str, Any], queue: Queue) -> dict[str, Any]:
    from backstory.hooks.brief import brief_for
    from backstory.machine.projects import place_of

    answer: dict[str, Any] = {}
    notices = []
    try:
        if (place := place_of(str(folder := Path(payload.get("cwd") or ".").absolute()))) is None:
            return answer
        if brief := _from_server(BRIEF_SECONDS, lambda: brief_for(place.project, folder, payload)):
            answer["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": brief}
        if place.join and place.join.is_news():
            notices.append(f"Backstory: {place.join.advice}")
        if failure := queue.take_failure():
            notices.append(f"Backstory could not capture everything: {failure} (see {log_file()})")
    except BackstoryError as error:
        log(f"no brief: {error}")
        notices.append(f"Backstory has no brief for this session: {error}")
    if notices:  # A `systemMessage` is shown to the user, and not to the model.
        answer["systemMessage"] = "\n".join(notices)
    return answer


def _say(agent: Agent, answer: dict[str, Any]) -> None:
    for message in agent.said(answer) if answer else ():
        print(json.dumps(message), flush=True)


def _offer_hint(payload: dict[str, Any]) -> dict[str, Any]:
    """Some agents have an event for a failure. Others have one for every command, and give only its output."""
    match payload:
        case {"is_interrupt": True}:
            return {}
        case {"tool_input": {"command": str(command)}, "error": str(output)}:
            failed = True
        case {"tool_input": {"command": str(command)}, "tool_response": {"stdout": str(output)}}:
            failed = False  # though a pipe may have hidden a failure, which the server can tell
        case {"tool_input": {"command": str(command)}, "tool_response": str(output)}:
            failed = True  # Codex doesn't say. A hint still needs the very line of a known pitfall.
        case _:
            return {}
    from backstory.hooks.hint import hint_for

    folder = Path(payload.get("cwd") or ".")
    hint = _from_server(HINT_SECONDS, lambda: hint_for(command, output, folder, failed=failed))
    answer = {"hookEventName": payload["hook_event_name"], "additionalContext": hint}
    return {"hookSpecificOutput": answer} if hint else {}


def _from_server(seconds: float, ask: Callable[[], Result]) -> Result:
    factor = os.environ.get("BACKSTORY_DEADLINE_FACTOR") or "1"
    try:
        seconds *= float(factor)
    except ValueError:
        raise BackstoryError(f"BACKSTORY_DEADLINE_FACTOR must be a number, and is {factor!r}.") from None
    return _within(seconds, "the server", ask)


def _within(seconds: float, awaited: str, work: Callable[[], Result]) -> Result:
    """Bound the whole of `work`. A socket's time-out covers neither a name look-up nor an answer that trickles."""
    results: list[Result] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if results:
        return results[0]
    raise errors[0] if errors else BackstoryError(f"gave up waiting for {awaited} after {seconds:g} s.")
