"""The folders and remotes that are not captured. An opt-out that was ever seen holds until the user lifts it.

The file that says so can't be counted on: a checkout is renamed, a worktree is removed, a branch lacks the file.
"""

from pathlib import PurePath
from typing import NamedTuple

from backstory.machine.folders import Folder, key_of
from backstory.machine.notes import Notes
from backstory.machine.settings_file import SETTINGS_FILE


class OptOut(NamedTuple):
    name: str  # a folder, or a remote as `host/path`, with all that lies below it
    origin: str  # the settings file that was seen, or what was given to `projects exclude`


def is_opted_out(folder: Folder, remote: str | None) -> bool:
    """`remote` stands in for a checkout that is gone. Whatever is found is remembered by all of its names."""
    notes = Notes("opt-outs")
    found: list[tuple[PurePath, str]]
    found = [(each.folder, str(each.folder / SETTINGS_FILE)) for each in folder.settings() if not each.capture]
    # A further clone of an excluded remote has to stay out when it is gone, too.
    remembered = [(place, origin) for name, place in _covering(folder) if (origin := notes.get(name))]
    for place, origin in [*found, *remembered]:
        for name in _names_of(place, folder):
            notes.jot(name, notes.get(name) or origin)
    return bool(found or remembered) or remote_is_opted_out(remote or "")


def remote_is_opted_out(remote: str) -> bool:
    return any(map(Notes("opt-outs").get, _with_owners(remote)))


def opt_outs() -> list[OptOut]:
    return [OptOut(*note) for note in Notes("opt-outs").items()]


def exclude(target: Folder | str) -> list[str]:
    """Opt a folder or a remote out, and return the names that it is remembered by."""
    names = _names_of_target(target)
    for name in names:
        Notes("opt-outs").put(name, names[0])
    return names


def include(target: Folder | str) -> list[str]:
    """Lift the opt-out of a folder or a remote, with whatever was remembered because of it, and return their names."""
    names, known = _names_of_target(target), opt_outs()
    origins = {origin for name, origin in known if name in names}
    lifted = [name for name, origin in known if origin in origins]
    for name in lifted:
        Notes("opt-outs").remove(name)
    return lifted


def wider_opt_out(target: Folder | str) -> str | None:
    """The name of one that covers more than the target, and that including the target therefore can't lift."""
    covering = _with_owners(target) if isinstance(target, str) else [name for name, _ in _covering(target)]
    own = _names_of_target(target)
    return next((name for name in reversed(covering) if name not in own and Notes("opt-outs").get(name)), None)


def _names_of_target(target: Folder | str) -> list[str]:
    return [target] if isinstance(target, str) else _names_of(target.path, target)


def _covering(folder: Folder) -> list[tuple[str, PurePath]]:
    """Every name whose opt-out would cover the folder, with the place in its lineage that the name stands for."""
    names = [(name, place) for place in folder.lineage for name in _names_at(place, folder)]
    if (repository := folder.repository) and repository.remote:
        names += [(owner, repository.checkout) for owner in _with_owners(repository.remote)[1:]]
    return names


def _names_at(place: PurePath, folder: Folder) -> list[str]:
    """A place's path, and inside a repository also its remote followed by the way from the root."""
    repository = folder.repository
    if repository and repository.remote and place.is_relative_to(repository.checkout):
        return [key_of(place), "/".join([repository.remote, *place.relative_to(repository.checkout).parts])]
    return [key_of(place)]


def _names_of(place: PurePath, folder: Folder) -> list[str]:
    """Every name for what an opt-out at `place` covers of the folder's repository, its worktrees included."""
    if not (repository := folder.repository):
        return [key_of(place)]
    roots = [root for root in (repository.checkout, repository.main_checkout) if place.is_relative_to(root)]
    inside = place.relative_to(roots[0]) if roots else PurePath()
    twins = [key_of(checkout / inside) for checkout in repository.checkouts()]
    return list(dict.fromkeys([key_of(place), *_names_at(repository.checkout / inside, folder), *twins]))


def _with_owners(remote: str) -> list[str]:
    """`host/acme/api`, `host/acme` and `host`."""
    parts = remote.split("/") if remote else []
    return ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
