"""Has this user's service manager, systemd or launchd, run `backstory up` from login on."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from backstory.common.durable import write_private
from backstory.errors import BackstoryError
from backstory.machine.home import stack_is_running

RESTART_SECS = 10
STOP_SECS = 30  # `up` gives the roles 8 seconds, and then Postgres 8 more


class ServiceManager(ABC):
    name: str
    definition: Path  # the file that describes the service
    log: str  # where to read what `up` printed

    def install(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start the service, now and at each login, in the place of any that was installed before."""
        self.uninstall()
        try:
            self.definition.parent.mkdir(parents=True, exist_ok=True)
            self._write(command, environment)
            self._start()
        except (BackstoryError, OSError) as error:
            self.uninstall()
            raise BackstoryError(f"The service was not installed: {error}") from None

    def uninstall(self) -> bool:
        """False if there was no service."""
        if not self.is_installed():
            return False
        try:
            self._stop()
        except BackstoryError:
            if self.is_running():
                raise
        self._delete()
        return True

    def is_installed(self) -> bool:
        return self.definition.exists()

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def _write(self, command: Sequence[str], environment: Mapping[str, str]) -> None: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _delete(self) -> None: ...


class Systemd(ServiceManager):
    name = "systemd"
    UNIT = "backstory.service"
    log = "`journalctl --user --unit backstory`"

    def __init__(self) -> None:
        self.definition = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", self.UNIT)
        # Apart from the unit, since `systemctl show` prints that, and settings may hold credentials.
        self._environment_file = self.definition.with_suffix(".env")

    def is_running(self) -> bool:
        return _ask("systemctl", "--user", "is-active", "--quiet", self.UNIT) is not None

    def _write(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        program, *arguments = (_quoted(word).replace("\n", r"\n").replace("%", "%%") for word in command)
        unit = [
            "# Written by `backstory service install`. Run that again to change it.",
            "[Unit]",
            "Description=Backstory, durable memory for AI agents",
            "[Service]",
            f"ExecStart={program} {' '.join(arguments).replace('$', '$$')}",
            f"EnvironmentFile={str(self._environment_file).replace('%', '%%')}",
            "# Only `up` gets the signal, since it stops the other processes in the right order.",
            "KillMode=mixed",
            f"TimeoutStopSec={STOP_SECS}",
            "Restart=on-failure",
            f"RestartSec={RESTART_SECS}",
            "[Install]",
            "WantedBy=default.target",
        ]
        write_private(self.definition, "\n".join(unit) + "\n")
        write_private(
            self._environment_file, "".join(f"{name}={_quoted(text)}\n" for name, text in environment.items())
        )

    def _start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", self.UNIT)

    def _stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.UNIT)

    def _delete(self) -> None:
        self._environment_file.unlink(missing_ok=True)
        self.definition.unlink()
        _ask("systemctl", "--user", "daemon-reload")


class Launchd(ServiceManager):
    name = "launchd"
    LABEL = "backstory"

    def __init__(self) -> None:
        self.definition = Path.home() / "Library/LaunchAgents" / f"{self.LABEL}.plist"
        self.log = str(Path.home() / "Library/Logs/backstory.log")
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.LABEL}"

    def is_running(self) -> bool:
        account = _ask("launchctl", "print", self._target)
        return account is not None and re.findall(r"\bstate = (.+)", account)[:1] in ([], ["running"])

    def _write(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        Path(self.log).parent.mkdir(parents=True, exist_ok=True)
        agent = {
            "Label": self.LABEL,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECS,
            "ExitTimeOut": STOP_SECS,
            "ProcessType": "Interactive",  # or launchd would slow down the searches that agents wait for
            "StandardOutPath": self.log,
            "StandardErrorPath": self.log,
        }
        write_private(self.definition, plistlib.dumps(agent).decode())

    def _start(self) -> None:
        _run("launchctl", "enable", self._target)
        bootstrap = ("launchctl", "bootstrap", self._domain, str(self.definition))
        if _ask(*bootstrap) is None:  # launchd refuses a label that it is still unloading
            _wait_while(lambda: _ask("launchctl", "print", self._target) is not None)
            _run(*bootstrap)

    def _stop(self) -> None:
        was_running = self.is_running()
        _run("launchctl", "bootout", self._target)
        if was_running:  # that may return before the process has ended
            _wait_while(stack_is_running)

    def _delete(self) -> None:
        self.definition.unlink()


def service_manager() -> ServiceManager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def remove_service() -> bool:
    """Stop the service and take it off this machine, leaving the data. False if there was none, as on Windows."""
    return service_manager().uninstall()


def _wait_while(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + STOP_SECS
    while condition() and time.monotonic() < deadline:
        time.sleep(0.1)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise BackstoryError(
            f"there is no {command[0]} on the PATH. Have whatever starts programs here run `backstory up`."
        ) from None
    if done.returncode:
        cause = " ".join(done.stderr.split()) or f"status {done.returncode}"
        raise BackstoryError(f"`{shlex.join(command)}` failed: {cause}")
    return done.stdout


def _ask(*command: str) -> str | None:
    try:
        return _run(*command)
    except BackstoryError:
        return None
