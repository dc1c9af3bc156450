"""The edits that connect an agent, or disconnect it."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from backstory.connecting.agent import Agent, Launch
from backstory.connecting.entries import as_json
from backstory.connecting.settings_files import Edit, edit_of
from backstory.errors import BackstoryError
from backstory.machine.home import home_folder

# By its full path, as an agent's PATH seldom has our virtual environment. -P keeps the agent's folder off sys.path.
BACKSTORY = (sys.executable, "-P", "-m", "backstory")

# BACKSTORY_URL and BACKSTORY_TOKEN, for an agent that does not use the same ones as every command. Most have none.
OwnServer = dict[str, str]


def is_installed(agent: Agent) -> bool:
    return agent.folder().is_dir() or any(map(shutil.which, agent.programs))


def is_connected(agent: Agent) -> bool:
    return bool(edits_to_disconnect(agent))


def launch_of(agent: Agent, server: OwnServer) -> Launch:
    # The home is always named: an agent may pass on none of the variables by which we would find it.
    hook = [*BACKSTORY, "hook", "--home", str(home_folder())]
    if server:  # On the command line, the token would show in every process listing.
        hook += ["--server", str(server_file(agent))]
    if agent.has_own_dialect:
        hook += ["--agent", agent.name]
    return Launch(hook, [*BACKSTORY, "mcp"], server | {"BACKSTORY_HOME": str(home_folder())})


def edits_to_connect(agent: Agent, server: OwnServer) -> list[Edit]:
    return _edits(agent, launch_of(agent, server), server)


def edits_to_disconnect(agent: Agent) -> list[Edit]:
    return _edits(agent, None, {})


def save(agent: Agent, edits: list[Edit], token: str | None = None) -> None:
    for edit in edits:
        edit.save(private=bool(token and token in edit.after))
        with suppress(OSError):  # The first folder that is not empty ends it.
            for folder in () if edit.after else edit.path.parents:
                if agent.folder() in folder.parents:
                    folder.rmdir()


def server_file(agent: Agent) -> Path:
    return home_folder() / f"{agent.name}-server.json"


def own_server_of(agent: Agent) -> OwnServer:
    try:
        return dict(json.loads(server_file(agent).read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise BackstoryError(f"{server_file(agent)} can't be read ({error}). Mend or delete it.") from None


def _edits(agent: Agent, launch: Launch | None, server: OwnServer) -> list[Edit]:
    changes = {server_file(agent): as_json(server) if server else ""} | agent.changes(launch)
    return [edit for path, change in changes.items() if (edit := edit_of(path, change))]
