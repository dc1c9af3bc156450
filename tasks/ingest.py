"""Making ingested events searchable by keyword, digesting them, and learning from them."""

from service.digests.following import digest_session
from service.jobs.queues import Kind, Queue
from service.learning.weighing import learn
from service.sessions import chunking
from tasks.base import job, swept

swept(Queue.INGEST)
job(Kind.CHUNK_BATCH, chunking.chunk_batch)
job(Kind.RESHELVE_SESSION, chunking.reshelve_session)
job(Kind.DIGEST_SESSION, digest_session)
job(Kind.LEARN, learn)
