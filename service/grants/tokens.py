"""The token file: SHA-256 digests of bearer tokens, each mapped to its grant."""

import hashlib
import json
import logging
import os
import re
import secrets
import tempfile
from pathlib import Path

from filelock import FileLock
from marshmallow import Schema, ValidationError, fields, validate

from backstory.common.durable import publish
from service.foundation.settings import PREFIX, SettingsError
from service.foundation.validation import Identifier, describe_errors
from service.grants.end_users import JOINT
from service.grants.grant import Grant, Role

log = logging.getLogger(__name__)

SHORTEST_PREFIX = 6


class GrantSchema(Schema):
    principal = Identifier(
        required=True, validate=validate.ContainsNoneOf(JOINT, error=f"Can't hold {JOINT}, which marks an end user.")
    )
    corpus = Identifier(required=True)
    projects = fields.List(Identifier(), required=True)
    roles = fields.List(fields.String(validate=validate.OneOf(list(Role))), load_default=["read", "write"])


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class TokenFile:
    """Listing, creating and revoking raise SettingsError for a file, or a request, that they can't use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached: tuple[object, dict[str, Grant]] = (None, {})

    def find(self, token: str) -> Grant | None:
        """Rereads the file when it has changed. A broken file admits nobody: it may have been a revocation."""
        try:
            stat = self.path.stat()
            stamp: object = (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
        except OSError:
            stamp = "missing"
        if stamp != self._cached[0]:
            try:
                self._cached = (stamp, self.list())
            except SettingsError as error:
                log.error("Every token is refused until this is mended. %s", error)
                self._cached = (stamp, {})
        return self._cached[1].get(digest_of(token))

    def admits_others_than(self, caller: Grant) -> bool:
        """To the caller's corpus. It goes by the file as it was at the last `find`."""
        grants = (grant for grant in self._cached[1].values() if grant.corpus == caller.corpus)
        return any(grant.principal != caller.principal for grant in grants)

    def list(self) -> dict[str, Grant]:
        try:
            entries = json.loads(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise self._fault(f"can't be read: {error}") from None
        if not isinstance(entries, dict) or not all(re.fullmatch("[0-9a-fA-F]{64}", key) for key in entries):
            raise self._fault("must be a JSON object whose keys are SHA-256 hex digests of tokens.")
        return {digest.lower(): self._checked(entry, f"entry {digest[:12]}") for digest, entry in entries.items()}

    def create(self, grant: Grant) -> str:
        token = f"bst_{secrets.token_urlsafe(32)}"
        checked = self._checked(grant.to_json(), "the new grant")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock"):
            self._write(self.list() | {digest_of(token): checked})
        return token

    def revoke(self, token_or_digest: str) -> Grant:
        """Takes the token itself, or the start of its digest."""
        with FileLock(f"{self.path}.lock"):
            grants = self.list()
            prefix = token_or_digest.lower() if len(token_or_digest) >= SHORTEST_PREFIX else "-"
            matches = [key for key in grants if key.startswith(prefix) or key == digest_of(token_or_digest)]
            if len(matches) != 1:
                raise self._fault(f"has {len(matches)} tokens that match; give a token, or an id from `token list`.")
            revoked = grants.pop(matches[0])
            self._write(grants)
        return revoked

    def _checked(self, entry: object, name: str) -> Grant:
        try:
            return Grant.from_json(GrantSchema().load(entry))  # type: ignore[arg-type]
        except ValidationError as error:
            raise self._fault(f"({name}) {describe_errors(error.messages)}") from None

    def _write(self, grants: dict[str, Grant]) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self.path.parent, delete=False, encoding="utf-8") as file:
            json.dump({digest: grant.to_json() for digest, grant in grants.items()}, file, indent=2)
            if self.path.exists():
                # The API may run as another user than the one who edits the file.
                kept = self.path.stat()
                os.fchmod(file.fileno(), kept.st_mode)
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), kept.st_uid, kept.st_gid)
            publish(file, self.path)

    def _fault(self, what: str) -> SettingsError:
        return SettingsError(f"{PREFIX}TOKENS: {self.path} {what}")
