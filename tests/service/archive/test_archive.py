"""One deployment serves several steps of a story, since starting its roles costs more than the steps do."""

import json
import shutil
import signal

import pytest
import zstandard

from service.archive.folder import ArchiveFault, SessionFolder
from service.archive.sealing import schedule_sealing
from service.foundation.settings import Settings
from service.runtime import Runtime
from tests.support.stored import archive, objects_of, seal, traces
from tests.support.waiting import wait_until

CANARY = "canary-heron-41"


def start(deployment, queues):
    deployment.start("worker", "--queues", queues)
    deployment.start("api")


def test_beat_seals_a_quiet_session_into_one_object_and_leaves_a_busy_one(stack, api, corpus):
    ana = api()
    for sequence in range(1, 6):
        ana.ingest("../../quiet", [f"message {sequence}"], start=sequence)
    ana.ingest("busy", ["just now"])
    ana.ingest("endless", ["long ago"], batch_id="oldest")
    ana.ingest("endless", ["just now"], start=2)
    age = "UPDATE batches SET received_at = now() - %s::interval WHERE corpus = %s AND "
    stack.sql(age + "true", ["-1 hour", corpus])  # so that none goes quiet while the test waits
    stack.sql(age + "batch_id = 'oldest'", ["11 minutes", corpus])
    quiet = "source_id IN (SELECT s.id FROM sources s JOIN sessions ON sessions.id = session_id WHERE uid LIKE '..%%')"
    stack.sql(age + quiet, ["45 seconds", corpus])

    def archived(uid):
        return ana.sessions("tools/session_get", session_uid=uid)["coverage"][0]["archived"]

    wait_until(lambda: (archived("../../quiet"), archived("endless")) == (5, 2))
    assert archived("busy") == 0
    (path,) = SessionFolder.of(stack.objects, corpus, "../../quiet").objects()
    with zstandard.open(path, "rt") as file:
        header, *batches = map(json.loads, file)
    assert (header["session_uid"], header["owner"], len(batches)) == ("../../quiet", "ana", 5)


def test_the_archive_is_repaired_and_restores_a_lost_catalog(deployment):
    start(deployment, "maintenance")
    ana, bo = deployment.api(), deployment.api("bo", roles=["read", "write"])
    records = ["export DB_PASSWORD=fake-Zq81x", {"kind": "?"}, {"kind": "user_text", "text": "b", "timestamp": 1e9}]
    ana.ingest("mixed", records[:2], batch_id="first")
    ana.ingest("mixed", records[1:], start=2, batch_id="overlapping")
    bo.ingest("private", ["mine alone"], project=None)
    ana.ingest("erased", [CANARY])
    seal(deployment)
    ana.post("/v2/sessions/flush", session_id="mixed", project_id="secret")
    seal(deployment)
    shutil.copytree(deployment.objects, older_copy := deployment.folder / "older")
    assert ana.job("DELETE", "/v2/sessions/erased")["archive_objects"] == 1
    assert archive(deployment, "verify") == {"objects": 3, "tombstones": 1, "unsealed_batches": 0, "problems": []}

    damaged, (missing,) = objects_of(deployment, "mixed")[0], objects_of(deployment, "private")
    sealed = damaged.read_bytes(), missing.read_bytes()
    damaged.write_bytes(sealed[0][:-30])
    missing.unlink()
    problems = archive(deployment, "verify", status=1)["problems"]
    assert [(each["path"], each["fault"]) for each in problems] == [
        (str(damaged), "damaged"),
        (str(missing), "missing"),
    ]
    archive(deployment, "verify", "--repair")
    assert (damaged.read_bytes(), missing.read_bytes()) == sealed

    def stored():
        return deployment.sql(
            """SELECT uid, session.owner, projects, started_at, first_timestamp, edition, durable_through,
                      quarantined, redactions, to_jsonb(events.*) - 'source_id'
               FROM sessions session JOIN shelves ON shelves.id = shelf_id JOIN sources ON session_id = session.id
               JOIN events ON source_id = sources.id ORDER BY uid, sequence"""
        )

    before = stored()
    deployment.kill("api")
    deployment.kill("worker")
    deployment.env["BACKSTORY_CATALOG"] = deployment.catalog_url = deployment.new_database()
    shutil.copytree(older_copy, deployment.objects, dirs_exist_ok=True)
    restored = {"sessions": 2, "events": 4, "already_present": 0, "erased": 1, "problems": []}
    assert archive(deployment, "restore") == restored
    assert archive(deployment, "restore") == restored | {"sessions": 0, "events": 0, "already_present": 2}
    assert stored() == before

    start(deployment, "ingest,maintenance")
    assert ana.ingest("mixed", records[1:], start=2, batch_id="overlapping")["state"] == "replayed"
    assert len(ana.ingest("mixed", records)["duplicates"]) == 2
    assert ana.ingest("erased", [CANARY])["error"]["class"] == "evidence_unavailable"
    assert deployment.api(projects=["api"]).sessions("tools/session_list")["total"] == 0
    wait_until(lambda: bo.search("mine alone")["results"][:1] and not objects_of(deployment, "erased"))
    missing.unlink()
    assert archive(deployment, "verify", "--repair")["problems"] == [
        {"path": str(missing), "fault": "missing", "repaired": True}
    ]

    objects_of(deployment, "mixed")[-1].write_bytes(b"rot")
    deployment.env["BACKSTORY_CATALOG"] = deployment.new_database()
    report = archive(deployment, "restore", status=1)
    assert (report["sessions"], report["problems"][-1]["fault"]) == (2, "damaged")
    shutil.rmtree(deployment.objects / "manifests")
    deployment.env["BACKSTORY_CATALOG"] = deployment.new_database()
    faults = [problem["fault"] for problem in archive(deployment, "restore", status=1)["problems"]]
    assert any("who may see it" in fault for fault in faults)


def test_a_folder_that_cannot_be_written_shows_in_status_and_holds_no_other_up(stack, api, corpus):
    ana = api()
    obstacle = SessionFolder.of(stack.objects, corpus, "blocked").path
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.touch()  # permissions would not stop root
    for uid in ("blocked", "free"):
        ana.ingest(uid, ["hello"])
    stack.sql("UPDATE batches SET received_at = now() - interval '1 minute' WHERE corpus = %s", [corpus])

    def problems():
        schedule_sealing(runtime)
        return [problem["detail"] for problem in ana.get("/v2/status").json()["problems"]]

    runtime = Runtime(Settings(catalog=stack.catalog_url, broker=stack.broker_url))
    wait_until(lambda: "The archive can't be written: File exists." in problems())
    assert len(SessionFolder.of(stack.objects, corpus, "free").objects()) == 1
    obstacle.unlink()
    its_jobs = "corpus = %s AND kind = 'maintenance.seal_sessions'"
    stack.sql(f"UPDATE jobs SET run_after = now() WHERE {its_jobs}", [corpus])
    wait_until(lambda: not problems())
    assert len(SessionFolder.of(stack.objects, corpus, "blocked").objects()) == 1
    assert stack.sql(f"SELECT count(*) FROM jobs WHERE {its_jobs}", [corpus]) == [(1,)]


def test_an_object_that_lands_after_its_erasure_is_taken_away_again(tmp_path):
    folder = SessionFolder.of(tmp_path, "acme", "s1")
    folder.erase({"session_uid": "s1"})
    with pytest.raises(ArchiveFault, match="tombstone"):
        folder.seal(1, [{"text": CANARY}])
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [folder.tombstone]


def test_an_erased_session_leaves_no_trace_in_any_table_or_file(deployment):
    worker = deployment.start("worker")
    deployment.start("api")
    ana = deployment.api()
    batch = {"session_uid": "s1", "records": [f"The word is {CANARY}."], "batch_id": "b1"}
    ana.ingest(**batch)
    mirrored = {"export_enabled": True, "export_dir": "notes", "export_throttle_secs": 0}

    def flush(session, texts, entity, **more):
        episodes = [{"content": text, "entities": [entity]} for text in texts]
        body = {"session_id": session, "project_id": "api", "episodes": episodes, "export_config": mirrored, **more}
        return ana.job("POST", "/v2/sessions/flush", **body)["stored"]

    uid, _ = flush("s1", [f"Birds say {CANARY}", f"birds say {CANARY}."], "Birds", working_memory={"goal": CANARY})
    flush("s1", [f"{name} knows {CANARY}" for name in ("Al", "Bo", "Cy", "Di", "Ed")], CANARY)
    others = flush("s2", [f"Birds like {food}" for food in ("fish", "frogs", "seeds", "worms")], "Birds")
    proposal = ana.job("POST", "/v2/promotions", from_scope="project:api", to_scope="org", items=[{"uid": uid}])
    ana.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve", reason=f"{CANARY} is right")
    for dry_run in (True, False):
        ana.job("POST", "/v2/maintenance", scope="project:api", abstractor="extractive", dry_run=dry_run)
    flush("s2", [], "")
    seal(deployment)
    ana.settle()
    expected = {"events", "passages", "memories", "maintenance_changes", "abstracted_groups", ".zst", ".md"}
    assert expected <= set(traces(deployment, CANARY))

    deployment.signal(worker)
    ana.ingest("s1", [f"{CANARY} again"], start=2)
    ana.post("/v2/sessions/flush", session_id="s1", project_id="api", episodes=[{"content": f"{CANARY} late"}])
    ana.post("/v2/maintenance", scope="project:api", abstractor="extractive", force=True, dry_run=True)
    erasure = ana.http.delete("/v2/sessions/s1")
    assert ana.search(CANARY)["results"] == []
    deployment.signal(worker, signal.SIGCONT)
    receipt = ana.http.get(erasure.headers["Location"], headers={"Prefer": "wait=30"}).json()["result"]
    counts = {"events": 2, "memories": 7, "promoted_copies": 1, "abstractions": 2, "archive_objects": 1}
    assert counts.items() <= receipt.items()
    assert receipt["run_records"] >= 14
    assert ana.ingest(**batch)["error"]["class"] == "evidence_unavailable"
    wait_until(lambda: not deployment.sql("SELECT 1 FROM jobs WHERE finished_at IS NULL"))
    assert traces(deployment, CANARY) == []
    assert deployment.sql("SELECT count(*) FROM vectors WHERE passage_id NOT IN (SELECT id FROM passages)") == [(0,)]
    assert {memory["uid"] for memory in ana.get("/v2/memories", status="all").json()["memories"]} == set(others)


def test_a_session_comes_back_no_wider_than_it_was_whatever_is_missing(deployment):
    start(deployment, "ingest,flush,maintenance")
    ana = deployment.api()
    for uid in ("gains", "unshared", "no-manifest"):
        ana.ingest(uid, ["the first half"], project="open")
    seal(deployment)
    ana.ingest("gains", ["the second half"], project="vault", start=2)
    ana.job("PATCH", "/v2/sessions/unshared", visibility="private")
    seal(deployment)
    for role in ("api", "worker"):
        deployment.kill(role)
    for uid in ("gains", "unshared"):
        objects_of(deployment, uid)[-1].unlink()
    SessionFolder.of(deployment.objects, deployment.corpus, "no-manifest").manifest.unlink()

    deployment.catalog_url = deployment.env["BACKSTORY_CATALOG"] = deployment.new_database()
    report = archive(deployment, "restore", status=1)
    assert ["incomplete" in problem["fault"] for problem in report["problems"]] == [True] * 3
    deployment.start("api")
    assert ana.sessions("tools/session_list")["total"] == 3
    assert deployment.api("bo", ["open"]).sessions("tools/session_list")["total"] == 0
