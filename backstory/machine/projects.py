"""Which project a folder belongs to: the name that it gives itself, else its git remote, else its path."""

import hashlib
import re
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, NamedTuple

from backstory.common.limits import MAX_ID_BYTES
from backstory.machine.folders import Folder, key_of
from backstory.machine.identity import Join, identify, identify_plain_folder, noted_join, project_of_remote
from backstory.machine.notes import Notes
from backstory.machine.opt_outs import is_opted_out
from backstory.machine.remotes import normalised_remote
from backstory.machine.repository import exists
from backstory.machine.settings_file import Settings

SAMPLE_PROJECT = "sample"  # where `import --sample` puts its made-up sessions

# What a folder's settings files say about sharing its sessions:
#   chosen     one names the project, or says `share = true`
#   inherited  the project's name comes from the home folder, which lies above personal folders too
#   refused    one says `share = false`
Sharing = Literal["unsaid", "chosen", "inherited", "refused"]


class Place(NamedTuple):
    """What holds for the sessions in a folder."""

    project: str
    sharing: Sharing = "unsaid"
    join: Join | None = None


def project_of(folder: Path) -> str | None:
    """Return the folder's project, or None if it has opted out. The folder need not exist any more."""
    place = place_of(str(folder.absolute()))
    return place.project if place else None


def place_of(name: str, remote_url: str | None = None) -> Place | None:
    """Return None if the folder has opted out. The remote that a transcript names stands in for a lost checkout."""
    folder = Folder(storable_id(name) if "\0" in name else name)
    remembered = _as_last_seen(folder)
    remote = normalised_remote(remote_url or "") or remembered.get("remote")
    if is_opted_out(folder, remote):
        return None
    settings = folder.settings()
    named, sharing = next((file.project for file in settings if file.project), None), _sharing(folder, settings)
    if not remembered and not folder.repository and remote:
        remembered = Notes("places").get(remote) or {}
    if remembered:
        named = remembered["project"] or named
        sharing = sharing if sharing == "refused" else remembered["sharing"]
    project, join = (named, None) if named else _unnamed_project(folder, remote)
    join = join or noted_join(storable_id(project))
    place = Place(storable_id(project), sharing, join and Join(*map(storable_id, join)))
    if not remembered:
        _remember(folder, settings, place, is_named=bool(named))
    return place


def successor_of(project: str) -> str | None:
    """The id that this machine would give today to the folder or remote that a project was named after, if another."""
    folder = Folder(project)
    if isinstance(folder.path, PureWindowsPath) or (folder.repository and folder.repository.checkout == folder.path):
        successor = _unnamed_project(folder, None)[0]
    else:
        host, _, path = project.partition("/")
        through_alias = normalised_remote(f"{host}:{path}") if project.islower() else None
        successor = project_of_remote(through_alias) if through_alias and through_alias != project else project
    return storable_id(successor) if successor != project else None


def storable_id(name: str) -> str:
    """Make a name fit the server's rules for ids, and keep different names different."""
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", name)
    if printable == name and name.strip() not in ("", "*") and len(name.encode()) <= MAX_ID_BYTES:
        return name
    return f"{printable[:100]}~{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"


def _unnamed_project(folder: Folder, remote: str | None) -> tuple[str, Join | None]:
    if folder.repository:
        return identify(folder.repository)
    if remote:
        return project_of_remote(remote), None
    if isinstance(folder.path, Path):
        return str(folder.path), identify_plain_folder(folder.path) if exists(folder.path) else None
    if isinstance(folder.path, PureWindowsPath):  # Its case is that of the first spelling that was met.
        spelling = Notes("spellings").get(key_of(folder.path)) or str(folder.path)
        Notes("spellings").jot(key_of(folder.path), spelling)
        return spelling, None
    return str(folder.path), None


def _sharing(folder: Folder, settings: list[Settings]) -> Sharing:
    if any(file.share is False for file in settings):
        return "refused"
    if not (nearest := next((file for file in settings if file.project or file.share), None)):
        return "unsaid"
    is_above_everything = Path.home().resolve().is_relative_to(nearest.folder) and nearest.folder != folder.path
    return "inherited" if is_above_everything and not nearest.share else "chosen"


def _remember(folder: Folder, settings: list[Settings], place: Place, *, is_named: bool) -> None:
    """Note what a checkout or a settings file says, for the sessions that are read after it has gone."""
    repository = folder.repository
    sources = {file.folder for file in settings} | ({repository.checkout} if repository else set())
    if nearest := next((above for above in folder.lineage if above in sources), None):
        remote = repository and repository.remote
        note = {
            "project": place.project if is_named or repository else None,
            "sharing": place.sharing,
            "remote": remote,
        }
        Notes("places").jot(key_of(nearest), note)
        if repository and remote and nearest == repository.main_checkout:
            Notes("places").jot(remote, note)


def _as_last_seen(folder: Folder) -> dict[str, Any]:
    gone = (place for place in folder.lineage if isinstance(place, Path) and not exists(place))
    return next(filter(None, (Notes("places").get(key_of(place)) for place in gone)), {})
