"""ChatGPT's export: each conversation is a tree of messages, of which the branch last shown is read."""

import re
from collections.abc import Iterator
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result
from backstory.transcripts.records import Reader, Session, titled

CITATION_MARKS = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")
NOT_SAID = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


class ChatGpt(Reader):
    harness = "chatgpt"
    _call_id: str | None = None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"mapping": dict(), "current_node": _}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        self.session = Session(str(item.get("conversation_id") or item["id"]))
        self.time = item.get("create_time")
        yield titled(item.get("title"), "agent")
        self._call_id = None
        nodes = _last_branch(item)
        if nodes is None:
            self.problems.append(" has a gap in its chain of messages, so all its branches are read, in order of time")
            nodes = sorted(item["mapping"].items(), key=lambda pair: _time_of(pair[1]))
        for node_id, node in nodes:
            with self.reporting(f"message {node_id[:40]!r}"):
                if message := node.get("message"):
                    yield from self._message(node_id, message)

    def _message(self, node_id: str, message: dict[str, Any]) -> Iterator[Record]:
        role, content = message["author"]["role"], message["content"]
        is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        if is_hidden or content.get("content_type") in NOT_SAID:
            return
        self.time = message.get("create_time") or self.time
        text = CITATION_MARKS.sub("", text_of(content.get("parts") or content.get("text") or content.get("result")))
        if role == "assistant" and (message.get("recipient") or "all") != "all":
            self._call_id = node_id
            yield tool_call(message["recipient"], text, node_id)
        elif role == "tool" and text:
            yield tool_result(text, self._call_id or node_id)
        elif role in ("user", "assistant"):
            yield said(role, text)


def _last_branch(conversation: dict[str, Any]) -> list[tuple[str, Any]] | None:
    """Return the nodes from the root to the one last shown, or None if that chain is broken."""
    # Nodes are taken out as they are visited, so that a cycle ends the walk.
    unvisited, branch = dict(conversation["mapping"]), []
    node_id = conversation.get("current_node") or next(reversed(unvisited), "")
    while isinstance(node := unvisited.pop(node_id, None), dict):
        branch.append((node_id, node))
        node_id = node.get("parent")
    return None if node_id and unvisited else branch[::-1]


def _time_of(node: Any) -> float:
    match node:
        case {"message": {"create_time": int(time) | float(time)}}:
            return time
    return 0
