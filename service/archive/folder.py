"""The files under OBJECTS. docs/archive.md describes their layout and format."""

import hashlib
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import orjson
import zstandard

from backstory.common.durable import publish, sync_folder
from service.foundation.content import Json, canonical_json
from service.grants.end_users import uid_once_erased

SESSIONS, MANIFESTS, ERASED = "sessions", "manifests", "erased"
_UNFINISHED = ".unfinished-"
_KEY = "[0-9a-f]" * 64
_OBJECT = re.compile(r"(?P<number>\d{6,})-(?P<digest>[0-9a-f]{64})\.jsonl\.zst")


class ArchiveFault(Exception):
    """The message is shown to operators, and quotes no record."""


@dataclass(frozen=True)
class SessionFolder:
    root: Path
    key: str  # a hash, so that no id can steer a path

    @classmethod
    def of(cls, root: Path, corpus: str, session_uid: str, namespace: str = "") -> Self:
        name = [corpus, uid_once_erased(session_uid, namespace), namespace] if namespace else [corpus, session_uid]
        return cls(root, hashlib.sha256(canonical_json(name).encode()).hexdigest())

    @classmethod
    def of_session(cls, root: Path, session: Json) -> Self:
        return cls.of(root, session["corpus"], session["uid"], session["namespace"])

    @property
    def path(self) -> Path:
        return self.root / SESSIONS / self.key[:2] / self.key

    @property
    def tombstone(self) -> Path:
        """Apart from the objects, so that putting an older copy of them back leaves it in place."""
        return self.root / ERASED / f"{self.key}.json"

    @property
    def manifest(self) -> Path:
        """Apart from the objects for the same reason."""
        return self.root / MANIFESTS / self.key[:2] / f"{self.key}.json"

    def read_manifest(self) -> Json | None:
        """None if it is missing or damaged."""
        try:
            manifest = orjson.loads(self.manifest.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return manifest if isinstance(manifest, dict) and "objects" in manifest else None

    def write_manifest(self, manifest: Json) -> None:
        _write_json(self.manifest, manifest)

    def objects(self) -> list[Path]:
        """Oldest first."""
        found = list(self.path.iterdir()) if self.path.exists() else []
        return sorted((path for path in found if _OBJECT.fullmatch(path.name)), key=number_of)

    def seal(self, number: int, lines: Iterable[Json], *, expected_name: str | None = None) -> str:
        """Write an object durably and return its name, which holds the SHA-256 of its lines."""
        digest = hashlib.sha256()
        with _unfinished(self.path) as file:
            with zstandard.ZstdCompressor(write_checksum=True).stream_writer(file, closefd=False) as compressed:
                for line in lines:
                    encoded = orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
                    digest.update(encoded)
                    compressed.write(encoded)
            name = f"{number:06}-{digest.hexdigest()}.jsonl.zst"
            if expected_name not in (None, name):
                raise ArchiveFault("the catalog's records are no longer those that were sealed")
            publish(file, self.path / name)
        # Erasure writes the tombstone and then clears the folder. Looking afterwards catches it even if the lock
        # that keeps the two apart was lost with its connection.
        if self.tombstone.exists():
            self._clear()
            raise ArchiveFault("a session has a tombstone, but is not erased in the catalog")
        return name

    def erase(self, identity: Json) -> int:
        """Leave a tombstone, and return how many objects went."""
        _write_json(self.tombstone, identity)
        return self._clear()

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        sync_folder(self.path)

    def remove_unfinished(self) -> None:
        """What a writer that was killed has left."""
        for path in self.path.glob(f"{_UNFINISHED}*"):
            self.remove(path.name)

    def _clear(self) -> int:
        count = len(self.objects())
        self.manifest.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)
            sync_folder(self.path.parent)
        return count


def session_folders(root: Path) -> list[SessionFolder]:
    """Every one that has objects, a manifest or a tombstone."""
    patterns = f"{SESSIONS}/*/{_KEY}", f"{MANIFESTS}/*/{_KEY}.json", f"{ERASED}/{_KEY}.json"
    keys = {path.stem for pattern in patterns for path in root.glob(pattern)}
    return [SessionFolder(root, key) for key in sorted(keys)]


def number_of(path: Path) -> int:
    return int(path.name.partition("-")[0])


def fault_of(path: Path) -> str | None:
    """`missing`, `damaged`, or None if the object is whole."""
    try:
        with path.open("rb") as file, zstandard.ZstdDecompressor().stream_reader(file) as plain:
            digest = hashlib.file_digest(io.BufferedReader(plain), "sha256").hexdigest()
    except FileNotFoundError:
        return "missing"
    except zstandard.ZstdError:
        return "damaged"
    return None if path.name.endswith(f"-{digest}.jsonl.zst") else "damaged"


def read_lines(path: Path) -> Iterator[Json]:
    """Of an object that is known to be whole."""
    with path.open("rb") as file, zstandard.ZstdDecompressor().stream_reader(file) as plain:
        yield from map(orjson.loads, io.BufferedReader(plain))


def _write_json(path: Path, value: Json) -> None:
    with _unfinished(path.parent) as file:
        file.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))
        publish(file, path)


@contextmanager
def _unfinished(folder: Path) -> Iterator[IO[bytes]]:
    _make_folder(folder)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=_UNFINISHED, delete=False) as file:
        try:
            yield file
        finally:
            Path(file.name).unlink(missing_ok=True)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)
