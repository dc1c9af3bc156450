"""A session in brief. Every part is of bounded size, so following one more record always costs the same."""

import re
from dataclasses import dataclass, field

from service.actions import kinds
from service.digests.prose import opening_of, paragraphs_of
from service.digests.titles import Standing, heading_of, title_from
from service.foundation.content import Json, shortened
from service.noticing.errors import error_line
from service.noticing.sightings import mark_of_call, matter_of
from service.sessions.records import label, users_title

MESSAGE_CHARS, OUTCOME_CHARS, ITEM_CHARS = 600, 300, 200
MOST_FILES, MOST_LISTED, MOST_ERRORS = 200, 50, 3
SHORTEST_OUTCOME = 40

_EXCLAMATION = re.compile(r"\A(?:Perfect|Excellent|Great)! +(?=\w)")
# What an agent says between two tool calls, or after an errand at the end.
_IN_PASSING = re.compile(
    r"(?:(?:good|great|perfect|ok(?:ay)?)\W+)?(?:now|let me|let's|I'll|I will|I'm (?:going|\w+ing)|next|first)\b"
    r"|(?:done\W+)?(?:committed|pushed|shipped|you're welcome).{0,250}\Z",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Digest:
    title: str = ""
    standing: int = Standing.NONE
    automated: bool = False
    goal: str = ""
    last_request: str = ""
    last_answer: str = ""
    outcome: str = ""
    settled_outcome: str = ""  # of the turns that are over
    requests: int = 0
    tool_uses: int = 0
    longest_answer: int = 0
    branches: list[str] = field(default_factory=list)  # the latest last, as in the other lists
    files: list[str] = field(default_factory=list)
    commits: list[Json] = field(default_factory=list)
    pull_requests: list[str] = field(default_factory=list)
    open_tasks: dict[str, str] = field(default_factory=dict)  # by id
    errors: dict[str, str] = field(default_factory=dict)  # by tool, until that tool works again
    # A fork or a resumed copy has the same marks as its original. They come from the first message and the first call.
    opening_mark: int | None = None
    call_mark: int | None = None

    @property
    def is_substantial(self) -> bool:
        """False for a passing question, which tells the next session nothing."""
        did_something = self.files or self.commits or self.open_tasks or self.tool_uses >= 3
        said_much = self.requests >= 3 or (self.longest_answer >= 40 and len(self.goal) + self.longest_answer >= 100)
        return bool(did_something or said_much) and not self.automated

    def describe(self, record: Json, branch: str | None) -> None:
        """Take in what a record says about the session itself."""
        self.automated |= record.get("automated") is True
        if title := label(record, "title"):
            self._offer_title(title, Standing.USER if users_title(record) else Standing.AGENT)
        # A subagent's task comes to it from its parent, and so not as a user's words.
        if record.get("kind") == "system_text" and record.get("parent_session_uid") and label(record, "text"):
            self._offer_title(*title_from(record["text"]))
            self.goal = self.goal or shortened(record["text"], MESSAGE_CHARS)
        if branch and self.branches[-1:] != [branch]:
            _put_last(self.branches, branch, MOST_LISTED)

    def follow(self, action: kinds.Action) -> None:
        match action:
            case kinds.Asked():
                self._follow_request(action)
            case kinds.Answered():
                self._follow_answer(action.text)
            case kinds.Finished():
                self._follow_tool(action)
            case kinds.Planned() if heading := heading_of(action.text):
                self._offer_title(heading, Standing.PLAN)
            case kinds.Committed() if action.is_certain:
                commit = {"sha": action.sha, "subject": action.subject}
                # Amending makes another commit in the first one's place.
                self.commits = [*(each for each in self.commits if each["subject"] != action.subject), commit]
                del self.commits[:-MOST_LISTED]
            case kinds.OpenedPullRequest():
                _put_last(self.pull_requests, action.url, MOST_LISTED)
            case kinds.ListedTasks():
                tasks = enumerate(action.open_tasks[:MOST_LISTED])
                self.open_tasks = {f"listed {number}": shortened(text, ITEM_CHARS) for number, text in tasks}
            case kinds.KeptTask(is_open=False):
                self.open_tasks.pop(action.task_id, None)
            case kinds.KeptTask(text=str(text)) if len(self.open_tasks) < MOST_LISTED:
                self.open_tasks[action.task_id] = shortened(text, ITEM_CHARS)

    def note_changed(self, path: str) -> None:
        _put_last(self.files, path, MOST_FILES)

    def _offer_title(self, title: str, standing: Standing) -> None:
        """A title that someone chose can be changed by them. One that is made here stays, once it is good."""
        if title and (standing > self.standing or standing == self.standing >= Standing.AGENT):
            self.title, self.standing = title, standing

    def _follow_request(self, asked: kinds.Asked) -> None:
        self.requests += 1
        self.settled_outcome = self.outcome
        self.last_request, self.last_answer = shortened(asked.text, MESSAGE_CHARS), ""
        title, standing = title_from(asked.text)
        if not self.goal or self.standing == Standing.GREETING:
            self.goal = self.last_request
        if self.standing < Standing.REQUEST:
            self._offer_title(title, standing)
        if self.requests == 1 and asked.at:
            self.opening_mark = matter_of(asked.at.isoformat(), asked.text)

    def _follow_answer(self, text: str) -> None:
        self.last_answer = shortened(text, MESSAGE_CHARS)
        self.longest_answer = max(self.longest_answer, len(text))
        if _is_an_outcome(self.last_answer) or not _is_an_outcome(self.outcome):
            self.outcome = opening_of(_EXCLAMATION.sub("", " ".join(paragraphs_of(text))), OUTCOME_CHARS)

    def _follow_tool(self, finished: kinds.Finished) -> None:
        self.tool_uses += 1
        if _is_an_outcome(self.settled_outcome):  # what was said before this call was not the turn's last word
            self.outcome = self.settled_outcome
        self.call_mark = self.call_mark or mark_of_call(finished.call_id)
        self.errors.pop(tool := finished.tool[:ITEM_CHARS], None)
        if finished.failed:
            line = error_line(finished.output, failed=True) if len(finished.output) > ITEM_CHARS else None
            self.errors[tool] = f"{tool}: {line.text if line else shortened(finished.output, ITEM_CHARS)}"
            self.errors = dict(list(self.errors.items())[-MOST_ERRORS:])


def _is_an_outcome(answer: str) -> bool:
    return len(answer) >= SHORTEST_OUTCOME and not answer.endswith(":") and not _IN_PASSING.match(answer)


def _put_last(items: list[str], item: str, most: int) -> None:
    items[:] = [*(each for each in items if each != item), item][-most:]
