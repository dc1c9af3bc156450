"""Every way to ask about a session, each aimed so that it shows the session's topic to whoever may see it."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.chaos.history import MARK

PROJECT = "lab"
# So many that a pitfall often rests on two sessions, and comes and goes with either.
TOOLS = ("deploy", "stage", "ship", "publish", "upload", "release", "rollout", "promote", "package", "mirror")
BAD_OPTION = "unknown option '--fast'"


class Question(NamedTuple):
    method: str
    path: str
    body: Callable = lambda story: None
    shows_lessons: bool = False

    def about(self, story, corpus):
        """The method, the path and the body."""
        body = self.body(story)
        if self.path.startswith("/v2/sessions/"):
            body |= {"schema_version": "2.0", "access_domain": corpus}
        return self.method, self.path, body


def _citation(story):
    edition = "messages" if story.user else "g1"
    return {"session_uid": story.uid, "source_generation": edition, "first_sequence": 1, "last_sequence": 50}


def _why(story):
    return {"project_id": PROJECT, "about": "file", "files": [{"paths": [f"{story.topic}/{story.handle}.py"]}]}


def _hint(story):
    return {"project_id": PROJECT, "command": f"{story.tool} --fast", "output": f"error: {BAD_OPTION}"}


QUESTIONS = {
    "search": Question("POST", "/v2/sessions/search", lambda story: {"query": story.handle}),
    # A hit on an error also tells what mended it in any other session.
    "fixes": Question("POST", "/v2/sessions/search", lambda story: {"query": BAD_OPTION, "role": "tool", "limit": 50}),
    "sessions": Question("POST", "/v2/sessions/tools/session_list", lambda story: {"uid_prefix": story.uid}),
    "session": Question("POST", "/v2/sessions/tools/session_get", lambda story: {"session_uid": story.uid}),
    "records": Question("POST", "/v2/sessions/tools/session_records", lambda story: {"citation": _citation(story)}),
    "why": Question("POST", "/v2/why", _why),
    "export": Question("GET", "/v2/export/sessions"),
    "brief": Question("POST", "/v2/brief", lambda story: {"project_id": PROJECT, "max_chars": 9000}, True),
    "hint": Question("POST", "/v2/hints", _hint, True),
    "memories": Question("GET", "/v2/memories?status=all&limit=500", shows_lessons=True),
    "recall": Question("POST", "/v2/memories/search", lambda story: {"query": "run before tests", "limit": 50}, True),
    "context": Question("POST", "/v2/context", lambda story: {"query": story.handle, "project": PROJECT}, True),
    "exported memories": Question("GET", "/v2/export/memories", shows_lessons=True),
}


def leaks(answer, secrets):
    return sorted(secrets.intersection(MARK.findall(json.dumps(answer))))
