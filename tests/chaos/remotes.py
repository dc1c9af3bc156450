"""The provider and the approver, which can be made to misbehave."""

import contextlib
import time

from tests.support.remote import Provider, RemoteServer

THINKING_SECS = 0.05  # so that a kill often finds a job halfway


def _late(request):
    time.sleep(2)
    return 504, b"", {}


def _hang_up(request):
    raise ConnectionAbortedError


AILMENTS = {
    "429": lambda request: (429, b"", {}),
    "500": lambda request: (500, b"", {}),
    "503": lambda request: (503, b"", {}),
    "nonsense": lambda request: (200, b"<html>", {}),
    "late": _late,
    "hanging up": _hang_up,
}


class Remotes:
    def __init__(self, history):
        self._history = history
        self._ailing = {"provider": [], "approver": []}
        self.provider, self.approver = Provider(), RemoteServer(self._approve)
        self.provider.respond = self._embed

    def settings(self, corpus):
        webhook = {"BACKSTORY_APPROVER": self.approver.url, "BACKSTORY_APPROVER_SECRET": "c2VjcmV0LW9mLXRoZS10ZXN0"}
        return self.provider.settings(corpus) | webhook

    @contextlib.contextmanager
    def ailing(self, who, ailment):
        self._ailing[who].append(ailment)
        try:
            yield
        finally:
            self._ailing[who].remove(ailment)

    def close(self):
        self.provider.close()
        self.approver.close()

    def _embed(self, request):
        ailment = self._consider("provider")
        return ailment(request) if ailment else self.provider.embed(request)

    def _approve(self, request):
        ailment = self._consider("approver")
        self._history.approvals.setdefault(request.json["extension_id"], []).append(not ailment)
        return ailment(request) if ailment else {"approved": True}

    def _consider(self, who):
        time.sleep(THINKING_SECS)
        return AILMENTS.get(next(iter(self._ailing[who]), None))
