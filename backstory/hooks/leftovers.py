"""Keeps secrets, and the text of erased sessions, out of what this machine holds on to."""

import json
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from backstory.hooks.payloads import redacted_event
from backstory.importing.ledger import upgrade_ledgers
from backstory.machine.home import CAPTURE_FOLDER, home_folder


def scrub(erased: Container[str] = ()) -> None:
    """For every server. The first release queued lifecycle events unredacted, and kept titles in its ledgers."""
    upgrade_ledgers()
    for file, event in _queued_events():
        with suppress(FileNotFoundError):  # Its uploader has just sent it.
            if str(event["payload"].get("session_id")) in erased:
                file.unlink()
            elif (redacted := redacted_event(event)) != event:
                draft = file.with_suffix(".redacted")
                draft.write_text(json.dumps({"event": redacted}))
                draft.replace(file)


def _queued_events() -> Iterator[tuple[Path, dict[str, Any]]]:
    for file in (home_folder() / CAPTURE_FOLDER).glob("queue-*/[0-9]*"):
        with suppress(FileNotFoundError, ValueError):  # A draft may be half written.
            if event := json.loads(file.read_bytes()).get("event"):
                yield file, event
