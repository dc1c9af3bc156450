"""What records say about their session: its title, folder, branch and the like. Each is said once, until it changes."""

from backstory.common.records import Record
from backstory.transcripts.records import Reader, fingerprint


class Labels:
    """Those of one session."""

    def __init__(self) -> None:
        self._sent: Record = {}
        self._title = b""
        self._waiting_title: Record = {}
        self._has_users_title = False
        self._pull_requests: set[bytes] = set()

    def is_news(self, meta: Record) -> bool:
        """Take note of a `meta` record, and say whether to send it. Agents repeat these at every turn."""
        if "pull_request" in meta:
            known = len(self._pull_requests)
            if self._sent:  # Before anything is said, it is carried over from the session that was cleared.
                self._pull_requests.add(fingerprint(meta["pull_request"]))
            return len(self._pull_requests) > known
        is_users = meta["title_source"] == "user"
        if not meta["title"] or (self._has_users_title and not is_users):
            return False
        self._has_users_title = is_users
        earlier, self._title = self._title, fingerprint(meta)
        if not self._sent:  # A title alone makes no session: it waits for the first thing said.
            self._waiting_title = {"title": meta["title"], "title_source": meta["title_source"]}
            return False
        return self._title != earlier

    def due(self, reader: Reader) -> Record:
        """Return the fields to add to the session's next record."""
        fields = {
            "harness": reader.harness,
            "parent_session_uid": reader.session.parent,
            "cwd": reader.folder and str(reader.folder),
            "branch": reader.branch != "HEAD" and reader.branch and str(reader.branch),  # HEAD is no branch.
            "automated": reader.is_automated,
        }
        changed = {name: value for name, value in fields.items() if value and self._sent.get(name) != value}
        self._sent |= changed
        title, self._waiting_title = self._waiting_title, {}
        return title | changed
