"""The queues, and the kinds of job on each."""

from enum import Enum, StrEnum

from service.foundation.doorbell import Priority, Ring


class Queue(StrEnum):
    INGEST = "ingest"
    FLUSH = "flush"
    PROMOTION = "promotion"
    EMBEDDING = "embedding"
    MAINTENANCE = "maintenance"

    @classmethod
    def of_task(cls, name: str) -> "Queue":
        return cls(name.partition(".")[0])

    @property
    def deadline_seconds(self) -> int:
        """For its chores, and for each kind of job that has no deadline of its own."""
        return _QUEUE_DEADLINES[self]


class Kind(Enum):
    """Each value is the name of the Celery task, which starts with its queue's."""

    CHUNK_BATCH = "ingest.chunk_batch"
    RESHELVE_SESSION = "ingest.reshelve_session"
    DIGEST_SESSION = "ingest.digest_session"
    LEARN = "ingest.learn"
    FINISH_SHARING = "flush.finish_sharing"
    FLUSH_SESSION = "flush.flush_session"
    REMEMBER = "flush.remember"
    UPDATE_MEMORY = "flush.update_memory"
    DELETE_MEMORY = "flush.delete_memory"
    RESTORE_MEMORIES = "flush.restore_memories"
    PROPOSE_PROMOTION = "promotion.propose"
    DECIDE_PROMOTION = "promotion.decide"
    EMBED_BACKLOG = "embedding.embed_backlog"
    EMBEDDING_PASS = "embedding.run_pass"
    DROP_VECTORS = "maintenance.drop_vectors"
    WRITE_MIRROR = "maintenance.write_mirror"
    ERASE_SESSION = "maintenance.erase_session"
    ERASE_PROJECT = "maintenance.erase_project"
    ERASE_USER = "maintenance.erase_user"
    REDACT = "maintenance.redact"
    MERGE_PROJECT = "maintenance.merge_project"
    REBUILD_SESSION = "maintenance.rebuild_session"
    REBUILD_MEMORIES = "maintenance.rebuild_memories"
    REQUEST_REBUILD = "maintenance.request_rebuild"
    SEAL_SESSIONS = "maintenance.seal_sessions"
    MAINTAIN = "maintenance.maintain"
    REVIEW_MEMORIES = "maintenance.review_memories"
    UNDO_MAINTENANCE = "maintenance.undo"
    PROBE_INGEST = "ingest.probe"
    PROBE_FLUSH = "flush.probe"
    PROBE_PROMOTION = "promotion.probe"
    PROBE_EMBEDDING = "embedding.probe"
    PROBE_MAINTENANCE = "maintenance.probe"

    @property
    def queue(self) -> Queue:
        return Queue.of_task(self.value)

    @property
    def deadline_seconds(self) -> int:
        """How long a job may go without a checkpoint before it counts as hung."""
        return _KIND_DEADLINES.get(self, self.queue.deadline_seconds)

    def ring(self, job_id: str, *, bulk: bool) -> Ring:
        priority = (Priority.AFTER_BULK if self in AFTER_SEARCH else Priority.BULK) if bulk else Priority.LIVE
        return Ring(self.value, self.queue.value, job_id, priority)


# In an import, these wait until all its words can be found.
AFTER_SEARCH = (Kind.DIGEST_SESSION, Kind.LEARN)


_QUEUE_DEADLINES = {
    Queue.INGEST: 120,
    Queue.FLUSH: 60,
    Queue.PROMOTION: 60,
    Queue.EMBEDDING: 900,  # the first job may wait ten minutes for the model to download
    Queue.MAINTENANCE: 600,
}
_KIND_DEADLINES = {
    Kind.DIGEST_SESSION: 600,  # it may have to read a whole session
    Kind.RESHELVE_SESSION: 600,  # it moves a whole session in one transaction
}
