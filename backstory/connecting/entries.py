"""Puts our entries into an agent's settings, and takes them out. Whatever is not ours stays as it is."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from backstory.connecting.agent import Json

SERVER_NAME = "backstory"
# The MCP tools that change nothing. They are named here because importing them takes a second.
READ_ONLY_TOOLS = ("search_sessions", "expand_citation", "list_sessions", "get_session", "why", "recall")
# These say how a server is reached.
NETWORK_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy"),
)

_OUR_HOOK = re.compile(r"(?:^|[\s/])backstory['\"]? hook(?: --(?:home|server|agent) .*)?$", re.DOTALL)


class Hook(NamedTuple):
    event: str
    timeout: int = 10  # in the agent's own unit
    matcher: str | None = None  # the tools that it is for

    @property
    def matching(self) -> Json:
        return {"matcher": self.matcher} if self.matcher else {}


def set_hooks(settings: Any, hooks: Iterable[Hook], command: str | None, *, grouped: bool = True) -> None:
    """Leave exactly one hook of ours on each event, or none without a command. Most agents keep hooks in groups."""
    wanted = {hook.event: hook for hook in hooks if command}
    with section(settings, "hooks", {}) as events:
        for event in dict.fromkeys([*events, *wanted]):
            with section(events, event, []) as listed:
                lists = [group.get("hooks", []) for group in listed] if grouped else [listed]
                ours = [(held, hook) for held in lists for hook in held if _OUR_HOOK.search(hook.get("command", ""))]
                for held, hook in ours[1:] if event in wanted else ours:
                    held.remove(hook)
                    if grouped and not held:
                        listed[:] = [group for group in listed if group.get("hooks") is not held]
                if event in wanted and ours:  # The user may have changed its time-out.
                    ours[0][1]["command"] = command
                elif new := wanted.get(event):
                    entry = {"type": "command", "command": command, "timeout": new.timeout}
                    listed.append(new.matching | ({"hooks": [entry]} if grouped else entry))


def set_mcp_server(settings: Any, table: str, entry: Json | None) -> None:
    ours = settings.get(table, {}).get(SERVER_NAME)
    if entry and ours and "command" in ours:
        # The user may have added to our entry, with a time-out or a list of allowed tools.
        ours.update({field: value for field, value in entry.items() if ours.get(field) != value})
    elif entry and table in settings:
        settings[table][SERVER_NAME] = entry
    elif entry:
        settings[table] = {SERVER_NAME: entry}
    elif ours is not None:
        del settings[table][SERVER_NAME]
        if not settings.get(table):
            settings.pop(table, None)


def set_allowed(rules: list[str], spelling: str, *, wanted: bool) -> None:
    """Add or remove a rule for each read-only tool. `spelling` has `{}` for the tool's name."""
    ours = [spelling.format(tool) for tool in READ_ONLY_TOOLS]
    if wanted:
        rules.extend([rule for rule in ours if rule not in rules])
    else:
        rules[:] = [rule for rule in rules if rule not in ours]


@contextmanager
def section(settings: Any, name: str, empty: Any) -> Iterator[Any]:
    """A part of JSON settings. It is added if something is put in, and removed if all that it held is taken out."""
    part = settings.get(name, empty)
    was_filled = bool(part)
    yield part
    if part:
        settings[name] = part
    elif was_filled:
        del settings[name]


def as_json(content: Json) -> str:
    return json.dumps(content, indent=2) + "\n"


def setting_in(file: Path, *path: str) -> Any:
    """None if it is not set, or the file is no JSON."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        value = json.loads(file.read_bytes())
        for name in path:
            value = value[name]
        return value
    return None
