"""Writes transcripts as agents do, and reads any transcript back."""

import json
import uuid

from backstory.transcripts.transcript import Transcript

TIME = "2026-03-01T20:00:00Z"


def line(role, content, session="s1", **fields):
    return {
        "type": role,
        "sessionId": session,
        "uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii([role, content]))),
        "parentUuid": "earlier",
        "cwd": "/nowhere/shop",
        "timestamp": "2026-03-01T20:00:00.000Z",
        "message": {"role": role, "content": content},
        **fields,
    }


def tool_use(name, arguments, result, call_id="t1", **fields):
    return [
        line("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}], **fields),
        line("user", [{"type": "tool_result", "tool_use_id": call_id, "content": result}], **fields),
    ]


def codex_message(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def wrapped(kind, payload, time=TIME):
    return {"timestamp": time, "type": kind, "payload": payload}


def copilot(kind, data, **fields):
    return {"type": kind, "data": data, "timestamp": TIME, **fields}


def gemini(number, kind, text, **fields):
    return {"id": f"m{number}", "timestamp": TIME, "type": kind, "content": [{"text": text}], **fields}


def node(parent, role, text, **fields):
    content = {"content_type": "text", "parts": [text, {"content_type": "image_asset_pointer"}]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": None, **fields}}


def json_lines(items):
    return "".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in items)


def write(path, *items, mode="w"):
    """An item that is a string is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(json_lines(items))
    return path


def read(path):
    """Return the entries, and the problems that were reported."""
    problems = []
    return list(Transcript(path).entries(problems.append)), problems


def gist(records):
    """Each record's kind and main content."""
    contents = ("text", "tool_input", "tool_result", "title")
    return [(record["kind"], next(record[name] for name in contents if name in record)) for record in records]


def gist_of(path):
    entries, problems = read(path)
    assert problems == []
    return gist(entry.record for entry in entries)
