"""The embedded Postgres."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg

from backstory.common.durable import sync_folder
from service.foundation.settings import SettingsError
from workers.processes import call_in_child, execute
from workers.supervisor import Child, StartError, is_alive

MAJOR = 18  # for new data; existing data keeps the version that its PG_VERSION file records
ROLE = DATABASE = "backstory"
UNPRIVILEGED_USER = "nobody"
DRAFT = ".initdb"
WAL_FILE_MB = 4
OPTIONS = {
    "listen_addresses": "",
    "port": 5432,  # only names the socket
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": 200,
    "shared_buffers": "512MB",  # takes memory only as it fills
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    # The log would otherwise be the largest thing in the home after an import, and stay so.
    "max_wal_size": "32MB",
    "min_wal_size": "32MB",
    "wal_recycle": "off",
    "checkpoint_warning": 0,
    "wal_compression": "lz4",
    "default_toast_compression": "lz4",  # several times quicker than the built-in one
    "random_page_cost": 1.1,
    "jit": "off",  # compiling takes longer than our queries do
    "timezone": "UTC",
    "log_timezone": "UTC",
    # Statements and error details quote what users stored.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
if os.uname().sysname == "Darwin":
    OPTIONS["wal_sync_method"] = "fsync_writethrough"  # a Mac's plain fsync stops at the disk's cache


def socket_url(sockets: Path | str, database: str = DATABASE) -> str:
    return f"postgresql://{ROLE}@/{database}?host={quote(str(sockets))}&port={OPTIONS['port']}"


@dataclass(frozen=True)
class EmbeddedPostgres:
    folder: Path

    def check_folder(self) -> None:
        if self.folder.is_file():
            with self.folder.open("rb") as file:
                kind = "a SQLite file" if file.read(15) == b"SQLite format 3" else "a file"
            raise SettingsError(
                f"BACKSTORY_CATALOG: {self.folder} is {kind}. Backstory keeps its catalog in Postgres: "
                "name a folder for the embedded one, or a postgresql:// URL."
            )
        names = {entry.name for entry in self.folder.glob("*")} - {"lost+found"}
        if names and not names & {"PG_VERSION", DRAFT}:
            raise SettingsError(f"BACKSTORY_CATALOG: {self.folder} is neither empty nor a Postgres folder.")

    @property
    def exists(self) -> bool:
        return (self.folder / "PG_VERSION").exists()

    @property
    def major(self) -> int:
        return int((self.folder / "PG_VERSION").read_text()) if self.exists else MAJOR

    @property
    def user(self) -> pwd.struct_passwd | None:
        """Whom to run as, since Postgres refuses root: the data's owner, if it has one."""
        if os.geteuid() != 0:
            return None
        try:
            owner = pwd.getpwuid(self.folder.stat().st_uid)
        except (FileNotFoundError, KeyError):
            owner = None
        return owner if owner and owner.pw_uid else pwd.getpwnam(UNPRIVILEGED_USER)

    def running_url(self) -> str | None:
        """The URL of the server that has this folder open, from the lock file that Postgres keeps there."""
        lines = self._lock_lines()
        return socket_url(lines[4]) if len(lines) > 4 and _is_postgres(int(lines[0])) else None

    def check_reach(self, folder: Path) -> None:
        """Refuse a folder that Postgres's user can't enter."""
        if not (user := self.user):
            return

        def can_enter(path: Path) -> bool:
            return call_in_child(lambda: sys.exit(not os.access(path, os.X_OK)), user=user)

        if not can_enter(folder):
            barrier = next(path for path in (*reversed(folder.parents), folder) if not can_enter(path))
            raise StartError(
                f"Postgres won't run as root, and its user, {user.pw_name}, can't enter {barrier}. "
                "Choose a folder outside it, allow it with `chmod o+x`, or run as another user."
            )

    def prepare(self, programs: Path, sockets: Path) -> None:
        """Get the folders ready for the server, and create its data on first use."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        for folder in (self.folder, sockets):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)
        if user := self.user:
            _hand_over(self.folder, user)
            _hand_over(sockets, user)
        self.check_reach(self.folder)
        if not self.exists:
            self._create(programs)
        elif (lines := self._lock_lines()) and not _is_postgres(int(lines[0])):
            # Postgres would take a zombie, or a stranger that now has the pid, for a running server.
            (self.folder / "postmaster.pid").unlink()

    def child(self, programs: Path, sockets: Path) -> Child:
        options = [f"--{name}={value}" for name, value in OPTIONS.items()]
        fast_shutdown = signal.SIGINT
        return Child(
            "postgres",
            lambda: execute(programs / "postgres", "-D", self.folder, "-k", sockets, *options),
            user=self.user,
            stop_signal=fast_shutdown,
            orphan_signal=fast_shutdown,
            is_server=True,
        )

    def _lock_lines(self) -> list[str]:
        try:
            return (self.folder / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _create(self, programs: Path) -> None:
        """PG_VERSION arrives last, so an interrupted first start is simply done again."""
        draft = self.folder / DRAFT
        if draft.exists():
            for entry in self.folder.iterdir():
                if entry.name != "lost+found":
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        # No password is needed, because only this user can enter the socket's folder.
        options = [f"--username={ROLE}", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        options += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8", f"--wal-segsize={WAL_FILE_MB}"]
        command = [str(programs / "initdb"), "-D", str(draft), *options]

        def initdb() -> None:
            raise SystemExit(subprocess.call(command, stdout=subprocess.DEVNULL, cwd="/", env={}))

        if not call_in_child(initdb, user=self.user):
            raise StartError(f"Postgres couldn't create its data in {self.folder}.")
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == "PG_VERSION"):
            entry.rename(self.folder / entry.name)
        draft.rmdir()
        sync_folder(self.folder)  # or after a power cut, the data could be taken for an interrupted start's


def create_database(sockets: Path) -> bool:
    """Create our database if it is missing. False while the server isn't answering."""
    try:
        connection = psycopg.connect(socket_url(sockets, "postgres"), autocommit=True)
    except psycopg.OperationalError:
        return False
    with connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [DATABASE]).fetchone():
            connection.execute(f"CREATE DATABASE {DATABASE}")
    return True


def _is_postgres(pid: int) -> bool:
    try:
        process = psutil.Process(abs(pid))  # negative for a single-user server
        return is_alive(process) and process.name() == "postgres"
    except psutil.NoSuchProcess:
        return False


def _hand_over(folder: Path, user: pwd.struct_passwd) -> None:
    if folder.stat().st_uid != user.pw_uid:
        for path in (*folder.rglob("*"), folder):
            os.lchown(path, user.pw_uid, user.pw_gid)
