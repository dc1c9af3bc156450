"""Single roles, started one by one against a fresh database and a Redis of their own."""

import contextlib
import signal
import uuid

import psycopg
import redis

from tests.support.installation import BACKSTORY, Installation, answers, kill_tree, signal_tree
from workers.embedded import broker


class Deployment(Installation):
    """Redis runs from the start. `kill`, `stop` and `signal` take a role's name, or a process that `start` returned."""

    def __init__(self, stack, corpus):
        super().__init__(corpus)
        self._stack = stack
        self._roles = []
        self._databases = []
        self.programs = stack.programs
        self.objects.mkdir(parents=True)
        self.export_root.mkdir()
        self.catalog_url = self.new_database()
        self.redis_socket = self.folder / "redis.sock"
        self.broker_url = broker.socket_url(self.redis_socket)
        self.redis = redis.Redis(unix_socket_path=str(self.redis_socket))
        self.env = {
            "BACKSTORY_CATALOG": self.catalog_url,
            "BACKSTORY_BROKER": self.broker_url,
            "BACKSTORY_OBJECTS": self.objects,
            "BACKSTORY_TOKENS": self.token_file,
            "BACKSTORY_EXPORT_ROOT": self.export_root,
            "BACKSTORY_HOST": "127.0.0.1",
            "BACKSTORY_PORT": self.port,
            "BACKSTORY_API_WORKERS": 1,
        }
        self.start("redis")

    def new_database(self, vector=True):
        """Return the URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self._stack.sql(f"CREATE DATABASE {name}")
        self._databases.append(name)
        url = self._stack.catalog_url.replace("/backstory?", f"/{name}?")
        if vector:
            with psycopg.connect(url) as connection:
                connection.execute("CREATE EXTENSION vector")
        return url

    def start(self, role, *args, env=None, wait=True):
        """Start `api`, `worker`, `beat`, `flower` or `redis`. With `wait`, the API and Redis answer on return."""
        if role == "redis":
            options = ["--port", "0", "--unixsocket", self.redis_socket, "--save", ""]
            process = self.spawn([self.programs / "redis-server", *options], {"LC_ALL": "C"})
        else:
            process = self.spawn([BACKSTORY, role, *args], env)
        self._roles.append((role, process))
        if wait and role == "redis":
            self.wait_for(process, lambda: broker.answers(self.redis_socket))
        if wait and role == "api":
            port = self.environment(env)["BACKSTORY_PORT"]
            self.wait_for(process, lambda: answers(f"http://127.0.0.1:{port}/healthz"))
        return process

    def kill(self, which):
        """SIGKILL, to its children too."""
        for process in self._find(which):
            kill_tree(process)

    def stop(self, which):
        """SIGTERM, and wait for the end."""
        for process in self._find(which):
            process.terminate()
            process.wait(45)

    def signal(self, which, number=signal.SIGSTOP):
        """Signal it and its children: SIGSTOP freezes, SIGCONT thaws."""
        for process in self._find(which):
            signal_tree(process, number)

    @contextlib.contextmanager
    def catalog_outage(self):
        """Postgres drops this deployment's connections, and refuses new ones."""
        name = self._databases[0]
        self._stack.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        self._stack.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        try:
            yield
        finally:
            self._stack.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def logs(self):
        return "".join(process.log.read_text() for process in self._processes)

    def close(self):
        self.redis.close()
        super().close()
        for name in self._databases:
            self._stack.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def _find(self, which):
        found = [process for role, process in self._roles if which in (role, process)]
        assert found, f"{which} was never started"
        return found
