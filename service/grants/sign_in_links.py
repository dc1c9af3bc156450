"""Hands a token to a browser by way of a code that works once and briefly, and so is harmless in a log or a history."""

import hashlib
import secrets

from service.catalog import Db
from service.grants.tokens import digest_of

LINK_SECONDS = 120

_ISSUE = f"""
WITH expired AS (DELETE FROM sign_in_links WHERE expires_at < now())
INSERT INTO sign_in_links VALUES (%(digest)s, %(sealed)s, now() + interval '{LINK_SECONDS} seconds')
"""

_REDEEM = "DELETE FROM sign_in_links WHERE digest = %(digest)s AND expires_at > now() RETURNING sealed_token"


def issue_code(db: Db, token: str) -> str:
    code = secrets.token_urlsafe(32)
    db.execute(_ISSUE, digest=digest_of(code), sealed=_mask(token.encode(), code))
    return code


def redeem_code(db: Db, code: str) -> str | None:
    """The token, unless the code is unknown, used or too old."""
    sealed = db.value(_REDEEM, digest=digest_of(code))
    return None if sealed is None else _mask(sealed, code).decode()


def _mask(data: bytes, code: str) -> bytes:
    """A one-time pad drawn from the code, which is not stored. Masking twice gives the data back."""
    pad = hashlib.shake_256(code.encode()).digest(len(data))
    return bytes(byte ^ key for byte, key in zip(data, pad, strict=True))
