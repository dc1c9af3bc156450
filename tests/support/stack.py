"""A real `backstory up` in a scratch home."""

import json

from tests.support.installation import BACKSTORY, Installation

FIRST_START_SECS = 170  # it may download the servers and the model


class Stack(Installation):
    def __init__(self, corpus="local"):
        super().__init__(corpus)
        self.process = None

    def start(self, *args, env=None, cwd=None):
        self.process = self.spawn([BACKSTORY, "up", "--port", self.port, *args], env, cwd)
        self.wait_for(self.process, lambda: "Backstory is ready" in self.process.log.read_text(), FIRST_START_SECS)
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(30)

    @property
    def catalog_url(self):
        return self._setting("CATALOG")

    @property
    def broker_url(self):
        return self._setting("BROKER")

    @property
    def programs(self):
        """The folder of pg_dump, redis-server and the rest."""
        return self.home / "programs" / "bin"

    def pid(self, name):
        """Of a child: `postgres`, `redis`, `api`, `beat`, `worker-flush` and so on. None while it is down."""
        return json.loads((self.home / "logs" / "processes.json").read_text()).get(name, {}).get("pid")

    def logs(self):
        return "".join(path.read_text() for path in sorted((self.home / "logs").glob("*.log")))

    def close(self):
        self.close_callers()
        try:
            if self.process:
                self.stop()
        finally:
            super().close()

    def _setting(self, name):
        return json.loads((self.home / "stack.json").read_text())["settings"][f"BACKSTORY_{name}"]
