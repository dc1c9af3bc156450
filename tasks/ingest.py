"""Making ingested events searchable by keyword, and digesting them."""

from service.digests.following import digest_session
from service.jobs.queues import Kind, Queue
from service.sessions import chunking
from tasks.base import job, swept

swept(Queue.INGEST)
job(Kind.CHUNK_BATCH, chunking.chunk_batch)
job(Kind.RESHELVE_SESSION, chunking.reshelve_session)
job(Kind.DIGEST_SESSION, digest_session)
job(Kind.LEARN, lambda run: {})
