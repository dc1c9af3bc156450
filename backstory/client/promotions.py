"""Proposing memories for a wider scope, and deciding such proposals."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from backstory.client.answers import Promotion, PromotionState, ProposedItem
from backstory.client.connection import Connection, segment
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps

PROMOTIONS_A_PAGE = 200


class Promotions(Connection):
    @job_route
    def propose_promotion(
        self,
        items: Sequence[str | ProposedItem],
        to_scope: str,
        *,
        from_scope: str | None = None,
        extension_id: str | None = None,
        proposed_at: datetime | str | None = None,
    ) -> Steps[JobRequest[Promotion]]:
        """Propose copying memories, given by uid, to a wider scope. `from_scope` defaults to the first one's.

        Those that are proposed or promoted already are left out. If that is all of them, the answer is that promotion.
        """
        proposed = [ProposedItem(uid=item) if isinstance(item, str) else item for item in items]
        if from_scope is None and proposed:
            from_scope = (yield from self._get(f"/v2/memories/{segment(proposed[0]['uid'])}"))["scope"]
        proposal = {"items": proposed, "from_scope": from_scope, "to_scope": to_scope}
        origin = {"extension_id": extension_id, "proposed_at": proposed_at}
        return JobRequest("POST", "/v2/promotions", {**proposal, **origin})

    @paged_route
    def promotions(self, *, state: PromotionState | None = None, limit: int | None = None) -> Pages[Promotion]:
        """Yield your promotions and those that you may decide, newest first."""
        fetch = partial(self._get, "/v2/promotions", state=state)
        return Pages(fetch, "promotions", page_size=PROMOTIONS_A_PAGE, limit=limit)

    @route
    def promotion(self, promotion_id: str) -> Steps[Promotion]:
        return self._get(f"/v2/promotions/{segment(promotion_id)}")

    @job_route
    def approve_promotion(self, promotion_id: str, reason: str | None = None) -> JobRequest[Promotion]:
        """Copy the proposed memories."""
        return _decision(promotion_id, "approve", reason)

    @job_route
    def decline_promotion(self, promotion_id: str, reason: str | None = None) -> JobRequest[Promotion]:
        """Turn a proposal down for good."""
        return _decision(promotion_id, "decline", reason)

    @job_route
    def revoke_promotion(self, promotion_id: str, reason: str | None = None) -> JobRequest[Promotion]:
        """Delete the copies that an applied promotion made, with their corrections."""
        return _decision(promotion_id, "revoke", reason)


def _decision(promotion_id: str, decision: str, reason: str | None) -> JobRequest[Promotion]:
    return JobRequest("POST", f"/v2/promotions/{segment(promotion_id)}/{decision}", {"reason": reason})
