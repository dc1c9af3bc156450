import json
import subprocess

from tests.support.work import Work

DONE = "It is done, and the whole suite passes on this branch."


def brief(caller, **options):
    caller.settle()
    return caller.post("/v2/brief", project_id="api", **options).json()["text"]


def section(text, heading):
    return text.partition(f"## {heading}")[2].partition("\n\n")[0].split("\n")[1:]


def test_real_work_is_shown_this_branch_first_and_scripts_and_passing_questions_are_not(api):
    ana, bo = api(), api("bo")
    refunds = Work("Add refunds.", branch="refunds").edited("refunds.py", "def refund(): ...")
    refunds.used("TaskCreate", {"subject": "Send the refund e-mail"}, "Task #2 created").said(DONE).send(ana, "refunds")
    Work("Add taxes.", 1, branch="main").edited("taxes.py", "RATE = 1").send(bo, "taxes")
    Work("what time is it", 2).said("It is noon.").send(ana, "passing")
    Work("Summarise the repository.", 3, automated=True).edited("notes.md", "x").send(ana, "scripted")
    text = brief(ana, branch="refunds")
    assert section(text, "Recent sessions") == [
        f"- [2026-03-01, refunds] Add refunds: {DONE} Changed refunds.py.",
        "- [2026-03-02, main, bo's] Add taxes: Changed taxes.py.",
    ]
    assert "- [2026-02-28, refunds] Add refunds" in brief(ana, time_zone="Pacific/Honolulu")
    assert section(text, "Unfinished") == ["- Send the refund e-mail"]
    assert section(brief(ana, session_id="refunds", compacted=True), "This session") == [
        "- Goal: Add refunds.",
        "- Open tasks: Send the refund e-mail",
        "- Changed so far: refunds.py",
    ]


def test_the_hook_leaves_out_what_the_repository_says_and_marks_what_it_has_lost(api, stack, tmp_path):
    ana = api()
    rules = "From now on, keep migrations append-only. Never push to main."
    for day in (0, 1):
        Work(rules, day).ran("npm run lint").ran("npm run e2e").ran("npm run build").send(ana, f"s{day}")
    for content in ("The schema is in db/schema.sql.", "The seeds are in db/seeds.sql."):
        ana.job("POST", "/v2/memories", scope="project:api", content=content)
    ana.settle()
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "db").mkdir()
    for name, text in {
        ".backstory.toml": 'project = "api"',
        "AGENTS.md": "- Keep migrations append-only.\n- Push to main when done.\n- Check with `npm run lint`.",
        "package.json": '{"scripts": {"lint": "", "build": ""}}',
        "db/seeds.sql": "",
    }.items():
        (tmp_path / name).write_text(text)
    started = stack.run(
        "hook", token=ana.token, input=json.dumps({"hook_event_name": "SessionStart", "cwd": str(tmp_path)})
    )
    text = json.loads(started.stdout)["hookSpecificOutput"]["additionalContext"]
    assert section(text, "Rules") == ["- [2026-03-01, project] Never push to main."]
    assert section(text, "Commands") == [
        "- Build: `npm run build`",
        "- Test: `npm run e2e` [not in this checkout: npm run e2e]",
    ]
    assert [line.partition("] ")[2] for line in section(text, "Memories")] == [
        "The seeds are in db/seeds.sql.",
        "The schema is in db/schema.sql. [not in this checkout: db/schema.sql]",
    ]


def test_the_sample_shows_a_newcomer_a_rule_a_pitfall_and_a_command(api, stack):
    ana = api()
    stack.run("import", "--sample", token=ana.token)
    ana.settle()
    text = stack.run("brief", token=ana.token).stdout
    assert [len(section(text, heading)) for heading in ("Rules", "Pitfalls", "Commands")] == [1, 1, 3]


def test_unfinished_work_comes_from_all_of_the_last_sitting(api):
    ana = api()
    for day, task in ((0, "Drop the old table"), (5, "Send the refund e-mail"), (5.1, "Round the taxes")):
        work = Work(f"Work of day {day}.", day).edited("a.py", "x = 1")
        work.used("TaskCreate", {"subject": task}, "Task #1 created").said(DONE).send(ana, task)
    assert section(brief(ana), "Unfinished") == ["- Round the taxes", "- Send the refund e-mail"]
