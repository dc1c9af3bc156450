"""A client that ingests in awkward batches, and flushes, remembers, promotes, maintains and erases."""

from collections import defaultdict
from datetime import UTC, datetime

from tests.chaos.clients.client import Client
from tests.chaos.history import Outcome, new_mark, watermark

PROJECTS = ("api", "web")  # shared by all writers, so that they contend


class Writer(Client):
    """Each of its texts is a bare mark, so the checker knows what passages and memories to expect."""

    def __init__(self, stack, name, history, rng):
        super().__init__(stack, name, history, rng)
        self._sessions = [new_mark(rng) for _ in range(3)]
        self._erased = []
        self._began = datetime.now(UTC).isoformat()
        self._marks = defaultdict(lambda: defaultdict(lambda: new_mark(rng)))  # by session and sequence

    def actions(self):
        return {
            self.ingest: 10,
            self.replay: 1,
            self.contradict: 1,
            self.flush: 4,
            self.remember: 2,
            self.propose: 3,
            self.approve: 1,
            self.maintain: 1,
            self.erase: 0.6,
            self.write_to_erased: 1,
            self.search: 2,
        }

    def ingest(self):
        """Batches overlap, leave gaps and fill them."""
        session = self._rng.choice(self._sessions)
        sent = self._sequences(session, Outcome.ACCEPTED, Outcome.UNKNOWN)
        start = max(1, self._rng.choice([watermark(sent), max(sent, default=0)]) + self._rng.choice([-1, 1, 1, 1, 3]))
        sequences = range(start, start + self._rng.randint(1, 6))
        write = self._batch(session, {sequence: self._marks[session][sequence] for sequence in sequences})
        self._send_batch(write)
        if write.outcome is Outcome.ACCEPTED:
            least = watermark(self._sequences(session, Outcome.ACCEPTED))
            most = watermark(self._sequences(session, Outcome.ACCEPTED, Outcome.UNKNOWN))
            self._expect(least <= write.answer["durable_through"] <= most, write, f"a watermark of {least} to {most}")
            self._expect(write.tries > 1 or write.answer["state"] == "committed", write, "committed")

    def replay(self):
        if write := self._pick("ingest"):
            self._send_batch(write)
            self._expect(write.answer["state"] == "replayed", write, "replayed")

    def contradict(self):
        """The new event that comes with the conflicting one must be refused too."""
        if earlier := self._pick("ingest"):
            sequences = (min(earlier.events), 1_000_000)
            write = self._batch(earlier.session, {sequence: new_mark(self._rng) for sequence in sequences})
            self._send_batch(write, refusal="revision_conflict")

    def flush(self):
        project = self._rng.choice(PROJECTS)
        write = self._begin(
            "flush",
            session=self._rng.choice(self._sessions),
            scope=f"project:{project}",
            memories=[new_mark(self._rng) for _ in range(self._rng.randint(1, 3))],
            working_memory=new_mark(self._rng),
        )
        body = {
            "session_id": write.session,
            "project_id": project,
            "timestamp": datetime.now(UTC).isoformat(),
            "working_memory": {"goal": write.working_memory},
            "episodes": [{"content": mark} for mark in write.memories],
            "export_config": {"export_enabled": True, "export_dir": "mirror", "export_throttle_secs": 1},
        }
        self._send(write, "POST", "/v2/sessions/flush", body)

    def remember(self):
        write = self._begin("remember", scope=f"project:{self._rng.choice(PROJECTS)}", memories=[new_mark(self._rng)])
        self._send(write, "POST", "/v2/memories", {"scope": write.scope, "content": write.memories[0]})

    def propose(self):
        source = self._pick(self._rng.choice(["flush", "remember"]))
        # Proposing the same memories again would only answer with the first proposal.
        proposed = [write.memories for write in self._writes if write.kind == "propose"]
        if source and source.memories not in proposed and (result := self._result(source)):
            write = self._begin("propose", session=source.session, memories=source.memories)
            items = [{"uid": uid} for uid in result.get("stored") or [result["uid"]]]
            body = {"from_scope": source.scope, "to_scope": "org", "items": items, "extension_id": write.key}
            self._send(write, "POST", "/v2/promotions", body)

    def approve(self):
        if (proposal := self._pick("propose")) and (result := self._result(proposal)):
            write = self._begin("approve", session=proposal.session, proposal=proposal.key)
            self._send(write, "POST", f"/v2/promotions/{result['promotion_id']}/approve")

    def maintain(self):
        scope = self._rng.choice(["org", *(f"project:{project}" for project in PROJECTS)])
        self._send(self._begin("maintain"), "POST", "/v2/maintenance", {"scope": scope})

    def erase(self):
        if earlier := self._pick("ingest"):
            write = self._begin("erase", session=earlier.session)
            self._send(write, "DELETE", f"/v2/sessions/{write.session}", insist=True)
            self._sessions[self._sessions.index(write.session)] = new_mark(self._rng)
            self._erased.append(write.session)

    def write_to_erased(self):
        if self._erased:
            write = self._batch(self._rng.choice(self._erased), {1: new_mark(self._rng)})
            self._send_batch(write, refusal="evidence_unavailable")

    def search(self):
        """For words of an erased session, if there is one. It is hidden from the moment that erasing is accepted."""
        session = self._rng.choice(self._erased or self._sessions)
        body = self._envelope(query=self._marks[session][1])
        answer = self._ask("POST", "/v2/sessions/search", body) or {}
        if {hit["session_uid"] for hit in answer.get("results", ())} & set(self._erased):
            self._history.wrong_answers.append(f"search showed an erased session: {answer}")

    def _batch(self, session, events):
        quarantined = {sequence for sequence in events if sequence % 13 == 0}
        return self._begin("ingest", session=session, events=events, quarantined=quarantined)

    def _send_batch(self, write, refusal=None):
        events = [
            {
                "sequence": sequence,
                "byte_start": sequence,
                "byte_end": sequence + 1,
                # A session gains its second project midway, which moves its passages.
                "project_id": PROJECTS[sequence % 10 == 0],
                "record": {
                    "kind": "riddle" if sequence in write.quarantined else "user_text",
                    "text": mark,
                    "timestamp": self._began,  # or it would be dated by its arrival, which `hurry_the_archive` moves
                },
            }
            for sequence, mark in write.events.items()
        ]
        body = self._envelope(batch_id=write.key, session_uid=write.session, source_generation="g1", events=events)
        self._send(write, "POST", "/v2/sessions/ingest", body, refusal, insist=write.outcome is Outcome.ACCEPTED)

    def _result(self, write):
        return (self._ask("GET", f"/v2/jobs/{write.answer['job_id']}") or {}).get("result")

    def _pick(self, kind):
        """One of the latest accepted writes of that kind that hasn't been erased."""
        alive = [write for write in self._writes if write.session not in self._erased]
        found = [write for write in alive if write.kind == kind and write.outcome is Outcome.ACCEPTED]
        return self._rng.choice(found[-5:]) if found else None

    def _sequences(self, session, *outcomes):
        writes = [write for write in self._writes if write.session == session and write.outcome in outcomes]
        return {sequence for write in writes for sequence in write.events if sequence < 1_000_000}
