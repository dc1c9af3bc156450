"""Starts whichever of Postgres and Redis the settings don't name."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from service.foundation.settings import Settings
from workers.embedded import broker, postgres
from workers.embedded.programs import ensure_programs
from workers.supervisor import Supervisor

# A socket's whole path may have 103 bytes on macOS and 107 on Linux, and it goes into URLs and Postgres's options.
FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,75}", re.ASCII)


@contextlib.contextmanager
def socket_folder(home: Path) -> Iterator[Path]:
    folder = home / "run"
    if folder.is_symlink():  # left by a stack that was killed
        shutil.rmtree(folder.readlink(), ignore_errors=True)
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if FIT_FOR_SOCKETS.fullmatch(str(folder)):
        folder.mkdir()
        actual = folder
    else:
        actual = Path(tempfile.mkdtemp(prefix="backstory-", dir="/tmp"))
        folder.symlink_to(actual)
    actual.chmod(0o711)  # each server has a private folder inside
    try:
        yield actual
    finally:
        shutil.rmtree(actual, ignore_errors=True)
        folder.unlink(missing_ok=True)


@dataclass
class Servers:
    home: Path
    sockets: Path
    database: postgres.EmbeddedPostgres | None
    needs_broker: bool

    @classmethod
    def needed_by(cls, settings: Settings, home: Path, sockets: Path) -> "Servers":
        database = None
        if "://" not in settings.catalog:
            database = postgres.EmbeddedPostgres(Path(settings.catalog or home / "postgres").expanduser().absolute())
            database.check_folder()
        return cls(home, sockets, database, needs_broker=not settings.broker)

    @property
    def postgres_sockets(self) -> Path:
        return self.sockets / "postgres"

    @property
    def redis_socket(self) -> Path:
        return self.sockets / "redis" / "socket"

    def complete(self, settings: Settings) -> Settings:
        return replace(
            settings,
            catalog=postgres.socket_url(self.postgres_sockets) if self.database else settings.catalog,
            broker=settings.broker or broker.socket_url(self.redis_socket),
        )

    def start(self, supervisor: Supervisor, report: Callable[[str], object]) -> None:
        if not (self.database or self.needs_broker):
            return
        if self.database:
            self.database.check_reach(self.home)
        major = self.database.major if self.database else postgres.MAJOR
        programs = ensure_programs(self.home / "programs", major, report)
        if self.database:
            if not self.database.exists:
                report(f"Creating the database in {self.database.folder}")
            self.database.prepare(programs, self.postgres_sockets)
            supervisor.start(self.database.child(programs, self.postgres_sockets))
        if self.needs_broker:
            self.redis_socket.parent.mkdir(mode=0o700)
            supervisor.start(broker.child(programs, self.redis_socket))

    def wait(self, supervisor: Supervisor) -> None:
        if self.database:
            supervisor.wait_until(lambda: postgres.create_database(self.postgres_sockets), "Postgres didn't answer")
        if self.needs_broker:
            supervisor.wait_until(lambda: broker.answers(self.redis_socket), "Redis didn't answer")
