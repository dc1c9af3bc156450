"""The background process that empties a hook queue, and exits when there is nothing left to do."""

import json
import os
import sys
import time
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any

from backstory.client import Client
from backstory.errors import BackstoryError, Unreachable
from backstory.hooks.leftovers import scrub
from backstory.hooks.lifecycle import handle
from backstory.hooks.queue import Capture, Queue, Request, log
from backstory.importing.destination import affects_every_file
from backstory.importing.importer import Importer, importer_for
from backstory.importing.origins import Origins
from backstory.machine.projects import storable_id
from backstory.redaction import redact
from backstory.transcripts.finding import files_in
from backstory.transcripts.locations import codex_folder

POLL_SECONDS = 0.1
# A hook holds the lock for a moment too, while it sees whether an uploader has to be started.
HANDOVER_SECONDS = 3.0
# An agent may write its last message after it has run the hook, so every transcript is looked at a second time.
SETTLE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 15.0
PATIENCE_SECONDS = 600.0
# A request that fails for a reason of its own is tried again by each later uploader, for this long.
RETRY_FOR_SECONDS = 24 * 3600


class Uploader:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._second_looks: dict[Path, float] = {}
        self._failed: set[Path] = set()
        self._surveyed: set[Path] = set()

    def waiting(self) -> list[Path]:
        return [file for file in self._queue.waiting() if file not in self._failed]

    def run(self) -> bool:
        """Work until the queue is empty, and return True; or until the server is changed, or away for too long."""
        pause, last_success = 0.0, time.monotonic()
        while waiting := self.waiting():
            if not self._queue.is_for_present_server():
                log("the server was changed, and what waits is left until this one is used again")
                return False
            try:
                self._serve([file for file in waiting if self._second_looks.get(file, 0) <= time.monotonic()])
                pause, last_success = 0.0, time.monotonic()
            except BackstoryError as error:
                if not pause:
                    log(f"will try again: {error}")
                if time.monotonic() - last_success > PATIENCE_SECONDS:
                    log(f"what waits is left for the next hook: {error}")
                    return False
                pause = min(2 * pause or 0.5, LONGEST_PAUSE_SECONDS)
            self._rest(pause, set(waiting))
        return True

    def _rest(self, seconds: float, known: set[Path]) -> None:
        """Sleep, but only until a hook adds a request."""
        until = time.monotonic() + seconds
        time.sleep(POLL_SECONDS)
        while time.monotonic() < until and (waiting := self.waiting()) and known.issuperset(waiting):
            time.sleep(POLL_SECONDS)

    def _serve(self, files: list[Path]) -> None:
        if not (files := _without_repeats(files)):
            return
        self._look_around(files)
        # A new client each time, since a stack that was restarted may have another port and token.
        with Client(timeout=30, retries=0, job_timeout=5) as client:
            if self._queue.is_for_present_server():  # Asked again, now that the client has settled on its server.
                self._send(files, client)

    def _send(self, files: list[Path], client: Client) -> None:
        with importer_for(client) as importer:
            for file in files:
                try:
                    self._fulfil(file, client, importer)
                except Exception as error:
                    if affects_every_file(error):
                        raise
                    self._set_aside(file, error)

    def _look_around(self, files: list[Path]) -> None:
        """Note what the sessions' folders say now. They may be gone by the time that the server answers."""
        for file in set(files) - self._surveyed:
            self._surveyed.add(file)
            with suppress(OSError, ValueError):  # It is reported when it is fulfilled.
                if capture := json.loads(file.read_bytes()).get("capture"):
                    Origins().survey(_transcripts_of(capture))

    def _fulfil(self, file: Path, client: Client, importer: Importer) -> None:
        request: Request = json.loads(file.read_bytes())
        if "event" in request:
            _pass_on(request["event"], client)
            file.unlink()
            return
        capture, is_second_look = request["capture"], file in self._second_looks
        reports = [importer.import_file(path) for path in _transcripts_of(capture)]
        for report in reports:
            for problem in report.problems:
                log(f"{report.path}: {redact(problem)}")
        has_news = any(report.outcome == "imported" for report in reports)
        if capture["ended"] and reports and (has_news or not is_second_look):
            _flush(capture["session_id"], reports[0].path, client, importer)
        if not is_second_look:
            self._second_looks[file] = time.monotonic() + SETTLE_SECONDS
            return
        if failed := next((report for report in reports if report.error), None):
            raise BackstoryError(f"{failed.path}: {failed.error}")
        if not reports:  # As when a session ends before anything is said.
            log(f"session {capture['session_id']} has no transcript")
        file.unlink()

    def _set_aside(self, file: Path, error: Exception) -> None:
        self._queue.report_failure(str(error) if isinstance(error, BackstoryError) else repr(error))
        self._failed.add(file)
        if time.time() - file.stat().st_mtime > RETRY_FOR_SECONDS:
            self._give_up(file)

    def _give_up(self, file: Path) -> None:
        """A transcript is still there for an import to send, but an event is the only copy of what it says."""
        if file.read_bytes().startswith(b'{"event"'):
            kept = file.replace(file.with_suffix(".refused"))
            self._queue.report_failure(f"an event was refused for a day, and is kept in {kept}")
        else:
            file.unlink()


def _without_repeats(files: list[Path]) -> list[Path]:
    """Keep the last of equal requests. While the server is away, every turn of a session adds one."""
    kept = set({file.read_bytes(): file for file in files}.values())
    for file in set(files) - kept:
        file.unlink()
    return sorted(kept)


def _transcripts_of(capture: Capture) -> list[Path]:
    paths = [Path(name) for name in capture["transcripts"]]
    if not paths and capture["session_id"]:  # Codex may leave the path out.
        paths = sorted(codex_folder().glob(f"sessions/*/*/*/rollout-*-{escape(capture['session_id'])}*.jsonl"))
    subagents = files_in(folder for path in paths if (folder := path.with_suffix("") / "subagents").is_dir())
    return [path for path in paths if path.is_file()] + [path for path in subagents if path.match("agent-*.jsonl")]


def _flush(session_id: str | None, transcript: Path, client: Client, importer: Importer) -> None:
    """The transcript says which session it is. The hook's id only picks one from a file that holds several."""
    uids = importer.ledger.sessions_from(transcript.resolve())
    name = storable_id(session_id or "")
    uid = name if name in uids or not uids else importer.ledger.name(transcript.resolve(), name, None) or min(uids)
    # A session that was empty or opted out has no checkpoint, and one without a project is in no brief.
    checkpoint = importer.ledger.checkpoint(uid)
    if checkpoint and checkpoint.position.events and checkpoint.project and not checkpoint.erased:
        client.flush.submit(uid, checkpoint.project, derive=True, visibility="private")


def _pass_on(event: dict[str, Any], client: Client) -> None:
    outcome = handle(event, client)
    if outcome["state"] != "failed":
        return
    if outcome["retryable"]:
        raise Unreachable(outcome["error"])
    # What an erased session said is not kept for another try.
    uid = event["payload"].get("session_id")
    if not (isinstance(uid, str) and uid == storable_id(uid) and client.session_standings([uid]).get(uid) == "erased"):
        raise BackstoryError(outcome["error"])


def main(name: str, server_file: str) -> None:
    if sys.platform != "win32":  # where it was started with a low priority
        os.nice(5)
    queue = Queue(server_file or None, name)
    lock = queue.lock(HANDOVER_SECONDS)
    queue.note_started()
    scrub()
    uploader = Uploader(queue)
    while lock is not None and uploader.run():
        lock.close()
        # A hook that found the lock taken a moment ago counts on this last look.
        lock = queue.lock(HANDOVER_SECONDS) if uploader.waiting() else None


if __name__ == "__main__":
    main(*sys.argv[1:])
