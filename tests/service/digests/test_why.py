import json
import subprocess

import pytest

from tests.support.work import START, Work

RETRY = "    retry_with_backoff(request, attempts=5)"
LIMIT = "    return rows[:PAGE_LIMIT]"
REASON = "The provider drops connections under load, so the request needs a backoff."


@pytest.fixture
def checkout(tmp_path):
    def git(*arguments, at=START):
        times = {"GIT_AUTHOR_DATE": at.isoformat(), "GIT_COMMITTER_DATE": at.isoformat(), "HOME": str(tmp_path)}
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=times, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(message, *lines, at):
        (tmp_path / "jobs/export.py").write_text("\n".join(["def export(request):", *lines, ""]))
        git("add", "jobs")
        git("commit", "-m", message, at=at)
        return git("rev-parse", "HEAD")

    git("init")
    (tmp_path / "jobs").mkdir()
    commit("Start", at=START)
    git.commit, git.folder = commit, tmp_path
    return git


@pytest.fixture
def why(stack, checkout):
    def ask(caller, target, cwd=checkout.folder):
        caller.settle()
        done = stack.run("why", target, "--project", "api", "--json", token=caller.token, cwd=cwd)
        return json.loads(done.stdout)["sessions"] if done.returncode == 0 else done.stderr

    return ask


def uids(sessions):
    return [session["session_uid"] for session in sessions]


def test_the_author_is_found_by_line_file_and_commit_and_a_reader_is_not(api, checkout, why):
    ana, bo = api(), api("bo")
    wrote = Work("Exports fail when the provider is busy. Make them survive it.").asked("yes").said(REASON)
    wrote.edited("jobs/export.py", RETRY).send(bo, "wrote")
    squashed = checkout.commit("Survive a busy provider (#7)", RETRY.replace("    ", "\t"), at=wrote.now)
    Work(day=1).used("Read", {"file_path": "jobs/export.py"}, RETRY).ran("git log", squashed).send(ana, "read")
    Work(day=2).edited("jobs/export.py", f"{RETRY}\n{LIMIT}", old=RETRY).send(ana, "uncommitted")
    Work(day=3).edited("web/export.py", LIMIT).edited("jobs/export.py", "    by_hand()", failed=True).send(ana, "other")
    (checkout.folder / "jobs/export.py").write_text(f"def export(request):\n{RETRY}\n{LIMIT}\n    by_hand()\n")

    (author,) = why(ana, "jobs/export.py:2")
    assert (author["session_uid"], author["owner"], author["matched_by"]) == ("wrote", "bo", ["lines"])
    assert [each["preview"] for each in author["passages"]] == [wrote.records[0]["text"], REASON]
    assert ana.sessions("tools/session_records", citation=author["passages"][1]["citation"])["total"] == 1
    assert uids(why(ana, "export.py:3", checkout.folder / "jobs")) == ["uncommitted"]
    assert uids(why(ana, squashed[:8])) == ["wrote"]
    assert sorted(uids(why(ana, "jobs/export.py"))) == ["uncommitted", "wrote"]
    assert why(ana, "jobs/export.py:4") == []

    bo.job("PATCH", "/v2/sessions/wrote", visibility="private")
    assert why(ana, "jobs/export.py:2") == why(ana, squashed) == []
    assert uids(why(bo, squashed)) == ["wrote"]


def test_a_subagents_work_is_its_parents(api, checkout, why):
    ana = api()
    Work("Cap the export at one page, since the UI shows no more.").send(ana, "parent")
    child = Work("Edit the export so that it returns one page.", parent_session_uid="parent")
    child.records[0]["kind"] = "system_text"
    child.edited("jobs/export.py", LIMIT).send(ana, "parent:agent-1")
    checkout.commit("Cap it", LIMIT, at=child.now)
    (author,) = why(ana, "jobs/export.py:2")
    assert (author["session_uid"], [each["part"] for each in author["passages"]]) == ("parent", ["request", "task"])


def test_it_says_what_is_wrong_with_a_question(api, why, tmp_path_factory):
    ana = api()
    assert "not in a git checkout" in why(ana, "a.py", tmp_path_factory.mktemp("plain"))
    assert "no file or commit 0badc0de" in why(ana, "0badc0de")
    assert "no file absent.py" in why(ana, "absent.py:3")
    assert "they go from 1 to 1" in why(ana, "jobs/export.py:9")
    assert "a folder" in why(ana, "jobs")


def test_what_a_person_agreed_to_is_the_reason(api, checkout, why):
    ana = api()
    work = (
        Work("Why do exports fail when the provider is busy?").said(REASON).asked("Agreed. Put that in the export job.")
    )
    work.edited("jobs/export.py", RETRY).said("Done, and all of the tests pass.").send(ana, "agreed")
    checkout.commit("Retry", RETRY, at=work.now)
    assert REASON in [passage["preview"] for passage in why(ana, "jobs/export.py:2")[0]["passages"]]


@pytest.mark.parametrize(
    ("does", "is_named"),
    [
        (lambda work: work.used("Task", {}, "## Files modified\n- `jobs/export.py`"), True),
        (lambda work: work.ran("git apply ~/fix.patch").said("It adds a retry to jobs/export.py."), True),
        (
            lambda work: work.used("Task", {}, "The retry belongs in jobs/export.py.\nNot changed: jobs/export.py"),
            False,
        ),
        (lambda work: work.used("Task", {"subagent_type": "Explore"}, "Modified last week: jobs/export.py"), False),
        (lambda work: work.ran("git apply --check ~/fix.patch").said("It would change jobs/export.py."), False),
    ],
)
def test_an_edit_that_no_record_shows_counts_if_the_agent_reports_it(api, checkout, why, does, is_named):
    ana = api()
    work = does(Work()).send(ana, "told")
    assert uids(why(ana, checkout.commit("Retry", RETRY, at=work.now))) == ["told"] * is_named


def test_a_renamed_file_keeps_its_author_and_a_short_reason_is_quoted(api, checkout, why):
    ana, reason = api(), "It frees up in a minute, so wait."
    work = Work().said(reason).edited("jobs/export.py", RETRY).send(ana, "wrote")
    checkout.commit("Retry", RETRY, at=work.now)
    for old, new in (("export.py", "ex port.py"), ("ex port.py", "sending.py")):
        checkout("mv", f"jobs/{old}", f"jobs/{new}")
        checkout("commit", "-m", "Rename", at=work.now)
    for target in ("jobs/sending.py", "jobs/sending.py:2:9"):
        (author,) = why(ana, target)
        assert (author["session_uid"], author["passages"][-1]["preview"]) == ("wrote", reason)
