"""What a stack and a deployment have in common: a scratch folder, tokens, and the command line."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import platformdirs
import psutil
import psycopg

from service.grants import Grant, Role
from service.grants.tokens import TokenFile
from tests.support.caller import Caller
from tests.support.waiting import wait_until

BACKSTORY = str(Path(sys.executable).with_name("backstory"))
ALL_ROLES = tuple(role.value for role in Role)
NOT_INHERITED = ("BACKSTORY_", "AGENTIHOOKS_", "XDG_", "CLAUDE", "CODEX_")
# Taken before any test changes HOME, so that scratch homes download nothing twice.
DOWNLOAD_CACHES = {
    "HF_HOME": str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface"),
    "RATTLER_CACHE_DIR": str(platformdirs.user_cache_path("rattler") / "cache"),
}
# A port stays unused for seconds before its server starts. These lie below those that the system hands out,
# and each process of the test run has its own, so nobody else takes one meanwhile.
_PORTS = itertools.cycle(range(20_000 + os.getpid() % 120, 32_000, 120))


def free_port():
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False)
    except httpx.TransportError:
        return None


class Installation:
    def __init__(self, corpus):
        # Not under pytest's own folder, which is closed to the user that Postgres runs as under root.
        self.folder = Path(tempfile.mkdtemp(prefix="backstory-test-", dir="/tmp")).resolve()
        self.folder.chmod(0o711)
        self.user_home = self.folder / "user"
        self.user_home.mkdir()
        self.temporary = self.folder / "tmp"  # a process that is killed leaves its files behind
        self.temporary.mkdir()
        self.temporary.chmod(0o1777)
        self.home = self.folder / "home"
        self.objects, self.export_root = self.home / "objects", self.home / "exports"
        self.token_file = self.home / "tokens.json"
        self.corpus = corpus
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {}  # for every command and server started from now on
        self._callers = []
        self._processes = []

    def token(self, principal="ana", corpus=None, projects=("*",), roles=ALL_ROLES):
        grant = Grant(principal, corpus or self.corpus, tuple(projects), frozenset(map(Role, roles)))
        return TokenFile(self.token_file).create(grant)

    def api(self, principal="ana", projects=("*",), roles=ALL_ROLES, corpus=None):
        corpus = corpus or self.corpus
        self._callers.append(Caller(self.url, self.token(principal, corpus, projects, roles), corpus, principal))
        return self._callers[-1]

    def sql(self, statement, params=None):
        """Run one statement in the catalog, and return its rows as tuples."""
        with psycopg.connect(self.catalog_url, autocommit=True) as connection:
            cursor = connection.execute(statement, params)
            return cursor.fetchall() if cursor.description else []

    def environment(self, env=None):
        """A value of None in `env` unsets that variable."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        scratch = {"HOME": self.user_home, "BACKSTORY_HOME": self.home, "TMPDIR": self.temporary}
        merged = DOWNLOAD_CACHES | inherited | scratch | self.env | (env or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def run(self, *args, token=None, env=None, input="", cwd=None, timeout=120):
        """Run `backstory ...` to its end, as a user with an empty HOME."""
        credentials = {"BACKSTORY_URL": self.url, "BACKSTORY_TOKEN": token} if token else {}
        return subprocess.run(
            [BACKSTORY, *map(str, args)],
            env=self.environment(credentials | (env or {})),
            input=input,
            cwd=cwd or self.user_home,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def spawn(self, command, env=None, cwd=None):
        """Start a server. `.log` is the path of its output."""
        log = self.folder / f"process-{len(self._processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                env=self.environment(env),
                cwd=cwd or self.user_home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._processes.append(process)
        return process

    def wait_for(self, process, predicate, timeout=60, interval=0.03):
        def holds():
            assert process.poll() is None, process.log.read_text()
            return predicate()

        return wait_until(holds, timeout, interval)

    def close_callers(self):
        while self._callers:
            self._callers.pop().http.close()

    def close(self):
        self.close_callers()
        for process in self._processes:
            kill_tree(process)
        shutil.rmtree(self.folder, ignore_errors=True)


def family(process):
    """A running process and all its descendants."""
    if process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def signal_tree(process, number):
    for member in family(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.send_signal(number)


def kill_tree(process):
    signal_tree(process, signal.SIGKILL)
    process.wait()
