"""A client whose sessions fail, recover, edit, commit and state rules. It shares, unshares, erases and rebuilds."""

from itertools import pairwise

from tests.chaos.clients.client import RECENT, Client
from tests.chaos.history import Outcome, Story, new_mark, words_of
from tests.chaos.questions import BAD_OPTION, PROJECT, TOOLS
from tests.support.work import Work

# Few enough to recur, and to overturn each other.
COMMON_RULES = ("Always use tabs, never spaces.", "From now on use spaces, not tabs.", "No, use pnpm, not npm.")
AT_ONCE = 2


class Coder(Client):
    """It insists on whatever decides who sees a session, so it always knows who should."""

    def __init__(self, stack, name, history, rng):
        super().__init__(stack, name, history, rng)
        self._outsider = stack.api(f"{name}'s colleague")
        self._stories = []
        self._unsent = {}  # by session: batches, each a list of sequences and records

    def actions(self):
        return {self.work: 12, self.share: 2, self.share_all: 0.2, self.erase: 0.7, self.rebuild: 0.1, self.pry: 6}

    def work(self):
        if len(self._unsent) < AT_ONCE:
            self._start()
        else:
            self._send_next(self._rng.choice([story for story in self._stories if story.uid in self._unsent]))

    def share(self):
        if story := self._pick():
            self._set_visibility(f"/v2/sessions/{story.uid}", [story], shared=not story.shared)

    def share_all(self):
        stories = [story for story in self._stories if not story.erased]
        self._set_visibility(f"/v2/projects/{PROJECT}", stories, shared=self._rng.random() < 0.5)

    def erase(self):
        if story := self._pick():
            write = self._hiding[story] = self._begin("erase", session=story.uid)
            self._send(write, "DELETE", f"/v2/sessions/{story.uid}", insist=True)
            self._unsent.pop(story.uid, None)
            story.erased = True

    def rebuild(self):
        self._send(self._begin("rebuild"), "POST", "/v2/index/rebuild")

    def pry(self):
        caller = self._rng.choice([self._outsider, self._outsider, self._caller])
        if hidden := [story for story in self._stories if not story.is_seen_by(caller.principal, None)]:
            self._pry(caller, None, hidden)

    def _start(self):
        uid, topic, handle = (new_mark(self._rng) for _ in range(3))
        tool, shared = self._rng.choice(TOOLS), self._rng.random() < 0.5
        story = Story(uid, topic, handle, self._caller.principal, shared=shared, tool=tool)
        events = list(enumerate(records_of(story, self._rng.uniform(0, 200), self._rng.choice(COMMON_RULES)), 1))
        cuts = [0, *sorted(self._rng.sample(range(1, len(events)), 2)), None]
        batches = [events[start:end] for start, end in pairwise(cuts)]
        self._unsent[uid] = self._rng.sample(batches, 3) if self._rng.random() < 0.3 else batches
        self._send_next(story, insist=True)
        self._stories.append(story)
        self._history.stories.append(story)

    def _send_next(self, story, insist=False):
        """A batch that it gives up on is sent again later, as a new one."""
        batch, *later = self._unsent[story.uid]
        write = self._begin("ingest", session=story.uid, events={n: words_of(record) for n, record in batch})
        events = [
            {"sequence": n, "byte_start": n, "byte_end": n + 1, "project_id": PROJECT, "record": record}
            for n, record in batch
        ]
        body = self._envelope(batch_id=write.key, session_uid=story.uid, source_generation="g1", events=events)
        body |= {"visibility": _visibility(story.shared), "keep_visibility": True}
        self._send(write, "POST", "/v2/sessions/ingest", body, insist=insist)
        if write.outcome is Outcome.ACCEPTED:
            self._unsent[story.uid] = later
            if not later:
                del self._unsent[story.uid]

    def _set_visibility(self, path, stories, *, shared):
        write = self._begin("share" if shared else "unshare")
        self._send(write, "PATCH", path, {"visibility": _visibility(shared)}, insist=True)
        for story in stories:
            if story.shared and not shared:
                self._hiding[story] = write
            story.shared = shared

    def _pick(self):
        alive = [story for story in self._stories if not story.erased]
        return self._rng.choice(alive[-RECENT:]) if alive else None


def records_of(story, day, rule=COMMON_RULES[0]):
    """The topic is in everything that can be derived: the title, a rule, a pitfall, a fix, a file, a commit."""
    topic, tool = story.topic, story.tool
    work = Work(f"Mend {story.handle} in {topic}. From now on, run {topic} before the tests.", day, branch=topic)
    work.failed(f"{tool} --fast", f"error: profile {topic}: {BAD_OPTION}").ran(f"{tool} --quick")
    work.said(f"The profile of {story.handle} is {topic}.").asked(rule)
    work.edited(f"{topic}/{story.handle}.py", f"retry_with_backoff({topic})").ran(f"make test-{tool}")
    work.ran(f'git commit -m "Retry {topic}"', f"[{topic} abc1234] Retry {topic}")
    return work.said(f"I mended {story.handle}: {topic} now retries with a backoff, and the tests pass.").records


def _visibility(shared):
    return "project" if shared else "private"
