"""Puts a question about a checkout's code in the form that the server can match with sessions' edits."""

import os
import re
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from backstory.common.limits import MAX_WHY_FILES, MAX_WHY_LINES
from backstory.common.lines import line_keys
from backstory.errors import BackstoryError
from backstory.redaction import redact

NEARBY_LINES = 4
LONGEST_SUBJECT = 200
MOST_PATHS = 20

Question = dict[str, Any]

# Compilers add a column to the line.
_PLACE = re.compile(r"(?P<path>.+?)(?::(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|:\d{1,9})?:?)?", re.DOTALL)
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+).*\n((?:[^\t].*\n)*)\t", re.MULTILINE)
# The user's own settings must not change the output, or make git run other programs.
_PLAINLY = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--src-prefix=a/", "--dst-prefix=b/")


def question_about(target: str, folder: Path) -> Question:
    """`target` is PATH, PATH:LINE, PATH:FIRST-LAST or a commit, as seen from `folder`."""
    if (top := _git(folder, "rev-parse", "--show-toplevel")) is None:
        raise BackstoryError(f"{folder} is not in a git checkout.")
    checkout = Path(top.removesuffix("\n"))
    path, lines = (target, None) if _exists(folder / target) else split_place(target)
    if _exists(file := folder / path):
        return _about_file(checkout, file.resolve(), path, lines)
    if not lines and (
        sha := _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{target}^{{commit}}")
    ):
        return _about_commit(checkout, sha.strip())
    raise BackstoryError(f"There is no {'file' if lines else 'file or commit'} {path} in this checkout.")


def question_without_a_checkout(target: str, text: str | None) -> Question:
    """For a caller whose files are out of reach. `text` stands in for the lines that it can't read."""
    path, lines = split_place(target)
    if re.fullmatch(r"[0-9a-f]{7,64}", target):
        return {"about": "commit", "commits": [{"sha": target}]}
    if lines and not text:
        raise BackstoryError("text: the server has no checkout, so give the text of those lines too.")
    keys = _keys((text or "").splitlines())[:MAX_WHY_LINES]
    return {"about": "lines" if text else "file", "files": [{"paths": [path], "lines": keys}]}


def split_place(target: str) -> tuple[str, range | None]:
    if not (place := _PLACE.fullmatch(target)):
        raise BackstoryError("Name a file or a commit.")
    first = place["first"]
    return place["path"], range(int(first), int(place["last"] or first) + 1) if first else None


def _about_file(checkout: Path, file: Path, as_named: str, numbers: range | None) -> Question:
    if file.is_dir() or not file.is_relative_to(checkout.resolve()):
        raise BackstoryError(
            f"{as_named} is {'a folder' if file.is_dir() else 'outside this checkout'}; name a file in it."
        )
    path = file.relative_to(checkout.resolve()).as_posix()
    try:
        lines = file.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n")
    except OSError as error:
        raise BackstoryError(f"{as_named} can't be read ({error.strerror}).") from None
    if numbers is None:
        paths = list(dict.fromkeys([path, *_former_paths(checkout, path)]))[:MOST_PATHS]
        return {"about": "file", "files": [{"paths": paths, "lines": _keys(lines)[:MAX_WHY_LINES]}]}
    if not numbers or numbers[0] < 1 or numbers[-1] > len(lines):
        raise BackstoryError(f"{as_named} has no such lines: they go from 1 to {len(lines)}.")
    around = range(max(numbers[0] - NEARBY_LINES, 1), min(numbers[-1] + NEARBY_LINES, len(lines)) + 1)
    blamed = _blame(checkout, path, around)
    commits = {blamed[number]["sha"]: blamed[number] for number in numbers if number in blamed}
    nearby = _keys(lines[n - 1] for n in around if blamed.get(n, {}).get("sha") in (commits or [None]))
    # A line too short to tell anything is asked about through those that were written with it.
    keys = _keys(lines[number - 1] for number in numbers) or nearby
    paths = list(dict.fromkeys([path, *(commit.pop("path") for commit in commits.values())]))[:MOST_PATHS]
    file_asked = {"paths": paths, "lines": keys[:MAX_WHY_LINES], "nearby": nearby[:MAX_WHY_LINES]}
    return {"about": "lines", "files": [file_asked], "commits": list(commits.values())[:MAX_WHY_FILES]}


def _former_paths(checkout: Path, path: str) -> list[str]:
    """The latest first."""
    options = ("--follow", "--diff-filter=R", "--name-status", "--no-show-signature", "--format=", "-z")
    renames = _git(checkout, "log", *options, "--", path) or ""
    return renames.split("\0")[1::3]  # Each is a status, the old path and the new one.


def _blame(checkout: Path, path: str, numbers: range) -> dict[int, dict[str, Any]]:
    """The commit that last changed each line. Lines that are not committed are left out."""
    output = _git(
        checkout, "blame", "--line-porcelain", "--no-textconv", "-w", f"-L{numbers[0]},{numbers[-1]}", "--", path
    )
    blamed = {}
    for sha, number, header in _BLAMED.findall(output or ""):
        facts = {name: value for name, _, value in (line.partition(" ") for line in header.split("\n"))}
        if sha.strip("0"):
            commit = _commit(sha, [facts["summary"]], facts["author-time"], facts["committer-time"])
            blamed[int(number)] = {**commit, "path": facts["filename"]}
    return blamed


def _about_commit(checkout: Path, sha: str) -> Question:
    shown = _git(checkout, "show", *_PLAINLY, "--first-parent", "-U0", "-M", "--format=%at%x00%ct%x00%s%x00%b%x00", sha)
    if shown is None:
        raise BackstoryError(f"git can't show the commit {sha}.")
    authored, committed, subject, body, diff = shown.split("\0", 4)
    # A squash adds the pull request's number to its subject, and lists the subjects of the commits in it.
    subjects = [subject, re.sub(r" \(#\d+\)\Z", "", subject), *re.findall(r"^\* (.+)$", body, re.MULTILINE)]
    files = [file for part in diff.split("\ndiff --git ")[1:] if (file := _changed_file(part))][:MAX_WHY_FILES]
    share = max(MAX_WHY_LINES // max(len(files), 1), 1)
    files = [{**file, "lines": file["lines"][:share]} for file in files]
    commit = _commit(sha, subjects, authored, committed)
    paths = [path for file in files for path in file["paths"]]
    if previous_time := _git(checkout, "log", "-1", "--no-show-signature", "--format=%ct", f"{sha}^", "--", *paths):
        commit["previous_at"] = _iso(previous_time)
    return {"about": "commit", "files": files, "commits": [commit]}


def _changed_file(diff: str) -> dict[str, Any] | None:
    header, _, hunks = diff.partition("\n@@")
    paths = re.findall(r'^(?:--- "?a/|\+\+\+ "?b/|rename to )(.+?)["\t]*$', header, re.MULTILINE)
    lines = hunks.split("\n")
    # A line that was only moved or indented was written some other time.
    removed = set(_keys(line[1:] for line in lines if line.startswith("-")))
    added = [key for key in _keys(line[1:] for line in lines if line.startswith("+")) if key not in removed]
    return {"paths": list(dict.fromkeys(reversed(paths))), "lines": added} if paths else None


def _commit(sha: str, subjects: list[str], authored: str, committed: str) -> dict[str, Any]:
    telling = [redact(subject).strip()[:LONGEST_SUBJECT] for subject in dict.fromkeys(subjects) if subject.strip()]
    return {"sha": sha, "subjects": telling[:100], "authored_at": _iso(authored), "committed_at": _iso(committed)}


def _keys(lines: Iterable[str]) -> list[int]:
    """The sessions' edits were stored without their secrets."""
    return line_keys(redact("\n".join(lines)).split("\n"))


def _iso(epoch: str) -> str:
    return datetime.fromtimestamp(int(epoch.strip() or 0), UTC).isoformat()


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (unlike Path's, it takes a name that is too long for one that isn't there)


def _git(folder: Path, *arguments: str) -> str | None:
    """None if git refuses."""
    command = ["git", "-c", "core.quotePath=false", "-c", "diff.relative=false", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except FileNotFoundError:
        raise BackstoryError("`why` needs git, which is not on the PATH.") from None
    except (OSError, ValueError):  # an argument that no program could be given
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None
