"""Takes the steps of a memory's life in any order, beside a model of the table in docs/memories.md.

Each wording has a number of its own, so any trace of it can be told wherever it appears.
"""

import itertools
import re
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.answers import flush, remember

SPELLINGS = st.sampled_from(["The gateway wants w{}.", "gateway wants w{}"])
WRITERS = st.sampled_from(["ana", "bo"])
ANY = st.integers(0, 30)
MIRRORED = {"export_config": {"export_enabled": True, "export_dir": "notes", "export_throttle_secs": 0}}
TIDYING = {"scope": "project:api", "abstractor": "extractive", "abstraction_threshold": 2, "collector": ["duplicate"]}


def wordings_in(text):
    return {int(number) for number in re.findall(r"wants w(\d+)", text)}


def pick(items, number):
    return items[-1 - number % len(items)]


@dataclass(eq=False)
class Stated:
    """One stored memory of the project. `into` is its correction, and `retired` what it is apart from that."""

    uid: str
    wording: int
    by: set = field(default_factory=set)
    retired: bool = False
    corrected: bool = False
    into: "Stated | None" = None
    corrector: str | None = None

    @property
    def live(self):
        return not self.retired and not self.corrected


class Life(RuleBasedStateMachine):
    def __init__(self, api, corpus, export_root):
        super().__init__()
        self.admin = api("cy", corpus=corpus)
        self.people = {name: api(name, roles=["read", "write"], corpus=corpus) for name in ("ana", "bo")}
        self.mirror = export_root / corpus
        self.memories, self.runs = [], []
        self.numbers = itertools.count()

    def attempt(self, caller, method, path, **body):
        """Returns the class of the refusal, or None."""
        answer = caller.http.request(method, path, json=body or None, headers={"Prefer": "wait=30"}).json()
        assert answer["state"] in ("succeeded", "rejected") or answer["error"]["class"] == "revision_conflict", answer
        return answer["error"] and answer["error"]["class"]

    def survivor_of(self, memory):
        return self.admin.get(f"/v2/memories/{memory.uid}").json()["merged_into"] or memory.uid

    def family(self, memory):
        """The memories that have been merged with this one. That alone is read from the server."""
        twins = [each for each in self.memories if each.wording == memory.wording]
        survivor = {each: self.survivor_of(each) for each in twins}
        return [each for each in twins if survivor[each] == survivor[memory]]

    def latest(self, memory):
        return self.latest(memory.into) if memory.into else memory

    def ever_stated_by(self, memory):
        family = self.family(memory)
        earlier = [self.ever_stated_by(each) for each in self.memories if each.into in family]
        return set().union(*(each.by for each in family), *earlier)

    def note(self, uid, wording, writer):
        if not (memory := next((each for each in self.memories if each.uid == uid), None)):
            self.memories.append(memory := Stated(uid, wording))
        memory.by.add(writer)
        return memory

    @initialize()
    def begin_with_a_promoted_memory(self):
        self.state("ana", "The gateway wants w{}.", in_session=False, again=None)
        self.propose(0, "org", approved=True)

    @rule(writer=WRITERS, spelling=SPELLINGS, in_session=st.booleans(), again=st.none() | ANY)
    def state(self, writer, spelling, in_session, again):
        live = [each for each in self.memories if each.live]
        wording = pick(live, again).wording if live and again is not None else next(self.numbers)
        text, session = spelling.format(wording), f"s{next(self.numbers)}" if in_session else None
        uid = remember(self.people[writer], text, entities=["gateway"], session_id=session)
        self.note(uid, wording, writer)
        self.export()

    @rule()
    def export(self):
        flush(self.admin, "mirroring", **MIRRORED)

    @precondition(lambda self: self.memories)
    @rule(number=ANY, writer=WRITERS)
    def correct(self, number, writer):
        old, wording = pick(self.memories, number), next(self.numbers)
        body = {"scope": "project:api", "content": f"The gateway wants w{wording}.", "supersedes": old.uid}
        if old.into:
            assert self.attempt(self.people[writer], "POST", "/v2/memories", **body) == "revision_conflict"
            return
        family = self.family(old)
        new = self.note(remember(self.people[writer], **body), wording, writer)
        for each in self.memories:
            if each in family or (each.wording == old.wording and each.live):
                each.retired = not each.live
                each.corrected, each.into, each.corrector = True, new, writer

    @precondition(lambda self: self.memories)
    @rule(number=ANY, writer=WRITERS)
    def retire(self, number, writer):
        memory = pick(self.memories, number)
        assert not self.attempt(self.people[writer], "PATCH", f"/v2/memories/{memory.uid}", status="stale")
        for each in [] if memory.into else self.family(memory):
            each.retired = True

    @precondition(lambda self: any(not each.live for each in self.memories))
    @rule(number=ANY, writer=WRITERS)
    def restore(self, number, writer):
        memory = last = pick([each for each in self.memories if not each.live], number)
        family, latest, into = self.family(memory), self.latest(memory), memory.into
        if self.attempt(self.people[writer], "PATCH", f"/v2/memories/{memory.uid}", status="active"):
            assert any(each.live and each.wording == memory.wording for each in self.memories)
            return
        while into and last.into.into:
            last = last.into
        gives_way = self.family(latest) if into else []
        if last.corrector and any(each.by - {last.corrector} for each in gives_way):
            gives_way = []
        for each in self.memories:
            if each in family or (into and each.into is into and each.wording == memory.wording):
                each.corrected, each.into, each.retired = False, None, each.retired and each not in family
        for each in gives_way:
            each.retired = not each.live or self.memories.index(each) > self.memories.index(memory)
            each.corrected, each.into, each.corrector = True, memory, None

    @precondition(lambda self: self.memories)
    @rule(number=ANY, writer=st.none() | WRITERS)
    def delete(self, number, writer):
        going = self.family(memory := pick(self.memories, number))
        refusal = self.attempt(self.people.get(writer, self.admin), "DELETE", f"/v2/memories/{memory.uid}")
        if writer and any(each.by != {writer} for each in going):
            assert refusal == "forbidden_scope"
        if refusal:
            return
        self.memories = [each for each in self.memories if each not in going]
        released = [each for each in self.memories if each.into in going]
        for each in released:
            twins = [twin for twin in self.memories if twin.wording == each.wording and twin not in released]
            later = [self.latest(twin) for twin in twins if twin.into and twin.corrector]
            each.into = memory.into or next((one for one in later if one.live and one not in going), None)
            each.corrected = bool(each.into) or self.ever_stated_by(each) == {each.corrector}

    @precondition(lambda self: any(each.live for each in self.memories))
    @rule(number=ANY, to_scope=st.sampled_from(["org", "user"]), approved=st.booleans())
    def propose(self, number, to_scope, approved):
        memory = pick([each for each in self.memories if each.live], number)
        self.promote(self.survivor_of(memory), "project:api", to_scope, approved)

    @rule(number=ANY)
    def promote_a_personal_copy(self, number):
        if copies := self.admin.get("/v2/memories", scope="user").json()["memories"]:
            self.promote(pick(copies, number)["uid"], "user", "org", approved=True)

    def promote(self, uid, from_scope, to_scope, approved):
        body = {"from_scope": from_scope, "to_scope": to_scope, "items": [{"uid": uid}]}
        promotion = self.admin.job("POST", "/v2/promotions", **body)
        if approved:
            self.admin.job("POST", f"/v2/promotions/{promotion['promotion_id']}/approve")
            wider = self.admin.get("/v2/memories", scope=to_scope).text
            assert wordings_in(promotion["items"][0]["content"]) <= wordings_in(wider)

    @rule(number=ANY, decision=st.sampled_from(["approve", "approve", "decline", "revoke"]))
    def decide(self, number, decision):
        state = "applied" if decision == "revoke" else "proposed"
        if promotions := self.admin.get("/v2/promotions", state=state).json()["promotions"]:
            self.attempt(self.admin, "POST", f"/v2/promotions/{pick(promotions, number)['promotion_id']}/{decision}")

    @rule(scope=st.sampled_from(["project:api", "project:api", "org"]), dry_run=st.booleans())
    def maintain(self, scope, dry_run):
        self.runs.append(self.admin.job("POST", "/v2/maintenance", **TIDYING | {"scope": scope, "dry_run": dry_run}))

    @precondition(lambda self: self.runs)
    @rule(number=ANY)
    def apply_or_undo(self, number):
        run = pick(self.runs, number)
        self.attempt(self.admin, "POST", f"/v2/maintenance/{run['run_id']}/{'apply' if run['dry_run'] else 'undo'}")

    @invariant()
    def what_is_live_is_all_there_and_nothing_else_is_anywhere(self):
        live = {each.wording for each in self.memories if each.live}
        listed = self.admin.get("/v2/memories", limit=500).json()["memories"]
        stated = [each["content"] for each in listed if each["scope"] == "project:api" and not each["level"]]
        assert wordings_in(str(stated)) == live
        recalled = self.admin.post("/v2/memories/search", query="gateway", limit=50).text
        brief = self.admin.post("/v2/brief", project_id="api").text
        assert wordings_in(str(listed)) == wordings_in(recalled) == wordings_in(brief) == live
        assert wordings_in(self.mirrored()) <= live

    def mirrored(self):
        texts = []
        for path in self.mirror.rglob("mem_*.md"):
            try:
                texts.append(path.read_text())
            except FileNotFoundError:  # an export of a wider scope is under way
                continue
        return " ".join(texts)


def test_no_order_of_steps_leaves_a_corrected_wording_live_or_loses_a_statement(stack, api, corpus):
    corpora = (f"{corpus}-{number}" for number in itertools.count())
    run_state_machine_as_test(
        lambda: Life(api, next(corpora), stack.export_root), settings=settings(max_examples=12, stateful_step_count=30)
    )
