"""`make` takes a Python for which the pins have wheels."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECK = Path(".ci/suitable_python.py")


@pytest.mark.parametrize(
    ("macos", "machine", "minor", "advice"),
    [
        ("15.1", "arm64", 14, None),
        ("15.1", "x86_64", 13, None),
        ("15.1", "x86_64", 14, "3.11 to 3.13 here"),
        ("13.7", "arm64", 14, "3.11 to 3.13 here"),
        ("15.1", "arm64", 9, "brew install python@3.13"),
        ("12.7", "arm64", 13, "macOS 13 or newer"),
        ("", "aarch64", 15, "3.11 to 3.14 here"),
    ],
)
def test_an_unsuitable_python_is_told_what_to_install(monkeypatch, macos, machine, minor, advice):
    said = None
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin" if macos else "linux")
        patch.setattr(sys, "version_info", (3, minor, 0))
        patch.setattr(platform, "mac_ver", lambda: (macos,))
        patch.setattr(platform, "machine", lambda: machine)
        try:
            runpy.run_path(str(ROOT / CHECK))
        except SystemExit as refusal:
            said = refusal.code

    assert advice in said if advice else said is None


def test_make_passes_over_an_unsuitable_python(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)

    def install(**pythons):
        for name, script in pythons.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        command = [shutil.which("make"), "install"]
        return subprocess.run(command, cwd=tmp_path, env={"PATH": os.fspath(tmp_path)}, capture_output=True, text=True)

    assert "Install Python 3.13" in install().stderr
    assert "is too new" in install(python3="echo is too new >&2; exit 1").stderr
    assert "made by python3.12" in install(**{"python3.12": '[ "$1" != -m ] || echo made by python3.12'}).stdout
