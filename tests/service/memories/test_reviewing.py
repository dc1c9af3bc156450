"""What the first release's rules left wrong is put right on upgrade."""

import hashlib

from service.catalog.schema import MIGRATIONS
from service.foundation.content import canonical_json
from tests.support.answers import contents

# Each is an id, a shelf, the text, the status and what it was merged into.
MEMORIES = [
    (1, 1, "The timeout is 30 seconds.", "superseded", None),
    (2, 1, "The timeout is 60 seconds.", "active", None),
    (3, 2, "The timeout is 30 seconds.", "active", None),
    (4, 1, "Deploy on Fridays.", "stale", None),
    (5, 2, "Deploy on Fridays.", "active", None),
    (6, 1, "Tag releases.", "active", None),
    (7, 1, "tag releases", "superseded", 6),
    (8, 2, "tag releases", "active", None),
    (9, 1, "branch Main", "active", None),
    (10, 1, "branch main", "superseded", 9),
    (11, 1, "module Queue", "new", None),
    (12, 1, "module queue", "new", None),
]

SHELF = "INSERT INTO shelves (digest, corpus, holds, projects, owner) VALUES (%s, %s, 'memories', %s, '')"

# That release gave both spellings of a word one key.
MEMORY = """
INSERT INTO memories (uid, shelf_id, content, content_hash, statement_key, status, merged_into, author, shape_key,
                      stance_key, importance, confidence, decay, effective_confidence, entities, pinned, level,
                      stands_alone, created_at, revised_at)
VALUES (%s, %s, %s, %s, hashtext(lower(%s)), %s, %s, 'ana', 0, 0, 5, 0.8, 0, 0.8, '{}', false, 0, %s, now(), now())
"""

LINKS = """
INSERT INTO edges VALUES (2, 'SUPERSEDES', 1), (6, 'SUPERSEDES', 7), (9, 'SUPERSEDES', 10);
INSERT INTO promotions (uid, corpus, proposer, from_shelf_id, to_shelf_id, proposed_at, state, decided_by)
SELECT 'pro_' || n, (SELECT min(corpus) FROM shelves), 'ana', 1, 2, now(), 'applied', 'ana'
FROM generate_series(1, 2) n;
INSERT INTO promotion_items VALUES (1, 1, 1, 3), (1, 2, 4, 5), (1, 3, 7, 8), (2, 1, 7, 8);
"""


def store_as_the_first_release_did(deployment, corpus):
    deployment.sql((MIGRATIONS / "0002_baseline.sql").read_text())
    deployment.sql("CREATE TABLE IF NOT EXISTS backstory_version (version_num varchar(32) PRIMARY KEY)")
    deployment.sql("INSERT INTO backstory_version VALUES ('0002') ON CONFLICT DO NOTHING")
    for projects in (["api"], []):
        identity = {"corpus": corpus, "holds": "memories", "projects": projects, "owner": ""}
        deployment.sql(SHELF, [hashlib.sha256(canonical_json(identity).encode()).digest(), corpus, projects])
    for number, shelf, text, status, merged_into in MEMORIES:
        digest = hashlib.sha256(text.encode()).hexdigest()
        deployment.sql(MEMORY, [f"mem_{number}", shelf, text, digest, text, status, merged_into, shelf == 1])
    deployment.sql(LINKS)


def test_outdated_copies_are_withdrawn_and_wrong_merges_parted(deployment, corpus):
    store_as_the_first_release_did(deployment, corpus)

    deployment.start("api")
    deployment.start("worker", "--queues", "flush,promotion,maintenance")
    deployment.start("beat")
    ana = deployment.api()
    ana.settle()

    assert contents(ana, scope="org") == ["tag releases"]
    (proposal,) = ana.get("/v2/promotions", state="proposed").json()["promotions"]
    assert ([item["uid"] for item in proposal["items"]], proposal["follows"]) == (["mem_2"], "pro_1")
    ana.job("POST", "/v2/memories", scope="project:api", content="Tag releases!")
    ana.job("POST", "/v2/maintenance", scope="project:api")
    spellings = ["branch Main", "branch main", "module Queue", "module queue"]
    assert contents(ana, scope="project:api") == ["Tag releases.", "The timeout is 60 seconds.", *spellings]
    ana.job("POST", "/v2/promotions/pro_2/revoke")
    assert contents(ana, scope="org") == []
