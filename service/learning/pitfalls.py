"""What failed in several sessions, the line that said so, and what worked. It reports, and gives no order."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from service.foundation.content import Json
from service.learning.lesson import ENOUGH_SESSIONS, Lesson, place_in_words
from service.learning.witnesses import Witness, independent
from service.memories.store import MemoryKind, Status
from service.noticing.errors import ErrorLine, Fault
from service.noticing.invocations import LEFT_OUT
from service.noticing.remedies import How
from service.noticing.safety import is_unsafe
from service.noticing.sightings import Seen
from service.noticing.vocabulary import INSPECTORS, PROBES

SESSIONS_WITHOUT_A_REMEDY = 3
BY_CHANCE = 0.05  # a pitfall is retired once its absence from later sessions is this unlikely to be luck

# Between remedies that as many sessions found, the one that changes least about the command is the surest.
_SUREST_FIRST = (How.ELSEWHERE, How.MENDED, How.AFTER, How.REWORDED, How.INSTEAD)
_NAMES_SOMETHING = re.compile(r"""\s-|['"`]|(?:option|flag|argument|switch)s?:? \w""")


def commands_concerned(witnesses: Sequence[Witness]) -> set[int]:
    """The matters of the commands that failed and of their remedies, whose later use bears on the pitfall."""
    failures = [each.details for each in witnesses if each.kind is Seen.FAILURE]
    return {each["command"] for each in _most_usual(failures)} | {
        each["remedy"]["command"] for each in failures if each["remedy"] and each["remedy"]["how"] != How.INSTEAD
    }


def weigh_pitfall(witnesses: Sequence[Witness], uses: Mapping[int, Sequence[Witness]]) -> Lesson | None:
    """`uses` has the sightings of `commands_concerned`."""
    failures = [each for each in independent(witnesses, Seen.FAILURE) if _is_quotable(each.details)]
    if len(failures) < ENOUGH_SESSIONS:
        return None
    remedied = _with_the_best_remedy(failures)
    if not remedied and not _is_worth_knowing_without_a_remedy([each.details for each in failures]):
        return None
    usual = _most_usual(_plainest([each.details for each in remedied]) or [each.details for each in failures])[0]
    speaker = next(each for each in remedied or failures if each.details is usual)
    remedy = usual["remedy"] if remedied else None
    outlived = _outlived(
        failures, uses.get(usual["command"], ()), uses.get(remedy["command"], ()) if remedy else (), remedy
    )
    return Lesson(
        MemoryKind.PITFALL,
        _without_its_occasion(_in_words(usual, remedy), usual, failures) + ("" if remedy else _where(failures)),
        speaker,
        failures,
        status=Status.STALE if outlived else Status.ACTIVE,
        reason=f"the command has since worked, most recently on {outlived.at:%Y-%m-%d}" if outlived else None,
        other_wordings=[_in_words(each.details, how) for each in failures for how in (each.details["remedy"], None)],
        facts={"command": usual["command"], "form": usual["form"], "remedy": remedy and remedy["form"]},
    )


def _is_quotable(failure: Json) -> bool:
    """A tool's output is anybody's text, so a line that proposes something unsafe is not passed on either."""
    if failure["fault"] == Fault.BAD_OPTION and not _NAMES_SOMETHING.search(failure["line"]):
        return False  # Two such lines need not be about the same option.
    quoted = f"{failure['form']} {failure['line']}"
    is_a_probe = failure["fault"] == Fault.OTHER and failure["form"].partition(" ")[0] in PROBES
    return "[REDACTED" not in quoted and not is_unsafe(quoted) and not is_a_probe


def _most_usual(failures: Sequence[Json]) -> list[Json]:
    """The failures of the command that failed most often, with its most usual line first."""
    forms, lines = Counter(each["form"] for each in failures), Counter(each["line"] for each in failures)
    ranked = sorted(failures, key=lambda each: (-forms[each["form"]], -lines[each["line"]]))
    return [each for each in ranked if each["form"] == ranked[0]["form"]]


def _plainest(remedied: Sequence[Json]) -> list[Json]:
    """Those whose remedy changed the least. A mere look can succeed and show too little, so there the most."""
    choose = max if all(each["form"].partition(" ")[0] in INSPECTORS for each in remedied) else min
    changes = choose((len(each["remedy"]["marks"]) for each in remedied), default=0)
    return [each for each in remedied if len(each["remedy"]["marks"]) == changes]


def _with_the_best_remedy(failures: Sequence[Witness]) -> list[Witness]:
    """Those that ended in the same way, which most did."""
    by_mark: dict[str, list[Witness]] = {}
    for failure in failures:
        for mark in dict.fromkeys((failure.details["remedy"] or {}).get("marks", ())):
            by_mark.setdefault(mark, []).append(failure)
    remedied = sum(bool(each.details["remedy"]) for each in failures)
    convincing = [
        found for found in by_mark.values() if _is_convincing(found[0].details, len(found), remedied, len(failures))
    ]
    return min(
        convincing,
        key=lambda found: (-len(found), _SUREST_FIRST.index(found[0].details["remedy"]["how"])),
        default=[],
    )


def _is_convincing(failure: Json, found_by: int, remedied: int, failures: int) -> bool:
    """Where the error itself points to the remedy, one session may show it. Otherwise it may have been luck."""
    fault, is_usual = Fault(failure["fault"]), failure["remedy"].get("is_usual", True)
    if is_usual and (fault.is_in_the_call or fault in (Fault.UNFORMATTED, Fault.UNPREPARED)):
        return True
    # If a project's own command got past one error twice with no edit, the fault was in the call, however each did it.
    if is_usual and fault is Fault.OTHER and failure["is_a_routine"] and not failure["tests_failed"]:
        found_by = remedied
    # A wrong value may have been tried on purpose, to see it refused.
    is_doubtful = fault is Fault.TRANSIENT or (failure["remedy"]["how"] == How.REWORDED and not failure["is_commit"])
    return found_by >= max(ENOUGH_SESSIONS + is_doubtful, failures / 3)


def _is_worth_knowing_without_a_remedy(failures: Sequence[Json]) -> bool:
    fault = Fault(failures[0]["fault"])
    if fault is Fault.LINT:
        return sum(each["is_commit"] for each in failures) >= ENOUGH_SESSIONS  # a hook enforces the rule
    if fault is Fault.UNMATCHED_GLOB:  # mostly a search that found nothing
        return False
    same_line = max(Counter(each["line"] for each in failures).values())
    if fault.is_in_the_call:
        return same_line >= ENOUGH_SESSIONS or len(failures) > ENOUGH_SESSIONS
    # What session after session had to leave as it was is not the next one's doing, and will stop it too.
    lasting = sum(not each["ended"] and (fault is Fault.UNPREPARED or not each["tests_failed"]) for each in failures)
    return fault in (Fault.UNPREPARED, Fault.OTHER) and lasting >= max(SESSIONS_WITHOUT_A_REMEDY, len(failures) / 2)


def _outlived(
    failures: Sequence[Witness], uses: Sequence[Witness], uses_of_remedy: Sequence[Witness], remedy: Json | None
) -> Witness | None:
    """The latest session in which the command worked unaided, if enough have since it last failed."""
    if remedy and any(remedy["command"] == each.details["command"] for each in failures):
        return None  # the command has the same form with the right value as with the wrong one
    aided = {each.evidence.session_id for each in failures}
    if remedy and remedy["how"] in (How.AFTER, How.MENDED):
        aided |= {each.evidence.session_id for each in uses_of_remedy}
    unaided = [each for each in independent(uses, Seen.WORKED) if each.evidence.session_id not in aided]
    since = [each for each in unaided if each.at > failures[0].at]
    meanwhile = [each for each in unaided if failures[-1].at <= each.at <= failures[0].at]
    # What always failed has changed if it works once. What failed now and then must keep working for longer.
    luck = len(meanwhile) / (len(meanwhile) + len(failures))
    if not Fault(failures[0].details["fault"]).is_in_the_call:
        luck = max(luck, 1 / 3)
    needed = math.log(BY_CHANCE, luck) if luck else 1
    return since[0] if len(since) >= needed else None


def _without_its_occasion(text: str, failure: Json, failures: Sequence[Witness]) -> str:
    """A name that the error repeats from the command, and that no other session met, is left out."""
    others = " ".join(each.details["line"] for each in failures if each.details is not failure)
    for name in ErrorLine(failure["line"], Fault(failure["fault"])).quoted_words:
        if failure["fault"] == Fault.OTHER and name in failure["form"].split()[2:] and name not in others:
            text = re.sub(rf"(?<![\w./-]){re.escape(name)}(?![\w./-])", LEFT_OUT, text)
    return text


def _where(failures: Sequence[Witness]) -> str:
    """With no remedy to give, it helps to know that the path which was left out is in the same place each time."""
    place, sessions = Counter(each.details["place"] for each in failures).most_common(1)[0]
    return f" The path was under {place}/." if place and sessions > len(failures) / 2 else ""


def _in_words(failure: Json, remedy: Json | None) -> str:
    if failure["is_tool"]:
        tool, _, subject = failure["form"].partition(" ")
        what = f"The {tool} tool, given `{subject}`," if subject else f"The {tool} tool"
    elif failure["folder"] not in ("", ".") and remedy and remedy["folder"] != failure["folder"]:
        what = f"In {failure['folder']}/, `{failure['form']}`"
    else:
        what = f"`{failure['form']}`"
    by_a_hook = failure["is_commit"] and failure["fault"] in (Fault.LINT, Fault.UNFORMATTED)
    line = failure["line"].rstrip(".:")
    report = f'A hook refused `git commit` with "{line}".' if by_a_hook else f'{what} failed with "{line}".'
    return f"{report} {_remedy_in_words(remedy, failure['folder'])}" if remedy else report


def _remedy_in_words(remedy: Json, failed_in: str) -> str:
    place = f" in {place_in_words(remedy['folder'])}" if remedy["folder"] not in ("", failed_in) else ""
    return {
        How.ELSEWHERE: f"It worked{place}.",
        How.MENDED: f"`{remedy['form']}`{place} mended that.",
        How.AFTER: f"It worked after `{remedy['form']}`{place}.",
        How.REWORDED: f"It worked {remedy.get('change')}.",
        How.INSTEAD: f"`{remedy['form']}`{place} worked instead.",
    }[How(remedy["how"])]
