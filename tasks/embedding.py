"""Vectors."""

from service.index import passes
from service.jobs.queues import Kind, Queue
from tasks.base import chore, job, swept

swept(Queue.EMBEDDING)
job(Kind.EMBED_BACKLOG, passes.backlog_job)
job(Kind.EMBEDDING_PASS, passes.pass_job)
chore("embedding.schedule_passes", passes.schedule_passes, every=10)
