"""Makes sure that what answers on a port is our own process, since users are about to send it their tokens."""

import contextlib
import http.client
import socket
from dataclasses import dataclass

import psutil

from workers.supervisor import Child, StartError


def reachable_host(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


@dataclass(frozen=True)
class Port:
    host: str
    number: int
    option: str  # with which the user chooses another

    def require_free(self) -> None:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            socket.create_server((self.host, self.number), family=family).close()
        except OSError as error:
            raise self._unusable(error.strerror) from None

    def is_served_by(self, child: Child, health_path: str) -> bool:
        """False while the child is starting. Raises StartError if another process has taken the port."""
        connection = http.client.HTTPConnection(reachable_host(self.host), self.number, timeout=5)
        with contextlib.closing(connection):
            try:
                connection.connect()
                # Only now is it certain that somebody listens, so if the child doesn't, a stranger does.
                if not self._is_held_by(child):
                    raise self._unusable("another process has taken it")
                connection.request("GET", health_path)
                return connection.getresponse().status == http.HTTPStatus.OK
            except (OSError, http.client.HTTPException, psutil.NoSuchProcess):
                return False

    def _is_held_by(self, child: Child) -> bool:
        sockets = psutil.Process(child.pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN and each.laddr[1:] == (self.number,) for each in sockets)

    def _unusable(self, cause: str | None) -> StartError:
        return StartError(f"Can't listen on {self.host}:{self.number} ({cause}). Choose another with {self.option}.")
