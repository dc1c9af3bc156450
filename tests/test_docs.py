"""The manual's examples run and print what it shows, the commands that it names exist, and its links lead somewhere."""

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
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELL = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "*", "TZ": "UTC"}


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(stack, corpus):
    """Runs a program as the reader would, in an empty folder."""
    env = {"BACKSTORY_URL": stack.url, "BACKSTORY_TOKEN": stack.token(corpus=corpus), **SHELL}

    def run(*command):
        done = subprocess.run(command, env=stack.environment(env), cwd=stack.user_home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


class Terminal:
    """One reader's shell, on a machine of their own."""

    def __init__(self, stack, home, token=None):
        home.mkdir()
        self.folder = home
        server = {"BACKSTORY_URL": stack.url, "BACKSTORY_TOKEN": token} if token else {}
        self.env = stack.environment({**SHELL, **server, "HOME": home, "BACKSTORY_HOME": home / "backstory"})

    def run(self, command, typed=""):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return ""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["sh", "-ec", command], env=self.env, cwd=self.folder, input=typed, **output)
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        return done.stdout


def dialogue(page):
    """Who types what in a page's `console` blocks, and the output that is shown for it."""
    return re.findall(r"^(\w*)\$ (.+)\n((?:(?!\w*\$ ).*\n)*)", "".join(examples(page, "console")), re.MULTILINE)


def is_shown_truly(shown, printed):
    """Lines may be broken anywhere, and an ellipsis stands for any text."""
    pattern = ".*".join(re.escape(piece.strip()) for piece in " ".join(shown.split()).split("…"))
    return re.fullmatch(pattern, " ".join(printed.split()))


def follow(terminal, steps):
    assert steps
    for _, command, shown in steps:
        assert is_shown_truly(shown, printed := terminal.run(command)), f"{command}\n{printed}"


@pytest.fixture
def reader(stack, corpus, tmp_path):
    return Terminal(stack, tmp_path / "reader", stack.token("owner", corpus))


def test_the_first_tutorial_goes_as_shown(reader):
    follow(reader, dialogue("docs/tutorial.md"))


def test_the_teams_tutorial_goes_as_shown(stack, corpus, tmp_path):
    terminals = {name: Terminal(stack, tmp_path / name) for name in ("server", "ana", "ben")}
    terminals["server"].env["BACKSTORY_HOME"] = str(stack.home)
    tokens = {}
    for who, command, shown in dialogue("docs/tutorial-team.md"):
        command = command.replace("https://backstory.example.com", stack.url).replace(" local ", f" {corpus} ")
        printed = terminals[who].run(command, typed=tokens.get(who, ""))
        assert is_shown_truly(shown, printed), f"{command}\n{printed}"
        if holder := re.search(r"--principal (\w+)", command):
            tokens[holder[1]] = printed
    assert tokens.keys() == {"ana", "ben"}


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
def test_the_sample_gives_the_output_that_is_shown(reader):
    reader.run("backstory import --sample && backstory status --wait")
    for _, command, _ in dialogue("docs/tutorial.md"):
        if not command.startswith("backstory"):  # These make the sample's checkout.
            reader.run(command)
    (reader.folder / ".backstory.toml").write_text('project = "sample"')
    for page in ("README.md", "docs/lessons.md", "docs/sessions.md", "docs/cli.md", "docs/memories.md"):
        follow(reader, dialogue(page))
    (why,) = examples("docs/sessions.md", "sh")
    assert [each["title"] for each in json.loads(reader.run(why))["sessions"]] == ["Invoice totals off by a cent"]


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
def test_the_http_examples_are_accepted(run, corpus):
    requests = [
        each.replace('"local"', f'"{corpus}"')
        for page in ("api", "memories")
        for each in examples(f"docs/{page}.md", "sh")
        if each.startswith("curl")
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
