"""ChatGPT's export: each conversation is a tree of messages, of which the branch last shown is read."""

import re
from collections.abc import Iterator
from typing import Any

from backstory.transcripts.records import Reader, Record, Session, said, text_of, titled, tool_call, tool_result

CITATION_MARKS = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")
NOT_SAID = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


class ChatGpt(Reader):
    harness = "chatgpt"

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
        call_id = None
        for node_id, message in _last_branch(item):
            role, content = message["author"]["role"], message["content"]
            is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
            if is_hidden or content.get("content_type") in NOT_SAID:
                continue
            self.time = message.get("create_time") or self.time
            text = CITATION_MARKS.sub("", text_of(content.get("parts") or content.get("text") or content.get("result")))
            if role == "assistant" and (message.get("recipient") or "all") != "all":
                call_id = node_id
                yield tool_call(message["recipient"], text, call_id)
            elif role == "tool" and text:
                yield tool_result(text, call_id or node_id)
            elif role in ("user", "assistant"):
                yield said(role, text)


def _last_branch(conversation: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    # Nodes are taken out as they are visited, so that a cycle ends the walk.
    unvisited, branch = dict(conversation["mapping"]), []
    node_id = conversation["current_node"] or next(reversed(unvisited), "")
    while node := unvisited.pop(node_id, None):
        if node.get("message"):
            branch.append((node_id, node["message"]))
        node_id = node.get("parent")
    if node_id and not branch:
        raise KeyError(node_id)
    return branch[::-1]
