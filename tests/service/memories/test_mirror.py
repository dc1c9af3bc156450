import yaml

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
