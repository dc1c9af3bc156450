"""Every table in the schema is accounted for, so that a new one can't keep what was erased."""

from backstory import Client
from tests.support.answers import flush
from tests.support.stored import seal
from tests.support.work import Work

WORD = "Quillwort"
# Rows of these outlive an erasure, emptied of all that a session said.
EMPTIED = {"sessions", "jobs", "promotions", "maintenance_runs", "mirrors"}
# These hold names, counts and hashes, and never anything that was said.
WITHOUT_CONTENT = {
    *("catalog", "backstory_version", "shelves", "sharing_choices", "merged_projects", "unlearned"),
    *("generations", "shelf_changes", "heartbeats", "sign_in_links"),
}


def counts(deployment):
    tables = deployment.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = "SELECT count(*), count(*) FILTER (WHERE whole::text ILIKE %s) FROM {} whole"
    return {table: deployment.sql(rows.format(table), [f"%{WORD}%"])[0] for (table,) in tables}


def fill(deployment, ana):
    for day in range(2):
        work = Work(f"From now on, ask {WORD} first.", day, branch=WORD, task_id=WORD)
        work.failed(f"{WORD} --fast", f"{WORD}: unknown option '--fast'").ran(f"{WORD} --quick")
        work.edited(f"{WORD}.py", f"ask({WORD})").ran(f"git commit -m {WORD}", f"[main abc1234] {WORD}")
        work.said(f"{WORD} is done.").send(ana, f"s{day}")
    facts = [f"The {name} job of {WORD} runs at night." for name in ("index", "audit", "billing", "backup", "export")]
    mirrored = {"export_enabled": True, "export_dir": "notes"}
    uid = flush(ana, "s0", *facts, working_memory={"goal": WORD}, export_config=mirrored)["stored"][0]
    with Client(ana.url, ana.token) as client:
        client.maintain("project:api", abstractor="extractive", force=True)
        proposal = client.propose_promotion([{"uid": uid}], "org", from_scope="project:api")
        client.approve_promotion(proposal["promotion_id"], f"{WORD} agrees.")
    ana.settle()
    ana.pause_embedding()
    ana.ingest("s1", [f"{WORD} waits for a vector."], start=50)
    ana.wait_for_queue("ingest")
    seal(deployment)


def test_erasure_reaches_every_table_that_can_hold_something_of_a_session(deployment):
    deployment.start("worker")
    deployment.start("api")
    fill(deployment, ana := deployment.api())
    before = counts(deployment)
    unfilled = [table for table, (rows, _) in before.items() if not rows and table not in WITHOUT_CONTENT]
    assert unfilled == [], "Give each of these a row in `fill`, unless it belongs in WITHOUT_CONTENT."
    assert [table for table in WITHOUT_CONTENT if before[table][1]] == []

    for uid in ("s0", "s1"):
        ana.job("DELETE", f"/v2/sessions/{uid}")

    after = counts(deployment)
    assert [table for table, (_, with_the_word) in after.items() if with_the_word] == []
    assert {table for table, (rows, _) in after.items() if rows} - WITHOUT_CONTENT == EMPTIED
