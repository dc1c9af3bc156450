"""Making ingested events searchable by keyword."""

from service.jobs.queues import Kind, Queue
from service.sessions import chunking
from tasks.base import job, swept

swept(Queue.INGEST)
job(Kind.CHUNK_BATCH, chunking.chunk_batch)
job(Kind.RESHELVE_SESSION, chunking.reshelve_session)
