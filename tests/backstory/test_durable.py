import errno
import fcntl
import os

import pytest

from backstory.common.durable import write_private
from service.grants import Grant, Role
from service.grants.tokens import TokenFile


@pytest.fixture
def mac(monkeypatch):
    """Lists the inodes that reach the disk, and those that reach only its cache."""

    class Disk:
        def __init__(self):
            self.written, self.cached, self.refusal = [], [], None

        def fcntl(self, descriptor, command):
            assert command == fcntl.F_FULLFSYNC
            if self.refusal:
                raise OSError(self.refusal, os.strerror(self.refusal))
            self.written.append(os.fstat(descriptor).st_ino)

    disk = Disk()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", disk.fcntl)
    monkeypatch.setattr(os, "fsync", lambda descriptor: disk.cached.append(os.fstat(descriptor).st_ino))
    return disk


def test_a_token_and_then_its_files_name_reach_a_macs_disk(mac, tmp_path):
    TokenFile(tmp_path / "tokens.json").create(Grant("ana", "team", ("*",), frozenset(Role)))

    assert (mac.written, mac.cached) == ([(tmp_path / "tokens.json").stat().st_ino, tmp_path.stat().st_ino], [])


def test_a_network_share_gets_the_sync_that_it_has(mac, tmp_path):
    mac.refusal = errno.ENOTSUP

    write_private(tmp_path / "file", "text")

    assert mac.cached == [(tmp_path / "file").stat().st_ino, tmp_path.stat().st_ino]


def test_a_failing_disk_is_reported_and_the_old_file_stays(mac, tmp_path):
    write_private(tmp_path / "file", "old")
    mac.refusal = errno.EIO

    with pytest.raises(OSError, match="Input/output"):
        write_private(tmp_path / "file", "new")
    assert (tmp_path / "file").read_text() == "old"
