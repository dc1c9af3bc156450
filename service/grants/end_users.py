"""The people on whose behalf an application calls. Each is a principal of its own, under the token's.

An application's ids are often names or addresses, and must not outlive an erasure. So whatever does outlive one holds
only their hashes: the principal, and the ids of the user's erased sessions.
"""

import hashlib

# An end user's principal is the token's, this, and the user's hashed id. No token's principal may hold it, so a
# principal parts at the first one, and two pairs never give the same.
JOINT = "\u2192"
# No id that a caller chooses can hold a control character, so no live session can have an erased one's id.
_ERASED = "\x7f"


def hashed(identifier: str) -> str:
    return hashlib.sha256(identifier.encode(errors="surrogatepass")).hexdigest()[:32]


def end_user_principal(delegate: str, user_hash: str) -> str:
    return f"{delegate}{JOINT}{user_hash}"


def user_hash_of(principal: str) -> str | None:
    """None for a token's own principal."""
    return principal.partition(JOINT)[2] or None


def namespace_of(principal: str) -> str:
    """Where the ids of its sessions and batches are unique. Tokens share the corpus's; an end user has their own."""
    return principal if user_hash_of(principal) else ""


def uid_once_erased(session_uid: str, namespace: str) -> str:
    return _ERASED + hashed(session_uid) if namespace and not session_uid.startswith(_ERASED) else session_uid
