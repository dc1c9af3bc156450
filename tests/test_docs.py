"""The manual's examples run, the commands that it names exist, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from backstory.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(stack, corpus):
    """Runs a program as the reader would, in an empty folder."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"BACKSTORY_URL": stack.url, "BACKSTORY_TOKEN": stack.token(corpus=corpus), "PATH": path, "no_proxy": "*"}

    def run(*command):
        done = subprocess.run(command, env=stack.environment(env), cwd=stack.user_home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_readmes_first_search_finds_the_answer(run):
    assert "Integer cents" in run("sh", "-ec", examples("README.md", "sh")[1])


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
def test_the_http_examples_are_accepted(run, corpus):
    requests = [
        each.replace('"local"', f'"{corpus}"')
        for page in ("api", "memories")
        for each in examples(f"docs/{page}.md", "sh")
    ]
    states = [json.loads(run("sh", "-ec", request)).get("state") for request in requests]
    assert states == [None, "committed", "answered", "succeeded"]


def test_the_python_examples_run(run):
    program = "\n".join(examples("docs/client.md", "python"))
    # The later examples go on using the first one's client.
    printed = run(
        sys.executable, "-c", program.replace("with Client() as client:", "if client := Client():") + "\nprint(outcome)"
    )
    assert "Amounts are integer cents." in printed
    assert "mem_" in printed.splitlines()[-1]


def test_the_chat_loop_remembers_each_user_apart(run):
    printed = run(sys.executable, "-c", "\n".join(examples("docs/applications.md", "python")))
    found, alices, bobs = printed.split("I was told")
    assert ["I'm vegetarian." in each for each in (found, alices, bobs)] == [True, True, False]
    assert "'sessions': 2" in bobs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    text = page.read_text()
    for words in re.findall(r"(?:`|^|\$ |\$\()backstory ([a-z][^`\n#|&)]*)", text, re.MULTILINE):
        first, *rest = words.split()
        command = cli.get_command(click.Context(cli), first)
        assert command, words
        if isinstance(command, click.Group):
            command = command.commands.get(rest[0] if rest else "") or next(iter(command.commands.values()))
        options = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
        assert {word for word in rest if word.startswith("--")} <= options, words
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
