"""Who will see a session. It is shared only by someone's choice."""

from typing import NamedTuple

from backstory.client.answers import Grant, Visibility
from backstory.machine.identity import adopt
from backstory.machine.projects import Place, Sharing


class Audience(NamedTuple):
    visibility: Visibility
    # It applies only to a session that is new to the server, so that it undoes no `backstory share` or `unshare`.
    keep_visibility: bool = True


def audience_for(project: str | None, sharing: Sharing, grant: Grant | None) -> Audience:
    """The one rule for import, hooks and lifecycle events. Naming the project by hand counts as `chosen`."""
    if sharing == "refused":
        return Audience("private", keep_visibility=False)
    if project is None or sharing == "inherited":
        return Audience("private")
    project = present_id(project, grant)
    if grant and project in grant["sharing"]:
        return Audience(grant["sharing"][project])
    is_in_token = grant is not None and project in grant["projects"]
    return Audience("project" if is_in_token or sharing == "chosen" else "private")


def present_id(project: str, grant: Grant | None) -> str:
    return grant["merged_projects"].get(project, project) if grant else project


def granted_project(place: Place, grant: Grant | None) -> str:
    """The place's project. If it has kept an id that the token doesn't allow, it takes the new one that it does."""
    if grant and place.join and place.join.new in grant["projects"] and not {"*", place.project} & {*grant["projects"]}:
        adopt(place.join)
        return place.join.new
    return present_id(place.project, grant)
