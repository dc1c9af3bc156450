"""Streams the JSON values in a file: its lines, the elements of its outer array, or its one document."""

import codecs
import io
import json
import lzma
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import orjson
import zstandard

from backstory.errors import BackstoryError
from backstory.transcripts.documents import BLOCK_BYTES, values_in

MAX_ITEM_BYTES = 128 << 20
ZIP_IS_ENCRYPTED = 1  # A bit in a member's flags.

Report = Callable[[str], None]


class NotATranscript(BackstoryError):
    """The file is in no format that Backstory reads."""


class BrokenFile(BackstoryError):
    """The file can't be read beyond some point."""


class Item(NamedTuple):
    value: Any
    place: str
    # Both are 0 outside JSON Lines, where a value's position moves whenever the file is saved again.
    byte_start: int = 0
    byte_end: int = 0


@dataclass
class Source:
    """A file, and how far its lines have been read."""

    path: Path
    offset: int = 0
    lines: int = 0
    checksum: int = 0
    has_plain_lines: bool = False

    def items(self, report: Report, advance: Callable[[int], None]) -> Iterator[Item]:
        """Yield what follows `offset`. `advance` is told how many of the file's bytes have been read."""
        if not stat.S_ISREG(mode := self.path.stat().st_mode) and not stat.S_ISDIR(mode):
            raise NotATranscript("it is a pipe or a device, not a file")  # Opening it could wait for ever.
        try:
            with self.path.open("rb", buffering=BLOCK_BYTES) as file:
                for stream in _unpacked(file):
                    for item in self._items_in(stream, report, is_packed=stream is not file):
                        advance(file.tell())
                        yield item
        except (
            zstandard.ZstdError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            NotImplementedError,
        ) as error:
            raise BrokenFile(f"it can't be unpacked ({error})") from None

    def _items_in(self, stream: io.BufferedReader, report: Report, *, is_packed: bool) -> Iterator[Item]:
        if self.has_plain_lines:
            stream.seek(self.offset)
            return self._lines(stream, report)
        if stream.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BrokenFile("it is saved as UTF-16, and JSON has to be UTF-8")
        if stream.peek().startswith(codecs.BOM_UTF8):
            self._move_past(stream.read(len(codecs.BOM_UTF8)))
        head = stream.peek().lstrip()
        ends_lines_with_cr = b"}\r{" in head and b"\n" not in head
        if head.startswith(b"[") or _opens_a_document(head) or ends_lines_with_cr:
            return _documents(stream)
        self.has_plain_lines = not is_packed and bool(head)
        return self._lines(stream, report)

    def _lines(self, stream: io.BufferedReader, report: Report) -> Iterator[Item]:
        while line := stream.readline(MAX_ITEM_BYTES):
            place, start = f"line {self.lines + 1}", self.offset
            if len(line) == MAX_ITEM_BYTES:
                report(f"{place} is longer than {MAX_ITEM_BYTES >> 20} MiB")
                while line and not line.endswith(b"\n"):
                    self._move_past(line)
                    line = stream.readline(BLOCK_BYTES)
                self._move_past(line)
                continue
            content = line.strip(b"\0 \t\r\n")  # A crash can leave a run of zeros.
            try:
                values = [parsed(content)] if content else []
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", str(error)).removesuffix(" starting at").removesuffix(" at")
                if not line.endswith(b"\n"):
                    report(f"{place} is unfinished or not valid JSON ({cause}), and will be read once it is whole")
                    return
                report(f"{place} is not valid JSON ({cause})")
                values = list(_whole_halves(content))
            self._move_past(line)
            for value in values:
                yield Item(value, place, start, start + len(content))

    def _move_past(self, data: bytes) -> None:
        self.offset += len(data)
        self.lines += data.endswith(b"\n")
        self.checksum = zlib.crc32(data, self.checksum)


def parsed(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        return json.loads(line)  # Slower, but it takes the half surrogate pairs that agents leave when they cut text.


def _documents(stream: io.BufferedReader) -> Iterator[Item]:
    number = 1
    try:
        for value in values_in(stream, MAX_ITEM_BYTES):
            yield Item(value, f"item {number}")
            number += 1
    except (ValueError, RecursionError) as error:
        raise BrokenFile(f"it is not valid JSON from item {number} on ({error})") from None


def _unpacked(file: Any) -> Iterator[io.BufferedReader]:
    if file.peek().startswith(zstandard.FRAME_HEADER):
        frames: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        yield io.BufferedReader(frames, BLOCK_BYTES)
    elif file.peek().startswith(b"PK\3\4"):
        has_conversations = False
        for member in _conversations_in(file):
            has_conversations = True
            yield io.BufferedReader(member, BLOCK_BYTES)
        if not has_conversations:
            raise NotATranscript("it is a zip without a conversations.json")
    else:
        yield file


def _conversations_in(file: Any, *, is_nested: bool = False) -> Iterator[Any]:
    """A large export from ChatGPT numbers its files, and the one from OpenAI's privacy portal wraps them in zips."""
    with zipfile.ZipFile(file) as archive:

        def named(pattern: str) -> list[zipfile.ZipInfo]:
            # macOS adds a hidden namesake of each file.
            names = ((PurePosixPath(member.filename.lower()), member) for member in archive.infolist())
            return [member for name, member in names if name.match(pattern) and not name.name.startswith(".")]

        members = named("conversations*.json")
        inner_zips = [] if members or is_nested else named("conversations*.zip") or named("*.zip")
        for member in members or inner_zips:
            if member.flag_bits & ZIP_IS_ENCRYPTED:
                raise BrokenFile("it is encrypted: unpack it with its password, and import the folder")
            with archive.open(member) as content:
                yield from _conversations_in(content, is_nested=True) if inner_zips else [content]


def _opens_a_document(head: bytes) -> bool:
    """Tell an object that is spread over lines from JSON Lines, whose first line may be broken."""
    first, second, *_ = [line.rstrip() for line in head.split(b"\n", 2)] + [b""]
    is_whole_line = second.startswith(b"{") and second.endswith(b"}")
    return first.startswith(b"{") and first.endswith((b"{", b"[", b",")) and b"\n" in head and not is_whole_line


def _whole_halves(line: bytes) -> Iterator[Any]:
    """Rescue what is whole where an agent wrote one record into the middle of another."""
    if (splice := line.rfind(line.partition(b":")[0][:40])) > 0:
        for half in (line[:splice], line[splice:]):
            with suppress(ValueError, RecursionError):
                yield json.loads(half)
