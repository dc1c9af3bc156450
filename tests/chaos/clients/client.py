"""What all clients do: act steadily, retry as the docs say, and note what they were told."""

import time

import httpx

from tests.chaos.history import Outcome, Write, new_mark
from tests.chaos.questions import QUESTIONS, leaks

PAUSE_SECS = 0.15
RETRY_SECS = 0.2
PATIENCE_SECS = 90
RECENT = 6
GIVES_UP = 0.05  # the chance, at each failure


class Client:
    def __init__(self, stack, name, history, rng):
        self._caller, self._history, self._rng = stack.api(name), history, rng
        self._caller.http.timeout = 10
        self._writes = []
        self._hiding = {}  # by story: the write that hid it, until its job is known to have ended

    def actions(self):
        """What it does, and how often."""
        raise NotImplementedError

    def run(self, stop):
        actions = self.actions()
        while not stop.wait(PAUSE_SECS):
            self._rng.choices(list(actions), list(actions.values()))[0]()

    def _begin(self, kind, **fields):
        write = Write(kind, new_mark(self._rng), **fields)
        self._writes.append(write)
        self._history.writes.append(write)
        return write

    def _envelope(self, **fields):
        return {"schema_version": "2.0", "access_domain": self._caller.corpus, **fields}

    def _send(self, write, method, path, body=None, refusal=None, insist=False):
        headers = {"Idempotency-Key": write.key}
        headers |= {"Backstory-User": write.user} if write.user and write.kind != "erase_user" else {}
        deadline = time.monotonic() + PATIENCE_SECS
        write.tries += 1
        while not (answer := self._ask(method, path, body, headers)):
            assert time.monotonic() < deadline, f"no answer to {method} {path} in {PATIENCE_SECS} s"
            if not insist and self._rng.random() < GIVES_UP:
                return
            write.tries += 1
            time.sleep(RETRY_SECS)
        write.answer = answer
        refused = answer["error"]["class"] if answer["state"] == "rejected" else None
        write.outcome = Outcome.REFUSED if refused else Outcome.ACCEPTED
        self._expect(refused == refusal, write, refusal or "no refusal")

    def _ask(self, method, path, body=None, headers=None, caller=None):
        """None if there was no answer, or one that says to try again."""
        try:
            response = (caller or self._caller).http.request(method, path, json=body, headers=headers)
        except httpx.TransportError:
            return None
        answer = response.json()
        if response.status_code == 500:
            self._history.wrong_answers.append(f"{method} {path} got a 500: {answer}")
        return None if answer.get("state") == "rejected" and answer["error"]["retry"] != "never" else answer

    def _has_ended(self, write):
        return (self._ask("GET", f"/v2/jobs/{write.answer['job_id']}") or {}).get("state") == "succeeded"

    def _pry(self, caller, user, hidden):
        """Ask about one of the sessions that the caller, or that end user, must not see, and look for them all.

        A session is hidden as the request is accepted, and its lessons by the time that the job has ended.
        """
        for story, write in list(self._hiding.items())[:1]:
            if self._has_ended(write):
                del self._hiding[story]
        name = self._rng.choice(list(QUESTIONS))
        request = QUESTIONS[name].about(self._rng.choice(hidden[-RECENT:]), caller.corpus)
        gone = [story for story in hidden if not (QUESTIONS[name].shows_lessons and story in self._hiding)]
        answer = self._ask(*request, {"Backstory-User": user} if user else None, caller)
        self._history.answers_examined += answer is not None
        if found := leaks(answer, {secret for story in gone for secret in story.secrets}):
            self._history.wrong_answers.append(f"{name} showed {found} to {user or caller.principal}: {answer}")

    def _expect(self, holds, write, what):
        if not holds:
            self._history.wrong_answers.append(f"{write.kind} {write.key}: expected {what}, got {write.answer}")
