"""Proposing promotions, and deciding them."""

from typing import Any

from service.api.context import grant, runtime
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas.promotions import Decision, Promotion, PromotionList, PromotionListQuery, Proposal
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.promotions import reading
from service.promotions.deciding import accept_decision
from service.promotions.proposing import accept_proposal

routes = Blueprint("promotions", __name__, url_prefix="/v2", description="Sharing memories with a wider scope.")


@job_endpoint(routes, "POST", "/promotions", role=Role.WRITE, body=Proposal)
def propose(db: Db, **fields: Any) -> Work:
    """Propose copying memories to a wider scope."""
    return accept_proposal(db, grant(), **fields)


@routes.endpoint_for("GET", "/promotions", role=Role.READ, query=PromotionListQuery, answer=PromotionList)
def list_promotions(**options: Any) -> Json:
    """List your promotions, and those that you may decide."""
    return reading.list_promotions(runtime(), grant(), **options)


@routes.endpoint_for("GET", "/promotions/<promotion_id>", role=Role.READ, answer=Promotion)
def get_promotion(promotion_id: str) -> Json:
    """Get a promotion, with the text of its items."""
    with runtime().catalog.reading() as db:
        return reading.get_promotion(db, grant(), promotion_id)


@job_endpoint(routes, "POST", "/promotions/<promotion_id>/approve", role=Role.APPROVE, body=Decision)
def approve(db: Db, promotion_id: str, reason: str | None = None) -> Work:
    """Copy the proposed memories."""
    return accept_decision(db, grant(), promotion_id, "approve", reason)


@job_endpoint(routes, "POST", "/promotions/<promotion_id>/decline", role=Role.APPROVE, body=Decision)
def decline(db: Db, promotion_id: str, reason: str | None = None) -> Work:
    """Turn a proposal down for good."""
    return accept_decision(db, grant(), promotion_id, "decline", reason)


@job_endpoint(routes, "POST", "/promotions/<promotion_id>/revoke", role=Role.APPROVE, body=Decision)
def revoke(db: Db, promotion_id: str, reason: str | None = None) -> Work:
    """Delete the copies that an applied promotion made, with their corrections."""
    return accept_decision(db, grant(), promotion_id, "revoke", reason)
