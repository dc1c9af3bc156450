"""The Python client. The types of its answers are in `backstory.client.answers`."""

from backstory.client.administration import Administration
from backstory.client.maintenance import Maintenance
from backstory.client.memories import Memories
from backstory.client.promotions import Promotions
from backstory.client.sessions import Sessions
from backstory.client.transfer import Transfer


class Client(Sessions, Memories, Promotions, Maintenance, Administration, Transfer):
    """Talks to a Backstory server: the one named, the one in the environment, or the local stack.

    A call that starts a job waits for it and returns its result. Its `.submit`, as in `client.flush.submit(...)`,
    returns the job at once. One client may be shared between threads.
    """
