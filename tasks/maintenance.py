"""Work that may take long, and that no search waits behind."""

from service.archive import sealing
from service.erasure.redacting import redact_corpus
from service.erasure.sessions import erase_project, erase_session
from service.erasure.users import erase_user
from service.index import admin
from service.jobs import sweep
from service.jobs.queues import Kind, Queue
from service.maintenance import runs, schedule, undoing
from service.memories import mirror, reviewing
from service.projects.merging import gather_stragglers, merge_project
from service.rebuilding import remaking
from service.rebuilding.schedule import request_rebuild, schedule_rebuilds
from service.search.haystack.sketch.shelf_sketch import prune_changes
from tasks.base import chore, job, swept

swept(Queue.MAINTENANCE)
job(Kind.ERASE_SESSION, erase_session)
job(Kind.ERASE_PROJECT, erase_project)
job(Kind.ERASE_USER, erase_user)
job(Kind.REDACT, redact_corpus)
job(Kind.MERGE_PROJECT, merge_project)
job(Kind.REQUEST_REBUILD, request_rebuild)
job(Kind.REBUILD_SESSION, remaking.rebuild_session)
job(Kind.REBUILD_MEMORIES, remaking.rebuild_memories)
job(Kind.SEAL_SESSIONS, sealing.seal_sessions)
job(Kind.MAINTAIN, runs.maintain)
job(Kind.UNDO_MAINTENANCE, undoing.undo)
job(Kind.REVIEW_MEMORIES, reviewing.review_memories)
job(Kind.WRITE_MIRROR, mirror.write_mirror)
job(Kind.DROP_VECTORS, admin.drop_vectors)
chore("maintenance.schedule_rebuilds", schedule_rebuilds, every=3)
chore("maintenance.schedule_mirrors", mirror.schedule_mirrors, every=5)
chore("maintenance.schedule_sealing", sealing.schedule_sealing, every=5)
chore("maintenance.schedule_consolidation", schedule.schedule_consolidation, every=10)
chore("maintenance.gather_stragglers", gather_stragglers, every=5)
chore("maintenance.schedule_reviews", schedule.schedule_reviews, every=600)
chore("maintenance.retry_troubled_scopes", schedule.retry_troubled_scopes, every=10)
chore("maintenance.prune_runs", schedule.prune_runs, every=600)
chore("maintenance.prune_jobs", sweep.prune_finished_jobs, every=300)
chore("maintenance.prune_changes", lambda runtime: prune_changes(runtime.catalog), every=600)
