"""A short campaign, and then proof that its checker can fail."""

import contextlib
import random

import pytest

from tests.chaos.campaign import Campaign
from tests.chaos.clients.coder import records_of
from tests.chaos.history import Outcome, Story, new_mark
from tests.chaos.questions import PROJECT, QUESTIONS

SEED, FAULTS = 1, 8

ONE_EVENT = "(source_id, sequence) = (SELECT source_id, sequence FROM events LIMIT 1)"
ONE_PASSAGE = "(SELECT min(id) FROM passages WHERE text ~ '^qx[a-p]+$')"
ONE_MEMORY = "(SELECT min(id) FROM memories WHERE matter IS NULL)"
SABOTAGE = {
    "events: lost": f"DELETE FROM events WHERE {ONE_EVENT}",
    "events: surplus": f"""CREATE TEMP TABLE twin AS SELECT * FROM events WHERE {ONE_EVENT};
                           UPDATE twin SET sequence = 5000; INSERT INTO events TABLE twin""",
    "watermarks": "UPDATE sources SET durable_through = durable_through + 1",
    "passages: surplus": f"""CREATE TEMP TABLE twin AS SELECT * FROM passages WHERE id = {ONE_PASSAGE};
                             UPDATE twin SET id = -1, piece = 1, memory_id = NULL; INSERT INTO passages TABLE twin""",
    "vectors": f"DELETE FROM vectors WHERE passage_id = {ONE_PASSAGE}",
    "counts": "UPDATE shelves SET passages = passages + 1",
    "memories: lost": f"UPDATE memories SET content = 'other words' WHERE id = {ONE_MEMORY}",
    "working_memory": "UPDATE working_memories SET invalidated_at = now()",
    "promotions: surplus": """INSERT INTO promotions (uid, corpus, proposer, from_shelf_id, to_shelf_id, proposed_at)
                              SELECT 'twin', corpus, 'ana', id, id, now() FROM shelves LIMIT 1""",
    "jobs": "UPDATE jobs SET state = 'failed' WHERE kind = 'maintenance.erase_session'",
    "derived: lost passages": "UPDATE passages SET turn = turn + 1",
    "derived: lost titles": "UPDATE sessions SET title = 'other words'",
    "derived: lost digests": "UPDATE digests SET outcome = 'other words'",
    "derived: surplus edits": "INSERT INTO edits TABLE edits",
    "derived: lost lessons": "UPDATE memories SET status = 'suggested' WHERE matter IS NOT NULL",
    "traces": "INSERT INTO heartbeats VALUES ('{erased}', now())",
}


@pytest.fixture(scope="module")
def campaign():
    with contextlib.closing(Campaign(SEED)) as campaign:
        yield campaign.run(FAULTS)


@pytest.mark.timeout(300)
def test_nothing_is_lost_or_doubled(campaign):
    assert campaign.violations() == []


@pytest.mark.timeout(300)
@pytest.mark.parametrize("violation", SABOTAGE)
def test_the_checker_notices_a_broken_ledger(campaign, violation):
    writes = [write for write in campaign.history.writes if write.outcome is Outcome.ACCEPTED]
    session = next(write.session for write in writes if write.kind == "erase")
    erased = next(mark for write in writes if write.session == session for mark in write.events.values())
    with campaign.checker(SABOTAGE[violation].replace("{erased}", erased)) as checker:
        found = checker.violations(only=violation.partition(":")[0])
    assert any(line.startswith(violation) for line in found), found


@pytest.mark.timeout(300)
def test_each_question_would_show_a_leak(campaign, monkeypatch):
    """Two more sessions are shared, while the history says that they are private."""
    coder = campaign.stack.api("coder-1")
    stories = [Story(*(new_mark(random.Random(f"{n} {part}")) for part in range(3)), "coder-1") for n in range(2)]
    for day, story in enumerate(stories):
        coder.ingest(story.uid, records_of(story, day), PROJECT)
    coder.job("POST", "/v2/memories", scope=f"project:{PROJECT}", content=stories[0].topic)
    coder.settle()
    monkeypatch.setattr(campaign.history, "stories", stories)
    with campaign.checker() as checker:
        assert {line.split(" showed ")[0].removeprefix("privacy: ") for line in checker.violations("privacy")} == set(
            QUESTIONS
        )
