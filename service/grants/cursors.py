"""Cursors carry their own position, signed for one grant and one kind of listing, so they survive any restart."""

from typing import Any

from itsdangerous import BadData, URLSafeSerializer

from service.catalog import Catalog
from service.foundation.content import canonical_json
from service.foundation.errors import CursorExpired
from service.grants import Grant


class Cursors:
    def __init__(self, catalog: Catalog, grant: Grant, listing: str) -> None:
        salt = canonical_json([listing, grant.corpus, grant.principal, sorted(grant.projects)])
        self._serializer = URLSafeSerializer(catalog.identity["secret"], salt=salt)

    def make(self, position: Any) -> str:
        return self._serializer.dumps(position)

    def read(self, cursor: str) -> Any:
        try:
            return self._serializer.loads(cursor)
        except (BadData, UnicodeError):
            raise CursorExpired("cursor: unknown to this token and listing; start again without it.") from None
