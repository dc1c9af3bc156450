"""How a project is built, tested, linted and run: the commands that worked in several sessions."""

from collections import Counter
from collections.abc import Sequence

from service.learning.lesson import ENOUGH_SESSIONS, Lesson
from service.learning.witnesses import Witness, independent
from service.memories.store import MemoryKind, Status
from service.noticing.invocations import LEFT_OUT
from service.noticing.sightings import Seen
from service.noticing.vocabulary import is_an_interpreter


def weigh_command(witnesses: Sequence[Witness]) -> Lesson | None:
    if not (worked := [each for each in independent(witnesses, Seen.WORKED) if each.details]):
        return None
    latest = worked[0]
    form, folder, purpose = (latest.details[name] for name in ("form", "folder", "purpose"))
    program, *arguments = form.split()
    arguments = arguments[is_an_interpreter(program) :]
    # A command that names a path needs one more session, as it may only show where the work happened to be.
    is_narrow = LEFT_OUT in form or any("/" in word.strip("./") for word in arguments)
    if len(worked) < ENOUGH_SESSIONS + is_narrow:
        return None
    # If it was only ever given files, nobody knows that it works without them.
    shown = f"{form} {LEFT_OUT}" if all(each.details["with_files"] for each in worked) else form
    setup, sessions = Counter(each.details["setup"] for each in worked).most_common(1)[0]
    shown = f"{setup} && {shown}" if setup and sessions >= ENOUGH_SESSIONS else shown
    command = f"`{shown}`" if folder == "." else f"`{shown}` (in {folder}/)"
    # A script can also fail for want of some other program, which doesn't mean that the script is gone.
    gone = next((each for each in witnesses if each.at > latest.at and _says_it_is_gone(each, form)), None)
    return Lesson(
        MemoryKind.COMMAND,
        f"{purpose}: {command}",
        latest,
        worked,
        status=Status.STALE if gone else Status.ACTIVE,
        reason=f"a later session found it gone, on {gone.at:%Y-%m-%d}" if gone else None,
        facts={"purpose": purpose, "shown": command, "form": form},
    )


def _says_it_is_gone(witness: Witness, form: str) -> bool:
    return witness.kind is Seen.MISSING and any(
        word in witness.details["line"] for word in form.split() if word != "run"
    )
