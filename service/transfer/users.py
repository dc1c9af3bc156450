"""An application's end users, whose things are exported and restored by acting as each in turn."""

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant, Role
from service.grants.end_users import end_user_principal, user_hash_of

_WITH_ANYTHING = """
SELECT DISTINCT owner FROM shelves shelf WHERE corpus = %(corpus)s AND starts_with(owner, %(start)s) AND (
    EXISTS (SELECT FROM sessions WHERE shelf_id = shelf.id AND erased_at IS NULL)
    OR EXISTS (SELECT FROM memories WHERE shelf_id = shelf.id)
    OR EXISTS (SELECT FROM unlearned WHERE shelf_id = shelf.id)
) ORDER BY owner
"""


def export_users(db: Db, grant: Grant) -> Json:
    """Only the token's own, whom it can read anyway. But an application's token alone must not be able to list them."""
    grant.require(Role.ADMIN, "list its end users")
    owners = db.column(_WITH_ANYTHING, corpus=grant.corpus, start=end_user_principal(grant.principal, ""))
    return {"user_hashes": list(map(user_hash_of, owners))}
