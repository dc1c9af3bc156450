"""Compares what a stack holds, once it is idle, with the clients' history."""

import json
from collections import Counter, defaultdict

import numpy as np
import zstandard
from psycopg.rows import tuple_row

from service.archive.verifying import verify
from service.foundation.settings import Settings
from service.grants.end_users import JOINT, hashed
from service.runtime import Runtime
from tests.chaos import derived
from tests.chaos.history import MARK, Outcome, watermark, words_of
from tests.chaos.questions import QUESTIONS, leaks

_SOURCES = "sources JOIN sessions ON sessions.id = sources.session_id"
_UID = f"concat_ws('/', nullif(split_part(namespace, '{JOINT}', 2), ''), uid)"
_SCOPE = "coalesce('project:' || projects[1], CASE owner WHEN '' THEN 'org' ELSE 'user' END)"
# How a job fails if its session or end user is erased before it has run. The erasure declines an open proposal.
OVERTAKEN = {"flush": "not_found", "remember": "not_found", "propose": "not_found", "approve": "revision_conflict"}
ASKED_ABOUT = 3  # by each reader, of the sessions that are hidden from them. Every answer is searched for them all.

_MISCOUNTED = """
SELECT 'shelves.passages', id FROM shelves WHERE passages <> (SELECT count(*) FROM passages WHERE shelf_id = shelves.id)
UNION ALL SELECT 'shelves.live_memories', id FROM shelves
WHERE live_memories <> (SELECT count(*) FROM memories WHERE shelf_id = shelves.id AND status IN ('new', 'active'))
UNION ALL SELECT 'vector_totals', id FROM shelves
WHERE (SELECT count(*) FROM vectors WHERE shelf_id = shelves.id)
    <> (SELECT coalesce(sum(vectors), 0) FROM vector_totals WHERE shelf_id = shelves.id)
UNION ALL SELECT 'passages.shelf_id', passages.id FROM passages JOIN sessions ON sessions.id = session_id
WHERE passages.shelf_id <> sessions.shelf_id
"""


class Checker:
    def __init__(self, stack, catalog, history, provider):
        self._stack, self._catalog, self._history, self._provider = stack, catalog, history, provider
        self._unhashed = {hashed(name): name for write in history.writes for name in (write.user, write.key) if name}
        # The ledger says whether a write of unknown outcome happened. All that follows from that must then be true.
        recorded = {
            key for (key,) in self._named("SELECT batch_id FROM batches UNION SELECT idempotency_key FROM jobs")
        }
        self._happened = [
            write
            for write in history.writes
            if write.outcome is Outcome.ACCEPTED or (write.outcome is Outcome.UNKNOWN and write.key in recorded)
        ]
        self._erased = {write.session or write.user for write in self._happened if write.kind.startswith("erase")}
        self._standing = [write for write in self._happened if not self._is_erased(write)]
        self._events = {
            (write.session, sequence, mark, sequence in write.quarantined)
            for write in self._standing
            for sequence, mark in write.events.items()
        }
        self._promotions = dict(self._sql("SELECT extension_id, state FROM promotions"))

    def violations(self, only=None):
        """Lines that each start with the name of the guarantee that is broken."""
        checks = (
            self.answers,
            self.events,
            self.watermarks,
            self.passages,
            self.vectors,
            self.counts,
            self.memories,
            self.working_memory,
            self.promotions,
            self.jobs,
            self.traces,
            self.archive,
            self.privacy,
            self.derived,
        )
        checks = [check for check in checks if only in (None, check.__name__)]
        return [f"{check.__name__}: {violation}" for check in checks for violation in check()]

    def answers(self):
        return self._history.wrong_answers

    def events(self):
        stored = self._named(f"""SELECT {_UID}, sequence, record::json, quarantine_reason IS NOT NULL
                                 FROM events LEFT JOIN ({_SOURCES}) ON sources.id = source_id""")
        return _differences(self._events, [(uid, n, words_of(record), bad) for uid, n, record, bad in stored])

    def watermarks(self):
        sequences, accepted = defaultdict(set), Counter()
        for session, sequence, _, quarantined in self._events:
            sequences[session].add(sequence)
            accepted[session] += not quarantined
        expected = [(uid, watermark(sequences[uid]), accepted[uid], accepted[uid]) for uid in sequences]
        stored = f"SELECT {_UID}, durable_through, sources.events, sessions.events FROM {_SOURCES}"
        return _differences(expected, self._named(stored))

    def passages(self):
        said = [mark for _, _, mark, quarantined in self._events if not quarantined]
        said += [mark for _, mark in self._expected_memories()]
        texts = [text for (text,) in self._sql("SELECT text FROM passages")]
        yield from _differences(filter(MARK.fullmatch, said), filter(MARK.fullmatch, texts))
        # How longer texts are cut is left to `derived`.
        yield from _differences(set(MARK.findall(" ".join(said))), set(MARK.findall(" ".join(texts))))

    def vectors(self):
        pairs = """SELECT text, embedding FROM (SELECT * FROM passages WHERE needs_vector) passages
                   FULL JOIN vectors ON passage_id = id"""
        for text, embedding in self._sql(pairs):
            if not (text and embedding and _points_along(json.loads(embedding), self._provider.vector(text))):
                yield f"the passage {text} has the vector {embedding}"

    def counts(self):
        return [f"{column} is wrong for {row}" for column, row in self._sql(_MISCOUNTED)]

    def memories(self):
        stored = f"SELECT {_SCOPE}, content FROM memories JOIN shelves ON shelves.id = shelf_id WHERE matter IS NULL"
        yield from _differences(self._expected_memories(), self._sql(stored))
        for (content,) in self._sql(
            "SELECT content FROM memories WHERE matter IS NULL AND status NOT IN ('new', 'active')"
        ):
            yield f"{content} is no longer recalled"

    def working_memory(self):
        flushes = self._standing_of("flush")
        latest = {(write.session, write.scope): write for write in flushes}
        expected = [
            (write.session, write.working_memory, write is latest[write.session, write.scope]) for write in flushes
        ]
        stored = """SELECT uid, state::json ->> 'goal', invalidated_at IS NULL
                    FROM working_memories JOIN sessions ON sessions.id = session_id WHERE NOT derived"""
        return _differences(expected, self._sql(stored))

    def promotions(self):
        proposals = self._standing_of("propose")
        # Those of erased sessions stay on record, as revoked or declined.
        stored = self._sql("SELECT extension_id FROM promotions WHERE state IN ('proposed', 'applied')")
        yield from _differences([(write.key,) for write in proposals], stored)
        by_hand = {write.proposal for write in self._standing_of("approve")}
        for write in proposals:
            # After a crash the approver is asked again, and either answer may be the one that counted.
            answers = [True] if write.key in by_hand else self._history.approvals.get(write.key, [])
            if (state := self._promotions.get(write.key)) not in {"applied" if yes else "proposed" for yes in answers}:
                yield f"{write.key} is {state} after the answers {answers}"
        copies = """SELECT extension_id, content FROM promotions
                    JOIN promotion_items ON promotion_id = promotions.id JOIN memories ON memories.id = copy_id"""
        yield from _differences(self._applied(), self._sql(copies))

    def jobs(self):
        rows = self._named("SELECT idempotency_key, id, state, error ->> 'class' FROM jobs WHERE principal IS NOT NULL")
        jobs = {key: job for key, *job in rows}
        asked = [write for write in self._happened if write.kind not in ("ingest", "add")]
        yield from _differences([write.key for write in asked], [key for key, *_ in rows])
        for write in (write for write in asked if write.key in jobs):
            job_id, state, error = jobs[write.key]
            overtaken_by_erasure = error == OVERTAKEN.get(write.kind, "") and self._is_erased(write)
            if (state != "succeeded" and not overtaken_by_erasure) or (write.answer or {}).get(
                "job_id", job_id
            ) != job_id:
                yield f"{write.kind} {write.key} was answered {write.answer}, and its job {job_id} is {state}: {error}"
        for job in self._sql("SELECT kind, error FROM jobs WHERE parked"):
            yield f"parked: {job}"

    def traces(self):
        """Nothing that was refused or erased is in any table, archive object, mirror file or log."""
        gone = {mark for write in self._history.writes for mark in _marks(write)}
        gone -= {mark for write in self._standing for mark in _marks(write)}
        tables = [table for (table,) in self._sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        places = {table: str(self._sql(f"SELECT whole::text FROM {table} whole")) for table in tables}
        for folder in (self._stack.objects, self._stack.export_root):
            places |= {path: _read(path) for path in folder.rglob("*") if path.is_file()}
        places["the logs"] = self._stack.logs()
        for place, text in places.items():
            if found := gone.intersection(MARK.findall(text)):
                yield f"{sorted(found)} in {place}"

    def archive(self):
        catalog = Runtime(Settings(catalog=self._stack.catalog_url)).catalog
        return verify(catalog, self._stack.objects, repair=False).problems

    def privacy(self):
        """Nobody's answers hold anything of a session that is erased, or that is private and someone else's."""
        stories = self._history.stories
        owners = dict.fromkeys((story.owner, story.user) for story in stories if not story.user)
        users = dict.fromkeys((story.owner, story.user) for story in reversed(stories) if story.user)
        erased_users = [reader for reader in users if reader[1] in self._erased]
        for principal, user in [("an admin", None), *owners, *list(users)[:2], *erased_users[:1]]:
            hidden = [story for story in stories if not story.is_seen_by(principal, user)]
            secrets = {secret for story in hidden for secret in story.secrets}
            for name, answer in self._answers_to(principal, user, hidden[-ASKED_ABOUT:]):
                if found := leaks(answer, secrets):
                    yield f"{name} showed {found} to {user or principal}"

    def _answers_to(self, principal, user, stories):
        """Each question's name and its answer, about each of the sessions."""
        caller, headers = self._stack.api(principal), {"Backstory-User": user} if user else None
        for name, question in QUESTIONS.items():
            requests = [question.about(story, caller.corpus) for story in stories]
            for method, path, body in {str(request): request for request in requests}.values():
                response = caller.http.request(method, path, json=body, headers=headers)
                assert response.status_code in (200, 404), response.text
                yield name, response.json()

    def derived(self):
        stored = derived.as_stored(self._catalog)
        return _differences(derived.as_rebuilt(self._catalog), stored)

    def _sql(self, statement):
        return self._catalog.cursor(row_factory=tuple_row).execute(statement).fetchall()

    def _named(self, query):
        """The rows, with an end user's id or an idempotency key in the first column spelled as it was sent."""
        return [
            (name and "/".join(self._unhashed.get(part, part) for part in name.split("/")), *rest)
            for name, *rest in self._sql(query)
        ]

    def _is_erased(self, write):
        return bool({write.session, write.user} & self._erased)

    def _standing_of(self, kind):
        return [write for write in self._standing if write.kind == kind]

    def _applied(self):
        proposals = [write for write in self._standing_of("propose") if self._promotions.get(write.key) == "applied"]
        return [(write.key, mark) for write in proposals for mark in write.memories]

    def _expected_memories(self):
        stated = [(write.scope, mark) for write in self._standing if write.scope for mark in write.memories]
        return stated + list({("org", mark) for _, mark in self._applied()})


def _marks(write):
    return MARK.findall(" ".join([*write.events.values(), *write.memories, write.working_memory or ""]))


def _points_along(stored, given):
    return np.allclose(stored, given / np.linalg.norm(given), atol=0.001)


def _differences(expected, stored):
    expected, stored = Counter(expected), Counter(stored)
    return [f"lost {row}" for row in expected - stored] + [f"surplus {row}" for row in stored - expected]


def _read(path):
    try:
        with zstandard.open(path) if path.suffix == ".zst" or ".unfinished" in path.name else path.open("rb") as file:
            return file.read().decode(errors="replace")
    except (FileNotFoundError, zstandard.ZstdError):  # one that a worker is writing, or was when it was killed
        return ""
