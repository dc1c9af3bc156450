"""Keeps a repository's project when its folder moves, or its remote comes, goes or is renamed."""

import hashlib
import shlex
from pathlib import Path
from typing import NamedTuple, TypedDict

from backstory.machine.folders import key_of
from backstory.machine.notes import Notes
from backstory.machine.repository import Repository, exists


class Join(NamedTuple):
    """Two ids that seem to be one project's."""

    old: str
    new: str

    @property
    def advice(self) -> str:
        command = shlex.join(["backstory", "projects", "merge", self.old, self.new])
        return f"{self.old} seems to have become {self.new}. To make them one project for everyone: {command}"

    def is_news(self) -> bool:
        """True only the first time, so that no session after that opens with the same advice."""
        was_given = Notes("advice").get(ascii(self))
        Notes("advice").jot(ascii(self), True)
        return not was_given


class Sighting(TypedDict):
    """A repository as it was last seen."""

    project: str
    remote: str | None
    first_commit: str | None  # None until it has one
    join: list[str] | None


def identify(repository: Repository) -> tuple[str, Join | None]:
    notes, home = Notes("repositories"), key_of(repository.main_checkout)
    seen: Sighting | None = notes.get(home)
    if not seen or seen["remote"] != repository.remote or (seen["first_commit"] is None and repository.has_commits()):
        commit = repository.first_commit() if repository.has_commits() else None
        seen = _recognise(repository, commit, seen or _before_it_moved(commit))
        notes.jot(home, seen)
        if commit:
            Notes("first-commits").jot(commit, sorted({home, *(Notes("first-commits").get(commit) or ())}))
        Notes("ids").jot(repository.remote or seen["project"], {"project": seen["project"], "checkout": home})
    return seen["project"], Join(*seen["join"]) if seen["join"] else None


def project_of_remote(remote: str) -> str:
    known = Notes("ids").get(remote)
    return str(known["project"]) if known else remote


def identify_plain_folder(folder: Path) -> Join | None:
    """Outside git there is only the inode to go by. A new folder may be given a deleted one's, so this only advises."""
    status = folder.stat()
    notes, inode = Notes("inodes"), f"{status.st_dev} {status.st_ino}"
    if (former := notes.get(inode)) and not exists(former):
        return Join(former, str(folder))
    notes.jot(inode, str(folder))
    return None


def note_join(join: Join) -> None:
    Notes("joins").jot(join.new, join.old)


def noted_join(project: str) -> Join | None:
    old = Notes("joins").get(project)
    return Join(old, project) if old else None


def open_joins() -> list[Join]:
    return [Join(*seen["join"]) for _, seen in Notes("repositories").items() if seen["join"]]


def adopt(join: Join) -> None:
    """From now on, whatever had the old id has the new."""
    for topic in ("repositories", "ids", "places"):
        for key, note in Notes(topic).items():
            if note["project"] in join:
                settled = {"join": None} if set(note.get("join") or ()) == set(join) else {}
                Notes(topic).jot(key, note | {"project": join.new} | settled)
    if noted_join(join.new) == join:
        Notes("joins").remove(join.new)
    for inode, folder in Notes("inodes").items():
        if folder == join.old:
            Notes("inodes").remove(inode)


def _before_it_moved(commit: str | None) -> Sighting | None:
    """Forks share a first commit too, so it counts only if the earlier checkout is gone."""
    for home in (Notes("first-commits").get(commit) or ()) if commit else ():
        seen: Sighting | None = Notes("repositories").get(home)
        if seen and seen["first_commit"] == commit and not exists(Path(home, ".git")):
            Notes("repositories").remove(home)  # Whatever comes to lie there is another repository.
            return seen
    return None


def _recognise(repository: Repository, commit: str | None, seen: Sighting | None) -> Sighting:
    remote = repository.remote
    project, join = project_of_remote(remote) if remote else _unused_path(repository, commit), None
    if seen and seen["remote"] == remote:
        project, join = seen["project"], seen["join"]
    elif seen and seen["project"] != project:
        same_history = not (commit and seen["first_commit"]) or commit == seen["first_commit"]
        if remote and (same_history or not seen["remote"]):
            join = [seen["project"], project]
        has_other_clones = remote and Notes("ids").get(remote)
        if same_history and not has_other_clones and _could_be_a_rename(seen["remote"], remote):
            project = seen["project"]
    return {"project": project, "remote": remote, "first_commit": commit, "join": join}


def _could_be_a_rename(old: str | None, new: str | None) -> bool:
    """A rename keeps the owner, and a transfer the name. A copy of someone's template keeps neither."""
    if not old or not new:
        return True
    (old_owner, _, old_name), (new_owner, _, new_name) = old.rpartition("/"), new.rpartition("/")
    return old_owner == new_owner or old_name == new_name


def _unused_path(repository: Repository, commit: str | None) -> str:
    """Its path, unless a repository that has moved away from there still has that id."""
    path = str(repository.main_checkout)
    holder = Notes("ids").get(path)
    if holder and holder["checkout"] != key_of(repository.main_checkout) and exists(holder["checkout"]):
        return f"{path}~{hashlib.sha256(ascii([holder, commit]).encode()).hexdigest()[:8]}"
    return path
