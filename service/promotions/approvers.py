"""The gate's keepers. Each is shown a proposal and gives a verdict; one that fails has not approved."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import orjson
from standardwebhooks.webhooks import Webhook

from service.catalog import Catalog
from service.foundation.content import Json, sanitise
from service.foundation.outbound import AnswerTooLarge, NoAnswer, post_json
from service.foundation.settings import PREFIX, SettingsError
from service.memories.reading import SUPPORT
from service.memories.scopes import ORG
from service.runtime import Runtime

APPROVER_SECONDS = 10
LONGEST_REASON = 2000

# A flush can name any session id, so only sessions with a transcript count.
_EVIDENCE = f"""
SELECT min(sessions) AS sessions, min(principals) AS principals FROM memories memory, LATERAL (
    SELECT count(DISTINCT session_id) AS sessions, count(DISTINCT stated_by) AS principals FROM {SUPPORT} support
    WHERE (SELECT events > 0 FROM sessions WHERE id = session_id)
) evidence WHERE memory.uid = ANY(%(uids)s::text[])
"""


class Verdict(NamedTuple):
    approved: bool
    decided_by: str | None = None
    reason: str | None = None


Approver = Callable[[Json], Verdict]


def configured_approver(runtime: Runtime) -> Approver:
    """Raises SettingsError for a function that can't be imported, or a secret that can't sign."""
    setting = runtime.settings.approver
    if setting is None:
        return lambda proposal: Verdict(False, reason="No approver is configured, so it waits for a person.")
    if setting.startswith("evidence:"):
        return partial(_by_evidence, runtime.catalog, int(setting.partition(":")[2]))
    if setting.startswith(("http://", "https://")):
        try:
            return partial(_by_webhook, setting, Webhook(runtime.settings.approver_secret or ""))
        except Exception:
            raise SettingsError(f"{PREFIX}APPROVER_SECRET must be base64, optionally after whsec_.") from None
    try:
        return partial(_by_function, setting, resolve_name(setting))
    except Exception as error:
        raise SettingsError(f"{PREFIX}APPROVER: {setting} can't be imported ({type(error).__name__}).") from None


def _by_evidence(catalog: Catalog, needed: int, proposal: Json) -> Verdict:
    with catalog.reading() as db:
        weakest = db.one(_EVIDENCE, uids=[item["uid"] for item in proposal["items"]])
    if (weakest["sessions"] or 0) < needed:
        return Verdict(
            False, reason=f"An item has {weakest['sessions']} ingested sessions behind it; {needed} are needed."
        )
    if proposal["to_scope"] == ORG and weakest["principals"] < 2:
        return Verdict(False, reason="An item rests on one principal's word, which is not enough for the organisation.")
    return Verdict(True, f"evidence:{needed}", f"Every item has at least {needed} ingested sessions behind it.")


def _by_webhook(url: str, signer: Webhook, proposal: Json) -> Verdict:
    body, now = orjson.dumps(proposal), datetime.now(UTC)
    headers = {
        "webhook-id": proposal["promotion_id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(proposal["promotion_id"], now, body.decode()),
    }
    try:
        status, answer = post_json(url, body, headers, seconds=APPROVER_SECONDS)
        if not 200 <= status < 300:
            return Verdict(False, reason=f"The approver answered HTTP {status}.")
        return _verdict(orjson.loads(answer), "webhook")
    except (NoAnswer, AnswerTooLarge) as error:
        return Verdict(False, reason=f"The approver failed: {error}.")
    except orjson.JSONDecodeError:
        return Verdict(False, reason="The approver's answer is not JSON.")


def _by_function(name: str, function: Callable[[Json], Any], proposal: Json) -> Verdict:
    verdict: Future[Verdict] = Future()

    def ask() -> None:
        try:
            answer = function(proposal)
            verdict.set_result(_verdict(asyncio.run(answer) if inspect.iscoroutine(answer) else answer, name))
        except BaseException as error:
            verdict.set_result(Verdict(False, reason=f"The approver raised {type(error).__name__}."))

    # A function can't be stopped, only abandoned.
    threading.Thread(target=ask, daemon=True).start()
    try:
        return verdict.result(APPROVER_SECONDS)
    except TimeoutError:
        return Verdict(False, reason=f"The approver failed: no answer within {APPROVER_SECONDS} s.")


def _verdict(answer: Any, approver: str) -> Verdict:
    if not isinstance(answer, Mapping) or not isinstance(answer.get("approved"), bool):
        return Verdict(False, reason='The approver\'s answer has no "approved": true or false.')
    decided_by, reason = (
        sanitise(str(value), redact=True)[0][:LONGEST_REASON] if value else None
        for value in (answer.get("decided_by"), answer.get("reason"))
    )
    if answer["approved"]:
        return Verdict(True, decided_by or approver, reason)
    return Verdict(False, reason=reason or "The approver rejected it.")
