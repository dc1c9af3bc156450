"""The queues, and the kinds of job on each."""

from enum import Enum, StrEnum

from service.foundation.doorbell import Ring


class Queue(StrEnum):
    INGEST = "ingest"
    FLUSH = "flush"
    PROMOTION = "promotion"
    EMBEDDING = "embedding"
    MAINTENANCE = "maintenance"


class Kind(Enum):
    """Each value is the name of the Celery task, which starts with its queue's."""

    CHUNK_BATCH = "ingest.chunk_batch"
    RESHELVE_SESSION = "ingest.reshelve_session"
    FLUSH_SESSION = "flush.flush_session"
    REMEMBER = "flush.remember"
    UPDATE_MEMORY = "flush.update_memory"
    DELETE_MEMORY = "flush.delete_memory"
    PROPOSE_PROMOTION = "promotion.propose"
    DECIDE_PROMOTION = "promotion.decide"
    EMBED_BACKLOG = "embedding.embed_backlog"
    EMBEDDING_PASS = "embedding.run_pass"
    DROP_VECTORS = "maintenance.drop_vectors"
    WRITE_MIRROR = "maintenance.write_mirror"
    ERASE_SESSION = "maintenance.erase_session"
    SEAL_SESSIONS = "maintenance.seal_sessions"
    MAINTAIN = "maintenance.maintain"
    UNDO_MAINTENANCE = "maintenance.undo"

    @property
    def queue(self) -> Queue:
        return Queue(self.value.partition(".")[0])

    def ring(self, job_id: str, *, bulk: bool) -> Ring:
        return Ring(self.value, self.queue.value, job_id, bulk)
