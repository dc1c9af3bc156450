"""The `Backstory-User` header, by which a request acts as one of an application's end users."""

import re

from flask import request
from marshmallow import ValidationError

from backstory.common.headers import USER_HASH_HEADER, USER_HEADER
from service.foundation.errors import ForbiddenScope, InvalidRequest
from service.foundation.validation import Identifier
from service.grants import Grant

# A route is closed to end users until it is named here. Those that are left out would share something, decide
# something for others, or hand out the token.
OPEN_VIEWS = frozenset(
    {
        *("add_messages", "context", "ingest", "standings", "flush", "erase_session", "erase_project"),
        *("search", "session_search", "session_list", "session_get", "session_records", "unknown_tool", "why"),
        *("remember", "list_memories", "search_memories", "get_memory", "update_memory", "delete_memory"),
        *("brief", "hint"),
        *("list_projects", "get_overview", "get_activity", "export_sessions", "export_memories"),
        *("whoami", "status", "get_job", "list_jobs", "mcp"),
    }
)
# All that can be done for an end user who is known only by their hash.
TRANSFER_VIEWS = frozenset(
    {
        *("export_sessions", "export_memories", "export_decisions", "session_get", "session_records"),
        *("restore_session", "restore_memories", "restore_decisions", "ingest", "standings", "whoami", "get_job"),
    }
)


def acting_grant(token_grant: Grant) -> Grant:
    if (user := named_user()) is None:
        return token_grant
    if USER_HEADER in request.headers:
        header, views, grant = USER_HEADER, OPEN_VIEWS, token_grant.for_user(user)
    else:
        header, views, grant = USER_HASH_HEADER, TRANSFER_VIEWS, token_grant.for_hashed_user(user)
    if str(request.endpoint).rpartition(".")[2] not in views:
        raise ForbiddenScope(f"An end user can't do this. Send it without {header}, as the token itself.")
    return grant


def named_user() -> str | None:
    """A header that is there but blank is refused: an application that lost its user's id must not act as itself."""
    if (header := request.headers.get(USER_HEADER)) is None:
        user_hash = request.headers.get(USER_HASH_HEADER)
        if user_hash is not None and not re.fullmatch("[0-9a-f]{32}", user_hash):
            raise InvalidRequest(f"{USER_HASH_HEADER}: Must be one that /v2/export/users has listed.")
        return user_hash
    try:
        # WSGI hands a header over as if its bytes were Latin-1.
        return str(Identifier().deserialize(header.encode("latin-1").decode()))
    except UnicodeError:
        raise InvalidRequest(f"{USER_HEADER}: Must be UTF-8.") from None
    except ValidationError as error:
        raise InvalidRequest(f"{USER_HEADER}: {error.messages[0]}") from None
