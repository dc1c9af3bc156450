"""Real git repositories, which the machine's own git settings don't reach."""

import subprocess


def git(folder, *args):
    isolated = {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1", "PATH": "/usr/bin:/usr/local/bin:/bin"}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, args)], cwd=folder, env=isolated, check=True, capture_output=True)


def checkout(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", f"First in {folder}")
    if remote:
        git(folder, "remote", "add", "fork", "git@git.invalid:other/fork.git")
        git(folder, "remote", "add", "origin", remote)
    return folder
