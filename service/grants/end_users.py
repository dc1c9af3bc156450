"""The people on whose behalf an application calls. Each is a principal of its own, under the token's."""

# An end user's principal is the token's, this, and the user's id. No token's principal may hold it, so a principal
# parts at the first one, and two pairs never give the same.
JOINT = "\u2192"


def end_user_principal(delegate: str, user_id: str) -> str:
    return f"{delegate}{JOINT}{user_id}"


def user_id_of(principal: str) -> str | None:
    """None for a token's own principal."""
    return principal.partition(JOINT)[2] or None


def namespace_of(principal: str) -> str:
    """Where the ids of its sessions and batches are unique. Tokens share the corpus's; an end user has their own."""
    return principal if user_id_of(principal) else ""
