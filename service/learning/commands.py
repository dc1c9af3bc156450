"""How a project is built, tested, linted and run: one lesson for each routine that worked in several sessions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from service.learning.lesson import ENOUGH_SESSIONS, Lesson
from service.learning.witnesses import Witness, independent
from service.memories.store import MemoryKind, Status
from service.noticing.invocations import LEFT_OUT
from service.noticing.routines import Variant
from service.noticing.sightings import Seen

MOST_SHOWN = 3


@dataclass
class Command:
    """What the sessions say about one form of a routine."""

    successes: list[Variant] = field(default_factory=list)  # one for each independent session
    gone_at: datetime | None = None  # if the last session to try it found it missing

    @property
    def form(self) -> str:
        return self.successes[0].form

    @property
    def is_known(self) -> bool:
        needs_one_more = any(each.is_narrow or each.may_be_an_errand for each in self.successes)
        return len(self.successes) >= ENOUGH_SESSIONS + needs_one_more

    @property
    def shown(self) -> str:
        # If it was only ever given files, nobody knows that it works without them.
        is_whole = self.form.endswith(LEFT_OUT) or any(each.ran_bare for each in self.successes)
        command = self.form if is_whole else f"{self.form} {LEFT_OUT}"
        setup, sessions = Counter(each.setup for each in self.successes).most_common(1)[0]
        return f"`{setup} && {command}`" if setup and sessions >= ENOUGH_SESSIONS else f"`{command}`"


def weigh_command(witnesses: Sequence[Witness]) -> Lesson | None:
    runs = [each for each in witnesses if each.kind is Seen.ROUTINE]
    worked = independent((each for each in runs if any(run.worked for run in _variants(each))), Seen.ROUTINE)
    if not (known := _known_commands(runs, worked, by_target=True) or _known_commands(runs, worked, by_target=False)):
        return None
    alive = [each for each in known if not each.gone_at]
    gone_at = None if alive else max(each.gone_at for each in known if each.gone_at)
    # What covers the whole project comes first. The order doesn't follow the counts, so that the wording lasts.
    most_used = sorted(alive or known, key=lambda each: (each.successes[0].is_narrow, -len(each.successes), each.form))
    shown = sorted(most_used[:MOST_SHOWN], key=lambda each: (each.successes[0].is_narrow, each.form))
    purpose, folder = known[0].successes[0].purpose, known[0].successes[0].folder
    place = "" if folder == "." else f" (in {folder}/)"
    return Lesson(
        MemoryKind.COMMAND,
        f"{purpose}: {', '.join(each.shown for each in shown)}{place}",
        worked[0],
        worked,
        status=Status.STALE if gone_at else Status.ACTIVE,
        reason=f"a later session found it gone, on {gone_at:%Y-%m-%d}" if gone_at else None,
        facts={"purpose": purpose, "commands": [{"form": each.form, "shown": each.shown + place} for each in shown]},
    )


def _known_commands(runs: Sequence[Witness], worked: Sequence[Witness], *, by_target: bool) -> list[Command]:
    """Without `by_target`, sessions that each aimed the routine at something else count for the same command."""
    commands: dict[str, Command] = {}
    for witness in runs:  # the latest first
        variants = (each if by_target else replace(each, form=each.untargeted) for each in _variants(witness))
        for form, variant in {each.form: each for each in variants}.items():
            command = commands.setdefault(form, Command(gone_at=witness.at if variant.is_gone else None))
            if variant.worked and witness in worked:
                command.successes.append(variant)
    return [command for command in commands.values() if command.is_known]


def _variants(witness: Witness) -> list[Variant]:
    return [Variant(**each) for each in witness.details["variants"]]
