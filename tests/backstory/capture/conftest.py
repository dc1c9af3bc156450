import json
import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from backstory.client import Client
from backstory.importing.importer import importer_for
from backstory.presenting.citations import whole_sources
from tests.support.installation import BACKSTORY, NOT_INHERITED
from tests.support.timing import PATIENT

AGENTS_VARIABLES = (
    "CLAUDE_",
    "CLINE_",
    "CODEX_",
    "COPILOT_",
    "CURSOR_",
    "GEMINI_",
    "OPENCODE_",
    "PI_",
    "XDG_",
    "APPDATA",
)


class Machine:
    """A developer's machine, with an empty HOME."""

    def __init__(self, folder):
        self.home, self.state = folder / "user", folder / "state"
        self.home.mkdir(parents=True)
        elsewhere = (*NOT_INHERITED, *AGENTS_VARIABLES)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
        self.env |= {"HOME": str(self.home), "BACKSTORY_HOME": str(self.state), **PATIENT}

    def use(self, url, token):
        self.env |= {"BACKSTORY_URL": url, "BACKSTORY_TOKEN": token}

    def run(self, *args, stdin="", cwd=None):
        text = stdin if isinstance(stdin, str) else json.dumps(stdin, default=str)
        command = [BACKSTORY, *map(str, args)]
        return subprocess.run(command, env=self.env, cwd=cwd or self.home, input=text, capture_output=True, text=True)

    def uploaders(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_uploader = "backstory.hooks.uploader" in process.cmdline()
                if is_uploader and process.environ().get("BACKSTORY_HOME") == str(self.state):
                    found.append(process)
        return found


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for uploader in machine.uploaders():
        with suppress(psutil.NoSuchProcess):
            uploader.kill()


@pytest.fixture
def ana(api, machine):
    """The caller whose token the machine uses."""
    caller = api()
    machine.use(caller.url, caller.token)
    return caller


@pytest.fixture
def on_machine(machine, monkeypatch):
    """Puts this process on the machine too."""
    monkeypatch.setenv("BACKSTORY_HOME", str(machine.state))
    monkeypatch.setenv("HOME", str(machine.home))
    for name in [name for name in os.environ if name.startswith(AGENTS_VARIABLES)]:
        monkeypatch.delenv(name)


@pytest.fixture
def import_file(ana, on_machine):
    """Imports within this process, each time as a new run of the command would."""

    def run(path, caller=ana, **options):
        with Client(caller.url, caller.token) as client, importer_for(client, **options) as importer:
            return importer.import_file(path)

    return run


@pytest.fixture
def session_of(ana):
    return lambda uid="s1": ana.sessions("tools/session_get", session_uid=uid).get("session")


@pytest.fixture
def sources_of(session_of):
    """A session's number of events in each edition."""
    return lambda uid="s1": {
        source["source_generation"]: source["events"] for source in (session_of(uid) or {"sources": []})["sources"]
    }


@pytest.fixture
def found(ana):
    """The passages that hold a phrase."""

    def search(phrase):
        ana.settle()
        return [hit["preview"] for hit in ana.search(f'"{phrase}"')["results"]]

    return search


@pytest.fixture
def texts_of(ana):
    """What was said in the latest edition of each session."""

    def read():
        with Client(ana.url, ana.token) as client:
            latest = [whole_sources(session)[-1] for session in client.sessions()]
            said = {each["session_uid"]: [record["record"] for record in client.records(each)] for each in latest}
        return {uid: [record["text"] for record in records if "text" in record] for uid, records in said.items()}

    return read
