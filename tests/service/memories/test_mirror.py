import os

import yaml

from service.memories.mirror import FILES_PER_STEP
from tests.support.answers import contents, flush, remember


def on(export_dir="notes", throttle=0):
    return {"export_config": {"export_enabled": True, "export_dir": export_dir, "export_throttle_secs": throttle}}


def texts(folder):
    return sorted(path.read_text().split("---\n", 2)[2].strip() for path in folder.glob("mem_*.md"))


def test_the_mirror_follows_the_scopes_and_leaves_other_files_alone(stack, api, corpus, wait_until):
    ana, root = api(), stack.export_root / corpus / "notes"
    remember(ana, "Mine.", "user")
    result = flush(ana, "s1", {"content": "Old.", "source": 'a: "b"\n---'}, "Doomed.", project_id="../a/b", **on())
    old, doomed = result["stored"]
    folder = root / "project-..%2Fa%2Fb"
    assert (result["export"], texts(folder)) == ("written", ["Doomed.", "Old."])
    front = next(yaml.safe_load_all((folder / f"{old}.md").read_text()))
    assert (front["uid"], front["scope"], front["source"]) == (old, "project:../a/b", 'a: "b"\n---')
    wait_until(lambda: texts(root / "user-ana") == ["Mine."])
    (folder / "README.md").write_text("A person's note.")
    assert ana.job("DELETE", f"/v2/memories/{doomed}")["mirror_files"] == 1
    remember(ana, "New.", "project:../a/b", supersedes=old)
    flush(ana, "s1", project_id="../a/b", **on())
    assert (texts(folder), (folder / "README.md").exists()) == (["New."], True)


def test_a_corrected_wording_leaves_the_mirror_at_once_even_if_it_was_merged(stack, api, corpus):
    ana, folder = api(), stack.export_root / corpus / "notes" / "project-api"
    survivor, _ = flush(ana, "s1", "The port is 1.", "port is 1", **on())["stored"]
    ana.job("POST", "/v2/maintenance", scope="project:api")
    remember(ana, "The port is 2.", supersedes=survivor)
    assert texts(folder) == []


def test_a_throttled_export_runs_later(stack, api, corpus, wait_until):
    ana = api()
    assert [flush(ana, "s1", text, **on(throttle=3))["export"] for text in ("First.", "Second.")] == [
        "written",
        "throttled",
    ]
    wait_until(lambda: texts(stack.export_root / corpus / "notes" / "project-api") == ["First.", "Second."])


def test_a_failed_export_spares_the_flush_and_shows_in_status(stack, api, corpus, tmp_path):
    ana, root = api(), stack.export_root / corpus
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    (root / "file").touch()
    for export_dir in ("../other-corpus", "link", "file", "x" * 400):
        assert flush(ana, "s1", "Kept.", **on(export_dir))["export"] == "failed"
    assert (contents(ana), list(tmp_path.iterdir())) == (["Kept."], [])
    assert [problem["code"] for problem in ana.get("/v2/status").json()["problems"]] == ["export_failing"]
    assert flush(ana, "s1", **on("/absolute/path"))["export"] == "written"
    assert (texts(root / "absolute/path/project-api"), ana.get("/v2/status").json()["problems"]) == (["Kept."], [])
    assert ana.job("DELETE", "/v2/sessions/s1")["mirror_files"] == 1


def test_a_large_export_is_written_in_steps_and_no_flush_waits_for_it(stack, api, corpus, wait_until):
    ana, folder = api(), stack.export_root / corpus / "notes" / "project-api"
    ana.job("POST", "/v2/memories", scope="user", content="Mine.")
    ana.pause_embedding()
    facts = [f"Fact {number}." for number in range(2 * FILES_PER_STEP + 1)]
    stored = [
        uid for start in range(0, len(facts), 100) for uid in flush(ana, "s1", *facts[start : start + 100])["stored"]
    ]
    # Reading a pipe waits for its writer, so the export stands still at this file, as on a slow disk.
    folder.mkdir(parents=True)
    os.mkfifo(slow := folder / f"{stored[0]}.md")
    try:
        assert flush(ana, "s1", **on())["export"] == "queued"
        assert flush(api(corpus=f"{corpus}-other"), "s2", "Not held up.")["stored"]
    finally:
        slow.write_text("")
    wait_until(lambda: slow.is_file() and len(list(folder.glob("mem_*.md"))) == len(facts))
    assert texts(folder) == sorted(facts)
    assert flush(ana, "s1", "One more.", **on())["export"] == "written"
