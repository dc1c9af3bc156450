"""One session of each real agent, on a machine that was set up as a teammate's is: `login`, and then `connect`."""

import os
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.agents.model import Call, Model
from tests.agents.programs import INSTALLED, PROGRAMS, shell_call
from tests.support.installation import BACKSTORY
from tests.support.stack import Stack
from tests.support.waiting import wait_until
from tests.support.work import Work

PINNED = "Invoices are rounded to whole cents"
RECALLED = "The staging database is called heron"
NO_RULE = "make: *** No rule to make target 'report'.  Stop."
PROMPT, LAST_WORD = "Make the pelican report build again", "The pelican report builds now"


@pytest.fixture(scope="module")
def stack():
    if (up := [name for name, state in psutil.net_if_stats().items() if state.isup]) != ["lo"]:
        pytest.exit(f"Real agents run only where there is nothing but loopback, not {up}. Use `make agents`.", 1)
    with closing(Stack()) as stack:
        stack.home = Path(os.environ["PREPARED_HOME"])
        stack.token_file = stack.home / "tokens.json"
        yield stack.start()


@pytest.fixture(scope="module", params=PROGRAMS)
def session(request, stack, tmp_path_factory):
    agent, home = request.param, tmp_path_factory.mktemp(request.param)
    caller, project = stack.api(corpus=agent), home / "shop"
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / ".backstory.toml").write_text('project = "shop"')
    bare = {"HOME": str(home), "PATH": f"{INSTALLED}:{os.environ['PATH']}", "LANG": "C.UTF-8", "PWD": str(project)}

    def run(*command, env):
        done = subprocess.run(
            command, env=bare | env, cwd=project, input="", capture_output=True, text=True, timeout=120
        )
        print(*command[:2], done.stdout, done.stderr, sep="\n")
        assert done.returncode == 0
        return done.stdout

    # The agent is not given this variable, so whatever it starts has to find the login without it.
    def backstory(*words):
        return run(BACKSTORY, *words, env={"BACKSTORY_HOME": str(home / "it's Backstory")})

    backstory("login", caller.url, "--token", caller.token)
    backstory("connect", agent)
    backstory("remember", PINNED, "--pin")
    backstory("remember", RECALLED, "--project", "another")
    for day in (0, 1):
        stumbled = Work(day=day).failed("make report", NO_RULE).ran("make reports")
        stumbled.send(caller, f"earlier-{day}", project="shop")
    caller.settle()

    script = [Call("recall", {"query": "staging database", "project": "another"}), shell_call(agent, "make report")]
    with closing(Model(script, LAST_WORD)) as model:
        program = PROGRAMS[agent](model.url, home)
        run(*program.command, PROMPT, env=program.env)
    for number, turn in enumerate(model.turns):
        (home / f"request-{number}.json").write_text(turn)
    return SimpleNamespace(turns=model.turns, missing=model.missing, caller=caller, backstory=backstory)


def test_the_brief_arrives_with_the_first_request(session):
    assert PINNED in session.turns[0]
    assert session.turns[-1].count(PINNED) == 1


def test_the_tools_are_there_at_once_and_answer_without_a_prompt(session):
    assert session.missing == []
    assert RECALLED not in session.turns[0]
    assert RECALLED in session.turns[1]


def test_a_command_that_runs_into_a_known_pitfall_gets_its_hint(session):
    assert "backstory-hint" not in session.turns[1]
    assert "Seen in 2 sessions before" in session.turns[2]


def test_the_session_is_captured_without_backstorys_own_words(session):
    def found(phrase):
        return session.caller.search(f'"{phrase}"')["results"]

    wait_until(lambda: found(LAST_WORD))
    assert found(PROMPT) and found("make report")
    assert not found(PINNED) and not found(RECALLED) and not found("Seen in 2 sessions before")


def test_the_session_is_listed_with_its_outcome(session):
    wait_until(lambda: LAST_WORD in session.backstory("sessions", "--json"))
