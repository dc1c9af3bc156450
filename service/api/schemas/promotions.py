"""Promotions."""

from marshmallow import fields, validate

from service.api.schemas.common import (
    Moment,
    Request,
    StoredText,
    Whole,
    many,
    maybe_string,
    maybe_time,
    one_of,
    shape,
    strings,
)
from service.api.schemas.memories import MAX_CONTENT_CHARS, ScopeName
from service.foundation.validation import Identifier
from service.promotions.approvers import LONGEST_REASON

MAX_ITEMS = 200
STATES = ("proposed", "applied", "declined", "revoked")


class ProposedItem(Request):
    uid = Identifier(required=True)
    # Redacted as the memory was, so that the text as first sent still matches.
    content = StoredText(2 * MAX_CONTENT_CHARS)


class Proposal(Request):
    from_scope = ScopeName(required=True)
    to_scope = ScopeName(required=True)
    items = fields.List(fields.Nested(ProposedItem), required=True, validate=validate.Length(1, MAX_ITEMS))
    extension_id = Identifier()
    proposed_at = Moment()


class Decision(Request):
    reason = StoredText(LONGEST_REASON)


class PromotionListQuery(Request):
    state = one_of(*STATES)
    limit = Whole(1, 200, strict=False, load_default=50)
    cursor = fields.String()


_SupportingSession = shape(
    "SupportingSession", session_uid=fields.String(), title=maybe_string(), owner=fields.String()
)
Promotion = shape(
    "Promotion",
    **{name: fields.String() for name in ("promotion_id", "from_scope", "to_scope", "proposer")},
    **{name: maybe_string() for name in ("extension_id", "decided_by", "revoked_by", "follows")},
    reason=fields.String(allow_none=True, metadata={"description": "For its present state."}),
    approval_reason=fields.String(allow_none=True, metadata={"description": "Of a promotion that has been revoked."}),
    **{name: maybe_time() for name in ("proposed_at", "decided_at", "revoked_at")},
    state=one_of(*STATES),
    items=many(
        shape(
            "PromotionItem",
            **{name: fields.String() for name in ("uid", "content", "status")},
            outdated=fields.Boolean(),
            corrects=maybe_string(),
            copied=fields.Boolean(),
            confidence=fields.Float(),
            readable=fields.Boolean(metadata={"description": "Whether you can open the memory itself."}),
            sessions=many(_SupportingSession),
            session_count=fields.Integer(),
        )
    ),
    copies=strings(),
)
PromotionList = shape("PromotionList", promotions=many(Promotion), next_cursor=maybe_string())
