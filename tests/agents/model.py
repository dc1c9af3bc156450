"""A model that follows a script, behind the APIs of Anthropic, OpenAI and Google."""

import json
from typing import NamedTuple

from tests.support.remote import RemoteServer


class Call(NamedTuple):
    tool: str  # how the tool's name ends, since each agent has its own prefix
    arguments: dict


class Model(RemoteServer):
    """Makes each call of the script in turn, and then gives the last word. A tool that is not offered is skipped."""

    def __init__(self, script, last_word):
        super().__init__(self.answer)
        self.script, self.last_word = list(script), last_word
        self.turns = []  # the requests that offered tools, as text. Others ask for a title, or the like.
        self.missing = []

    def answer(self, request):
        if "count" in request.path.lower():
            return {"input_tokens": 1, "totalTokens": 1}
        speak = as_google if "models/" in request.path else as_openai if "responses" in request.path else as_anthropic
        if not (offered := dict(tools_in(request.json.get("tools") or []))):
            return speak(None, "{}", 0)
        self.turns.append(json.dumps(request.json))
        while self.script:
            call = self.script.pop(0)
            if name := next((name for name in offered if name.endswith(call.tool)), None):
                return speak({"name": name, **offered[name]}, call.arguments, len(self.turns))
            self.missing.append(call.tool)
        return speak(None, self.last_word, len(self.turns))


def tools_in(tools, **within):
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from tools_in(tool["tools"], namespace=tool["name"])
        elif "functionDeclarations" in tool:
            yield from tools_in(tool["functionDeclarations"])
        elif "name" in tool:
            yield tool["name"], within


def stream(*events):
    named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    body = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
    return 200, body.encode(), {"Content-Type": "text/event-stream"}


def as_anthropic(tool, content, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": content}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "input": {}, **tool}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(content)}
    return stream(
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def as_openai(tool, content, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": content}]}
    if tool:
        item = {"type": "function_call", "call_id": f"call_{number}", "arguments": json.dumps(content), **tool}
    return stream(
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    )


def as_google(tool, content, number):
    part = {"functionCall": {"args": content, **tool}} if tool else {"text": content}
    return stream({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})
