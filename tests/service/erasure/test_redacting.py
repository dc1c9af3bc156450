"""Secrets are planted with redaction off, and then looked for in every table and file."""

import json
import shutil

from backstory import Client
from tests.support.answers import contents, refusal
from tests.support.stored import archive, objects_of, seal, traces
from tests.support.waiting import wait_until
from tests.support.work import Work

# The title and the derived state are cut off inside the token, too early for a rule to know it.
PIECE = "asterQ7x"
TOKEN = f"ghp_{PIECE}K2mB7nW2kLp9RcV5dHs3JfY6gAe0"
RECORDS = [
    f"{'Kindly mend the deploy, ' * 2}it signs in with {TOKEN} and fails.",
    {"kind": "tool_call", "tool_name": "Bash", "tool_input": {"argv": ["login", "--password", f"{PIECE}a"]}},
    {"kind": "tool_result", "tool_result": f"{'denied ' * 26}{TOKEN}", "is_error": True},
    {"kind": "unknown", "password": f"{PIECE}b"},
    "Nothing to hide here. <private>quince</private>",
]


def plant(deployment):
    ana = deployment.api()
    ana.ingest("leaky", RECORDS, batch_id="first")
    ana.ingest("clean", ["All is well."])
    seal(deployment)
    with Client(ana.url, ana.token) as client:
        client.flush("leaky", "api", derive=True)
        episodes = [
            {"content": f"The {name} job of Ledger has DB_PASSWORD={PIECE}c", "source": f"token={TOKEN}"}
            for name in ("nightly", "weekly", "billing", "backup", "export")
        ]
        mirrored = {"export_enabled": True, "export_dir": "notes"}
        flush = {"working_memory": {"env": {"API_KEY": TOKEN}}, "episodes": episodes, "export_config": mirrored}
        uid = client.flush("stated", "api", **flush)["stored"][0]
        client.maintain("project:api", abstractor="extractive", dry_run=True, force=True)
        client.maintain("project:api", abstractor="extractive", force=True)
        proposal = client.propose_promotion([{"uid": uid}], "org", from_scope="project:api")
        client.approve_promotion(proposal["promotion_id"], f"I tried it with {TOKEN}")
    ana.wait_for_queue("ingest")
    return flush, uid


def test_stored_text_is_redacted_again_through_every_copy(deployment):
    deployment.env["BACKSTORY_REDACT"] = "false"
    worker = deployment.start("worker", "--queues", "ingest,flush,promotion,maintenance")
    deployment.start("api")
    flush, uid = plant(deployment)
    ana, bo = deployment.api(), deployment.api("bo", projects=["api"])
    citation = ana.search("mend the deploy")["results"][0]["citation"]
    deployment.kill(worker)
    waiting = {"working_memory": {"note": f"use {TOKEN}"}, "episodes": [{"content": f"Later, use {TOKEN}"}]}
    late = ana.post("/v2/sessions/flush", session_id="late", project_id="api", **waiting).json()["job_id"]
    assert traces(deployment, "quince") == []
    assert set(traces(deployment, PIECE)) >= {
        *("events", "sessions", "passages", "working_memories", "memories", "promotions", "jobs"),
        *("maintenance_changes", "abstracted_groups", ".md", ".zst"),
    }

    assert refusal(bo.post("/v2/redactions").json()) == "forbidden_scope"
    untouched = objects_of(deployment, "clean")
    (sealed,) = objects_of(deployment, "leaky")
    shutil.copy(sealed, older := deployment.folder.parent / f"{deployment.corpus}.zst")
    deployment.start("worker", "--queues", "maintenance")
    receipt = json.loads(deployment.run("redact", "--json", token=ana.token).stdout)
    assert traces(deployment, PIECE) == []
    assert receipt == receipt | {"secrets": 4, "sessions": 1, "events": 4, "archive_objects": 1, "jobs": 1}
    assert receipt == receipt | {"working_memories": 2, "mirror_files": 5, "promotions": 1}
    assert objects_of(deployment, "clean") == untouched
    assert archive(deployment, "verify")["problems"] == []
    assert "nothing to redact" in deployment.run("redact", token=ana.token).stdout

    # As a job leaves it that was killed between the catalog and the archive, or in the middle of an object.
    objects_of(deployment, "leaky")[0].unlink()
    shutil.move(older, sealed)
    (sealed.parent / ".unfinished-1").write_text(TOKEN)
    deployment.sql("UPDATE archive_objects SET name = %s WHERE header LIKE '%%leaky%%'", [sealed.name])
    assert ana.job("POST", "/v2/redactions")["archive_objects"] == 1
    assert traces(deployment, PIECE) == []
    assert archive(deployment, "verify")["problems"] == []

    deployment.start("worker", "--queues", "flush")
    wait_until(lambda: ana.get(f"/v2/jobs/{late}").json()["state"] == "succeeded")
    assert ana.ingest("leaky", RECORDS, batch_id="first")["state"] == "replayed"
    assert "[REDACTED] and fails" in json.dumps(ana.sessions("tools/session_records", citation=citation))
    with Client(ana.url, ana.token) as client:
        assert "[REDACTED]" in client.recall("nightly job", "api")["results"][0]["content"]
        client.wait(client.delete_memory.submit(uid))
        retried = [each | {"content": each["content"].replace(f"{PIECE}c", "[REDACTED]")} for each in flush["episodes"]]
        assert client.flush("stated", "api", episodes=retried)["stored"] == []

    deployment.env["BACKSTORY_CATALOG"] = deployment.catalog_url = deployment.new_database()
    assert archive(deployment, "restore")["problems"] == []
    assert traces(deployment, "mend the deploy") and not traces(deployment, PIECE)


def test_no_lesson_holds_a_secret_once_the_job_has_ended(deployment):
    deployment.env["BACKSTORY_REDACT"] = "false"
    learner = deployment.start("worker", "--queues", "ingest")
    deployment.start("worker", "--queues", "maintenance")
    deployment.start("api")
    ana = deployment.api()
    for day in range(3):
        for visibility, command in (("project", "npm test"), ("private", "npm run lint")):
            work = Work(f"Task {day}.", day).ran(f"GH={TOKEN} {command}").ran("make build")
            work.send(ana, f"{visibility}-{day}", visibility=visibility)
    ana.wait_for_queue("ingest")
    assert len(deployment.sql("SELECT id FROM memories WHERE lesson::text LIKE %s", [f"%{PIECE}%"])) == 2
    deployment.kill(learner)  # as if it were far behind
    ana.job("POST", "/v2/redactions")
    assert traces(deployment, PIECE) == []
    assert "Build: `make build`" in contents(ana)
