"""How each agent is run for one prompt against the stand-in. Each may use its shell, and is granted nothing else."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.agents.model import Call

INSTALLED = Path(__file__).parent / "node_modules" / ".bin"


class Program(NamedTuple):
    command: list  # the prompt follows it
    env: dict


def claude(url, home):
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    env |= {"ENABLE_TOOL_SEARCH": "false"}  # or it would offer MCP tools only by name, until the model looked them up
    return Program(["claude", "--permission-mode", "default", "--allowedTools", "Bash", "-p"], env)


def codex(url, home):
    provider = f'model_providers.stand_in={{name="stand-in", base_url="{url}/v1", wire_api="responses"}}'
    settings = ["-c", provider, "-c", "model_provider=stand_in", "-m", "stand-in", "-s", "workspace-write"]
    # A user trusts the hooks in /hooks, which only the interactive program has.
    return Program(["codex", "exec", "--dangerously-bypass-hook-trust", *settings], {})


def gemini(url, home):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "tools": {"allowed": ["run_shell_command"]}}
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return Program(["gemini", "-m", "gemini-2.5-pro", "-p"], env)


def copilot(url, home):
    provider = {"TYPE": "anthropic", "BASE_URL": url, "API_KEY": "none"}
    env = {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
    env |= {"COPILOT_MODEL": "claude-sonnet-4.5", "COPILOT_OFFLINE": "true"}
    return Program(["copilot", "--allow-tool", "shell", "-p"], env)


def opencode(url, home):
    provider = {"options": {"baseURL": f"{url}/v1", "apiKey": "none"}, "models": {"stand-in": {}}}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"anthropic": provider}})}
    # Before it loads a plugin it tries to install the plugins' library, which ours does not use.
    env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    return Program(["opencode", "run", "-m", "anthropic/stand-in"], env)


PROGRAMS = {program.__name__: program for program in (claude, codex, gemini, copilot, opencode)}


def shell_call(agent, command):
    if agent == "codex":
        return Call("exec_command", {"cmd": command})
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(agent, "bash")
    return Call(tool, {"command": command, "description": "Run it"})
