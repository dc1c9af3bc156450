"""Writes to memory. Someone is usually waiting for these, so nothing slow shares their queue."""

from service.jobs.queues import Kind, Queue
from service.learning.unsharing import finish_sharing
from service.memories import deletion, editing, flush, restoring
from tasks.base import chore, job, swept

swept(Queue.FLUSH)
job(Kind.FLUSH_SESSION, flush.flush_session)
job(Kind.FINISH_SHARING, finish_sharing)
job(Kind.REMEMBER, editing.remember)
job(Kind.UPDATE_MEMORY, editing.update_memory)
job(Kind.DELETE_MEMORY, deletion.delete_memory)
job(Kind.RESTORE_MEMORIES, restoring.restore_memories)
chore("flush.find_idle_sessions", flush.flush_idle_sessions, every=5)
