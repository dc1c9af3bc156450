"""Proposals and decisions, apart from flushes because an approver may be slow."""

from service.jobs.queues import Kind, Queue
from service.promotions import deciding, proposing
from tasks.base import job, swept

swept(Queue.PROMOTION)
job(Kind.PROPOSE_PROMOTION, proposing.put_to_approver)
job(Kind.DECIDE_PROMOTION, deciding.decide)
