"""Writes that survive a power cut."""

import errno
import os
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

if sys.platform != "win32":
    import fcntl


def publish(draft: IO[Any], path: Path) -> None:
    """Close a temporary file, and put it in the place of `path`. After a crash, one or the other is there, whole."""
    draft.flush()
    _sync(draft.fileno())
    draft.close()  # Windows renames no open file
    Path(draft.name).replace(path)
    sync_folder(path.parent)


def write_private(path: Path, text: str) -> None:
    """Replace a file whole, readable by its owner alone."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(text.encode(errors="surrogateescape"))
        publish(draft, path)


def sync_folder(folder: Path) -> None:
    """A file's name is only as durable as its folder."""
    if sys.platform != "win32":  # which can't open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    # A Mac's plain fsync stops at the disk's cache.
    if sys.platform != "win32" and (full_sync := getattr(fcntl, "F_FULLFSYNC", None)):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # as a network share answers
                raise
    os.fsync(descriptor)
