"""Words for the server's answers, which the command line and the MCP tools share."""

import json
from collections.abc import Iterator
from typing import Any

from backstory.client.answers import HowFound, Memory, Promotion, Record, Session, Status, WhySession
from backstory.common.counting import counted

ELLIPSIS = "\u2026"
ITEMS_LISTED = 5
NO_AUTHOR = "No session that you can see is known to have written this."
PARTS_OF_WHY = {"request": "Asked", "task": "Its subagent's task", "reasoning": "The agent"}

_NO_VECTORS = {
    "no_active_index": "no active index covers these projects",
    "no_embedder": "the embedding model is not loaded",
    "model_mismatch": "the embedding model is not the index's",
    "provider_unavailable": "the embedding provider did not answer",
    "provider_answer_invalid": "the embedding provider's answer was unusable",
}


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1].rstrip() + ELLIPSIS


def one_line(text: str) -> str:
    return " ".join(text.split())


def caveats(answer: HowFound, status: Status) -> Iterator[str]:
    """Why a search may have missed something."""
    for word, stored in answer["query"].get("taken_for", {}).items():
        yield f"Took {word} to match {', '.join(stored)}."
    if answer["mode"] == "lexical_only":
        reason = answer["vector"].get("reason", "")
        yield f"Searched by keywords only (lexical_only): {_NO_VECTORS.get(reason, reason)}."
    if status["pending"]:
        yield f"Indexing is not finished ({counted(status['pending'], 'item')} pending), so more may turn up later."


def speaker(record: Record) -> str:
    role = record["kind"].removesuffix("_text").replace("turn_complete", "assistant").replace("_", " ")
    stored = record["record"]
    named = stored.get("tool_name") or stored.get("speaker") or ("(error)" if stored.get("is_error") else None)
    return shortened(one_line(f"{role} {named or ''}"), 100)


def words_of(record: Record) -> str:
    """What a record says. Bookkeeping, such as token counts, says nothing."""
    fields = (record["record"].get(name) for name in ("text", "tool_input", "tool_result"))
    return "\n".join(as_text(value) for value in fields if value is not None)


def as_text(value: Any) -> str:
    """Any JSON value, with an object's fields a line each and its strings unescaped."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_inline(item)}" for name, item in value.items())
    return _inline(value)


def what_it_did(session: Session) -> Iterator[str]:
    """A session's digest, a line for each part that it has."""
    if session["outcome"]:
        yield session["outcome"]
    commits = [f"{(each['sha'] or '')[:7]} {each['subject']}".strip() for each in session["commits"]]
    for name, items, joint in (
        ("Changed", session["files_changed"], ", "),
        ("Committed", commits, "; "),
        ("Pull requests", session["pull_requests"], ", "),
        ("Still open", session["open_tasks"], "; "),
    ):
        if items:
            rest = f" and {len(items) - ITEMS_LISTED} more" if len(items) > ITEMS_LISTED else ""
            yield one_line(f"{name}: {joint.join(items[:ITEMS_LISTED])}{rest}")
    if session["subagents"]:
        yield f"With {counted(len(session['subagents']), 'subagent')}."
    if session["automated"]:
        yield "Run by a script."


def how_it_matched(session: WhySession) -> str:
    ways = {
        "lines": f"wrote {counted(session['lines'], 'line')}",
        "commit": "made the commit",
        "subject": "made a commit with this message",
        "file": "changed the file",
    }
    return " and ".join(ways[way] for way in session["matched_by"])


def marks(memory: Memory) -> list[str]:
    """What sets a memory apart from an ordinary, live one."""
    retired = memory["status"] not in ("new", "active")
    kind = f"learned {memory['kind']}" if memory["origin"] == "learned" else memory["kind"]
    flags = {
        kind: kind != "fact",
        # Every lesson of someone who has shared nothing is private, so there it would say little.
        "private": memory["private"] and memory["origin"] == "stated",
        "pinned": memory["pinned"],
        "abstraction": memory["level"],
        memory["status"]: retired,
    }
    return [mark for mark, applies in flags.items() if applies]


def promotion_outcome(promotion: Promotion) -> str:
    items, target = counted(len(promotion["items"]), "memory", "memories"), promotion["to_scope"]
    outcome = {
        "proposed": f"Proposed {items} for {target}. Nothing is copied until it is approved.",
        "applied": f"Copied {items} to {target}, approved by {promotion['decided_by']}.",
        "declined": f"Declined by {promotion['decided_by'] or 'Backstory'}. Nothing was copied.",
        "revoked": f"Revoked by {promotion['revoked_by'] or 'Backstory'}. Its copies in {target} are withdrawn.",
    }[promotion["state"]]
    return f"{outcome} Reason: {promotion['reason']}" if promotion["reason"] else outcome


def _inline(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
