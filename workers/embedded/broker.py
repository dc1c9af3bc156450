"""The embedded Redis. It keeps nothing on disk: the jobs are in Postgres, and beat publishes them again."""

import socket
from pathlib import Path

from workers.processes import execute
from workers.supervisor import Child


def socket_url(path: Path) -> str:
    return f"redis+socket://{path}"


def child(programs: Path, path: Path) -> Child:
    options = ["--port", "0", "--unixsocket", str(path), "--unixsocketperm", "700", "--save", ""]
    return Child("redis", lambda: execute(programs / "redis-server", *options), is_server=True)


def answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
