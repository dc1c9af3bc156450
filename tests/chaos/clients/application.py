"""A client that adds its end users' messages and memories, and erases the users."""

from collections import Counter

from tests.chaos.clients.client import Client
from tests.chaos.history import Story, new_mark
from tests.chaos.questions import PROJECT

USERS = 3
SESSION_IDS = ("monday", "tuesday")  # every user has the same


class Application(Client):
    """It never gives up, since the server numbers the messages, and the history must know their numbers."""

    def __init__(self, stack, name, history, rng):
        super().__init__(stack, name, history, rng)
        self._users = [new_mark(rng) for _ in range(USERS)]
        self._stories = {}  # by user and session
        self._sent = Counter()
        self._erased = []

    def actions(self):
        return {self.add: 6, self.remember: 1, self.erase_user: 0.4, self.pry: 4}

    def add(self):
        user, session_id = self._rng.choice(self._users), self._rng.choice(SESSION_IDS)
        session = f"{user}/{session_id}"
        if session not in self._stories:
            marks = new_mark(self._rng), new_mark(self._rng)
            self._stories[session] = Story(session_id, *marks, self._caller.principal, user=user)
            self._history.stories.append(self._stories[session])
        story = self._stories[session]
        trait = self._rng.choice(["I'm allergic to", "I live in Port", "Tell me about"])
        texts = {"user": f"{trait} {story.topic}.", "assistant": f"Noted, {story.handle}: {story.topic}."}
        events = dict(enumerate(texts.values(), self._sent[session] + 1))
        self._sent[session] += len(events)
        messages = [{"role": role, "content": text} for role, text in texts.items()]
        body = {"session_id": session_id, "messages": messages} | (
            {"project": PROJECT} if session_id == "monday" else {}
        )
        self._send(
            self._begin("add", session=session, user=user, events=events), "POST", "/v2/messages", body, insist=True
        )

    def remember(self):
        write = self._begin(
            "remember", user=self._rng.choice(self._users), scope="user", memories=[new_mark(self._rng)]
        )
        self._send(write, "POST", "/v2/memories", {"scope": "user", "content": write.memories[0]}, insist=True)

    def erase_user(self):
        self._erased.append(user := self._users.pop(self._rng.randrange(USERS)))
        self._users.append(new_mark(self._rng))
        write = self._begin("erase_user", user=user)
        self._send(write, "DELETE", f"/v2/users/{user}", insist=True)
        for story in self._stories.values():
            if story.user == user:
                story.erased, self._hiding[story] = True, write

    def pry(self):
        """As a user, as the token itself, or as a user who was erased."""
        user = self._rng.choice([*self._users, None, *self._erased[-2:]])
        if hidden := [story for story in self._stories.values() if not story.is_seen_by(self._caller.principal, user)]:
            self._pry(self._caller, user, hidden)
