"""A short campaign, and then proof that its checker can fail."""

import contextlib

import psycopg
import pytest

from tests.chaos.campaign import Campaign
from tests.chaos.history import Outcome

SEED, FAULTS = 1, 8

ONE_EVENT = "(source_id, sequence) = (SELECT source_id, sequence FROM events LIMIT 1)"
ONE_PASSAGE = "(SELECT min(id) FROM passages)"
SABOTAGE = {
    "events: lost": f"DELETE FROM events WHERE {ONE_EVENT}",
    "events: surplus": f"""CREATE TEMP TABLE twin AS SELECT * FROM events WHERE {ONE_EVENT};
                           UPDATE twin SET sequence = 5000; INSERT INTO events TABLE twin""",
    "watermarks": "UPDATE sources SET durable_through = durable_through + 1",
    "passages: surplus": f"""CREATE TEMP TABLE twin AS SELECT * FROM passages WHERE id = {ONE_PASSAGE};
                             UPDATE twin SET id = -1, piece = 1, memory_id = NULL; INSERT INTO passages TABLE twin""",
    "vectors": f"DELETE FROM vectors WHERE passage_id = {ONE_PASSAGE}",
    "counts": "UPDATE shelves SET passages = passages + 1",
    "memories: lost": "UPDATE memories SET content = 'other words' WHERE id = (SELECT min(id) FROM memories)",
    "working_memory": "UPDATE working_memories SET invalidated_at = now()",
    "promotions: surplus": """INSERT INTO promotions (uid, corpus, proposer, from_shelf_id, to_shelf_id, proposed_at)
                              SELECT 'twin', corpus, 'ana', id, id, now() FROM shelves LIMIT 1""",
    "jobs": "UPDATE jobs SET state = 'failed' WHERE kind = 'maintenance.erase_session'",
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
    with psycopg.connect(campaign.stack.catalog_url) as connection, connection.transaction(force_rollback=True):
        connection.execute(SABOTAGE[violation].format(erased=erased))
        found = campaign.violations(connection)
    assert any(line.startswith(violation) for line in found), found
