"""The folders in which programs keep their files, on each system."""

import os
import sys
from pathlib import Path

# A file with this suffix stands for the one session in OpenCode's database that it is named after.
OPENCODE_POINTER = ".opencode-session"


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def claude_folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def codex_folder() -> Path:
    return folder_from("CODEX_HOME", Path.home() / ".codex")


def gemini_folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def copilot_folder() -> Path:
    return folder_from("COPILOT_HOME", Path.home() / ".copilot")


def desktop_apps_folder() -> Path:
    """Where VS Code, and the editors that are built on it, each have a folder."""
    folders = {
        "darwin": Path.home() / "Library" / "Application Support",
        "win32": folder_from("APPDATA", Path.home() / "AppData" / "Roaming"),
    }
    return folders.get(sys.platform) or folder_from("XDG_CONFIG_HOME", Path.home() / ".config")
