"""Tells the user who will see their sessions."""

from collections.abc import Iterator

from backstory.client.answers import Grant

HOW_TO_SHARE = "`backstory share --project ID` shares a project's sessions, now and from then on."
AUDIENCES = {"private": "only you", "project": "shared"}


def who_will_see(grant: Grant | None) -> Iterator[str]:
    """For sessions that are yet to be captured."""
    named = {project: "project" for project in grant["projects"] if project != "*"} | grant["sharing"] if grant else {}
    if shared := [project for project, visibility in named.items() if visibility == "project"]:
        yield f"Sessions in {', '.join(shared)} will be shared with everyone who has that project."
    others = "other sessions" if shared else "your sessions"
    namers = "a .backstory.toml" if grant else "your token or a .backstory.toml"
    yield f"Only you will see {others}, unless {namers} names their project. {HOW_TO_SHARE}"
