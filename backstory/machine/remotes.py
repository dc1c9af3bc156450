"""Reduces every spelling of a git remote to `host/path`."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path

MAX_INCLUDE_DEPTH = 4

_REMOTE_URL = re.compile(
    r"""(?P<scheme>[\w+]+):// (?:.*@)? (?P<host>[^/:@]+) (?::\d*)? / (?P<path>[^?\#]+) .*
      | (?:[^/]*@)? (?P<ssh_host>[^/:@]{2,}) : (?!//) (?P<ssh_path>.+)""",
    re.VERBOSE,
)
# Where the large hosts take SSH on the port of HTTPS.
_SAME_HOST = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}


def normalised_remote(url: str) -> str | None:
    """Credentials are no part of it. A local path is no remote."""
    if not (match := _REMOTE_URL.fullmatch(url)):
        return None
    host = match["host"] or match["ssh_host"]
    if "ssh" in (match["scheme"] or "ssh"):
        host = _behind_alias(host)
    path = (match["path"] or match["ssh_path"]).strip("/").removesuffix(".git")
    return f"{host}/{path}".lower()


def _behind_alias(host: str) -> str:
    real = (_configured_host_name(host) or host).lower()
    real = _SAME_HOST.get(real, real)
    # A real name that SSH is told to reach by an address or a tunnel is still the name that teammates use.
    is_real_name = "." in host and host.rpartition(".")[2].isalpha() and real not in host.lower()
    return host if is_real_name and real not in _SAME_HOST.values() else real


def _configured_host_name(host: str) -> str | None:
    """Read from the user's SSH settings. Asking `ssh -G` would run their `Match exec` commands, in every hook."""
    applies = True
    for keyword, values in _ssh_settings(Path.home() / ".ssh/config"):
        if keyword in ("host", "match"):
            matching = [value for value in values if fnmatchcase(host.lower(), value.removeprefix("!").lower())]
            applies = keyword == "host" and bool(matching) and not any(value.startswith("!") for value in matching)
        elif keyword == "hostname" and applies and values:
            return values[0].replace("%h", host)
    return None


def _ssh_settings(file: Path, depth: int = 0) -> Iterator[tuple[str, list[str]]]:
    try:
        lines = file.read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return
    for words in filter(None, (re.findall(r'[^\s="]+', line.partition("#")[0]) for line in lines)):
        keyword, values = words[0].lower(), words[1:]
        yield keyword, values
        for value in values if keyword == "include" and depth < MAX_INCLUDE_DEPTH else ():
            pattern = Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises for a user that is unknown)
            for included in sorted(glob(str(pattern), root_dir=Path.home() / ".ssh")):  # noqa: PTH207 (it may be absolute)
                yield from _ssh_settings(Path.home() / ".ssh" / included, depth + 1)
