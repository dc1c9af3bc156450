from tests.support.answers import contents, flush, remember


def session(caller, uid="s1"):
    return caller.sessions("tools/session_get", session_uid=uid)


def memory(caller, uid):
    return caller.get(f"/v2/memories/{uid}").json()


def test_a_flush_stores_once_and_repeating_it_changes_nothing(api):
    ana = api()
    episodes = [
        {"content": "Retry on SQLITE_BUSY in src/db/pool.py.", "importance": 6, "entities": ["locking"]},
        "b",
        "b",
    ]
    first = flush(ana, "s1", *episodes, working_memory={"z": 1, "a": [2]})
    assert (len(first["stored"]), first["duplicates"], first["export"]) == (2, first["stored"][1:], "disabled")
    before = memory(ana, first["stored"][0]), session(ana)
    assert before[0]["entities"] == ["locking", "SQLITE_BUSY", "src/db/pool.py"]
    assert (before[0]["status"], before[0]["confidence"], before[0]["sessions"]) == ("new", 0.8, ["s1"])
    again = flush(ana, "s1", *episodes, working_memory={"z": 1, "a": [2]})
    assert (again["stored"], set(again["duplicates"])) == ([], set(first["stored"]))
    assert memory(ana, first["stored"][0]) == before[0]
    assert (list(session(ana)["working_memory"]), session(ana)["working_memory_history"]) == (["z", "a"], [])


def test_another_session_adds_support_and_a_retry_revives_nothing(api):
    ana = api()
    port, deleted = flush(ana, "s1", "The port is 8080.", "Deleted later.")["stored"]
    assert flush(ana, "s2", "The port is 8080.")["duplicates"] == [port]
    assert memory(ana, port)["sessions"] == ["s1", "s2"]
    remember(ana, "The port is 9090.", supersedes=port)
    ana.job("DELETE", f"/v2/memories/{deleted}")
    assert flush(ana, "s1", "The port is 8080.", "Deleted later.")["stored"] == []
    assert contents(ana) == ["The port is 9090."]
    assert len(flush(ana, "s3", "The port is 8080.")["stored"]) == 1


def test_each_further_session_reinforces_an_active_memory_once(api):
    ana = api()
    (uid,) = flush(ana, "s1", {"content": "Tag releases.", "confidence": 0.7})["stored"]
    ana.job("PATCH", f"/v2/memories/{uid}", status="active")
    for _ in range(2):
        flush(ana, "s2", {"content": "Tag releases.", "confidence": 0.7})
        remember(ana, "Tag releases.", confidence=0.7, session_id="s2")
    assert memory(ana, uid)["confidence"] == 0.8


def test_a_late_flush_never_overwrites_a_newer_one(api):
    ana = api()
    flush(ana, "s1", working_memory={"step": 1}, timestamp="2026-03-01T10:00:00Z")
    flush(ana, "s1", working_memory={"step": 3}, timestamp="2026-03-01T12:00:00Z")
    flush(ana, "s1", working_memory={"step": 2}, timestamp="2026-03-01T20:00:00+09:00")
    flush(ana, "s1", "No working memory here.")
    assert session(ana)["working_memory"] == {"step": 3}
    assert [entry["state"]["step"] for entry in session(ana)["working_memory_history"]] == [2, 1]
    flush(ana, "s1", working_memory={"step": 4}, timestamp="2999-01-01T00:00:00Z")
    flush(ana, "s1", working_memory={"step": 5})
    assert session(ana)["working_memory"] == {"step": 5}
    for done in (0, False):
        flush(ana, "s1", working_memory={"done": done})
    assert session(ana)["working_memory"]["done"] is False


def call(number, tool, result, is_error=False, **tool_input):
    return [
        {"kind": "tool_call", "tool_name": tool, "tool_input": tool_input, "tool_use_id": str(number)},
        {"kind": "tool_result", "tool_result": result, "is_error": is_error, "tool_use_id": str(number)},
    ]


def test_working_memory_is_derived_by_rule_but_never_over_a_supplied_one(api):
    ana = api()
    todos = [{"content": "Add a lock", "status": "completed"}, {"content": "Write the test", "status": "pending"}]
    records = [
        "Fix the deadlock",
        *call(1, "Read", "...", file_path="seen.py"),
        *call(2, "Edit", "no match", True, file_path="missed.py"),
        *call(3, "Edit", "ok", file_path="pool.py"),
        *call(4, "apply_patch", "ok", input="*** Begin Patch\n*** Add File: lock.py\n+x"),
        *call(5, "TodoWrite", "ok", todos=todos),
        "Now run it",
        *call(6, "Bash", "1 failed", True, command="pytest"),
        {"kind": "assistant_text", "text": "One test still fails."},
    ]
    ana.ingest("s1", records)
    flush(ana, "s1", derive=True)
    assert session(ana)["working_memory"] == {
        "goal": "Fix the deadlock",
        "last_request": "Now run it",
        "last_answer": "One test still fails.",
        "files_changed": ["pool.py", "lock.py"],
        "open_todos": ["Write the test"],
        "unresolved_errors": ["Bash: 1 failed"],
    }
    flush(ana, "s1", working_memory={"mine": True}, timestamp="2020-01-01T00:00:00Z")
    ana.ingest("s1", ["And again"], start=len(records) + 1)
    flush(ana, "s1", derive=True)
    assert session(ana)["working_memory"] == {"mine": True}


def test_an_idle_session_is_flushed_once_and_can_resume(stack, api, corpus, wait_until):
    ana = api()

    def after_going_idle(request):
        stack.sql("UPDATE sessions SET unflushed_since = now() - interval '1 day' WHERE corpus = %s", [corpus])
        wait_until(lambda: (session(ana)["working_memory"] or {}).get("last_request") == request)
        return len(session(ana)["working_memory_history"])

    ana.ingest("s1", ["Start the migration"])
    assert after_going_idle("Start the migration") == 0
    ana.ingest("s1", ["Finish it"], start=2)
    assert after_going_idle("Finish it") == 1
