"""The Python client. The types of its answers are in `backstory.client.answers`."""

from backstory.client.administration import Administration
from backstory.client.applications import Applications
from backstory.client.drivers import Awaiting, Blocking
from backstory.client.maintenance import Maintenance
from backstory.client.memories import Memories
from backstory.client.promotions import Promotions
from backstory.client.sessions import Sessions
from backstory.client.transfer import Transfer


class Methods(Applications, Sessions, Memories, Promotions, Maintenance, Administration, Transfer):
    """All that both clients can do. `steps.py` says how a method is written."""


class Client(Blocking, Methods):
    """Talks to a Backstory server: the one named, the environment's, that of `backstory login`, or the local stack.

    A call that starts a job waits for it and returns its result. Its `.submit`, as in `client.flush.submit(...)`,
    returns the job at once. One client may be shared between threads.
    """

    @property
    def corpus(self) -> str:
        return self._run(self._corpus())

    @corpus.setter
    def corpus(self, corpus: str) -> None:
        self._known["corpus"] = corpus


class AsyncClient(Awaiting, Methods):
    """`Client`'s methods, awaited; those that iterate take `async for`. The tasks of one event loop may share it."""
