"""A thin HTTP caller for one grant. It hides the envelope and nothing else."""

import uuid

import httpx

from tests.support.waiting import wait_until

EVENT_BYTES = 100


class Caller:
    def __init__(self, url, token, corpus, principal):
        self.url, self.token, self.corpus, self.principal = url, token, corpus, principal
        # The URL is plain HTTP on loopback, and loading certificates would cost more than most tests.
        self.http = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=45, trust_env=False, verify=False
        )

    def get(self, path, /, **params):
        """Returns the response."""
        return self.http.get(path, params=params or None)

    def post(self, path, /, **body):
        """Returns the response."""
        return self.http.post(path, json=body)

    def sessions(self, route, /, **body):
        """Call `ingest`, `search` or `tools/<name>` inside the envelope, and return the answer, even a refusal."""
        envelope = {"schema_version": "2.0", "access_domain": self.corpus}
        return self.http.post(f"/v2/sessions/{route}", json=envelope | body).json()

    def ingest(self, session_uid, records, project="api", start=1, **envelope):
        """Send records, or texts as the user's words, as events numbered from `start`. Returns the answer."""
        events = [
            {
                "sequence": sequence,
                "byte_start": (sequence - 1) * EVENT_BYTES,
                "byte_end": sequence * EVENT_BYTES,
                "project_id": project,
                "record": {"kind": "user_text", "text": record} if isinstance(record, str) else record,
            }
            for sequence, record in enumerate(records, start)
        ]
        batch = {"batch_id": uuid.uuid4().hex, "session_uid": session_uid, "source_generation": "g1", "events": events}
        return self.sessions("ingest", **batch | envelope)

    def search(self, query, **options):
        """Returns the answer."""
        return self.sessions("search", query=query, **options)

    def job(self, method, path, /, **body):
        """Run a job that must succeed, and return its result."""
        response = self.http.request(method, path, json=body or None, headers={"Prefer": "wait=30"})
        assert response.status_code == 200, response.text
        assert response.json()["state"] == "succeeded", response.text
        return response.json()["result"]

    def pause_embedding(self, action="pause"):
        """Pause, or resume, the corpus's first generation."""
        generation = self.get("/v2/index/generations").json()["generations"][0]
        self.post(f"/v2/index/generations/{generation['name']}/{action}").raise_for_status()

    def wait_for_queue(self, queue, timeout=120, interval=0.03):
        wait_until(lambda: self.get("/v2/status").json()["queues"][queue] == 0, timeout, interval)

    def settle(self, timeout=60):
        """Wait until the corpus has no work pending."""
        wait_until(lambda: self.get("/v2/status").raise_for_status().json()["pending"] == 0, timeout)
