"""How much of a file has been sent, in the file's own bytes, which no change to readers or redaction can alter."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from backstory.transcripts.databases import log_of
from backstory.transcripts.documents import BLOCK_BYTES

PACKED = (".zst", ".zip")


class Coverage(NamedTuple):
    size: int
    checksum: int | None  # The first release noted none for a file that isn't plain JSON Lines.

    @classmethod
    def of(cls, path: Path, limit: int | None = None) -> "Coverage":
        """The whole file, or its first `limit` bytes. Codex compresses old files, so it goes by what is inside."""
        size = checksum = 0
        with path.open("rb") as file:
            is_compressed = file.peek().startswith(zstandard.FRAME_HEADER)
            unpack = zstandard.ZstdDecompressor().stream_reader
            stream: IO[bytes] = unpack(file, read_across_frames=True) if is_compressed else file
            try:
                while block := stream.read(BLOCK_BYTES if limit is None else min(BLOCK_BYTES, limit - size)):
                    size, checksum = size + len(block), zlib.crc32(block, checksum)
            except zstandard.ZstdError:  # It is reported when the records are read.
                pass
        return cls(size, checksum)

    def begins(self, path: Path) -> bool:
        return self.checksum is not None and Coverage.of(path, self.size) == self

    def is_all_of(self, path: Path) -> bool:
        if self.checksum is None:  # Almost any change to a compressed file changes its size.
            return path.suffix in PACKED and path.stat().st_size == self.size
        return Coverage.of(path, self.size + 1) == self


def stamp_of(path: Path) -> str:
    """While it stays the same, the file need not be opened."""
    status = path.stat()
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    with suppress(OSError):  # Only a database has a log, and reading one may leave an empty log behind.
        if ".json" not in path.name and (log := log_of(path.resolve()).stat()).st_size:
            return f"{stamp} {log.st_size} {log.st_mtime_ns}"
    return stamp
