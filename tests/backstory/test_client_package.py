"""`backstory-client` is the `backstory` folder, with only the dependencies that client/pyproject.toml declares."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from backstory.cli import COMMANDS, cli, client_only
from backstory.common.version import VERSION

ROOT = Path(__file__).parents[2]
# Only a server imports these.
SERVER_ONLY = (ROOT / "backstory/cli/server", ROOT / "backstory/mcp/wsgi.py")
# mcp pins its own types to its own version.
COMES_WITH = {"mcp-types": "mcp"}


def dependencies(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["dependencies"]


def imported_packages():
    for path in (ROOT / "backstory").rglob("*.py"):
        if not any(map(path.is_relative_to, SERVER_ONLY)):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield node.module.partition(".")[0]


def test_the_client_declares_exactly_what_it_imports_and_in_the_servers_versions():
    installed = packages_distributions()
    outside = set(imported_packages()) - sys.stdlib_module_names - {"backstory"}
    needed = {canonicalize_name(installed.get(package, [package])[0]) for package in outside}

    declared = {canonicalize_name(Requirement(each).name) for each in dependencies("client")}
    assert declared == {COMES_WITH.get(name, name) for name in needed}
    assert set(dependencies("client")) <= set(dependencies("."))


@pytest.fixture
def without_server(monkeypatch):
    monkeypatch.setattr(client_only, "distributions", lambda name: [])
    return lambda *args: CliRunner().invoke(cli, args)


def test_without_the_server_its_commands_say_what_to_install(without_server):
    for name in (name for name, where in COMMANDS.items() if where.startswith("server.")):
        result = without_server(name, "create", "--port", "1")
        assert (result.exit_code, "install the full package" in result.stderr) == (1, True)
    assert "Needs the server" in without_server("--help").stdout
    assert VERSION in without_server("--version").stdout
