"""What people asked for as a lasting preference: because they said that it lasts, or because they had to repeat it."""

from collections.abc import Sequence

from service.learning.lesson import ENOUGH_SESSIONS, Lesson
from service.learning.witnesses import Witness, Wording, independent
from service.memories.store import MemoryKind, Status
from service.noticing.rules import Claim
from service.noticing.sightings import Seen

ALIKE = 0.5  # the share of their terms that two sentences have in common
REPEATS_OF_A_RULE = 3


def related_matters(rules: Sequence[Wording], latest: Sequence[Wording]) -> set[int]:
    """Those of the latest rules that one of these may repeat or overturn."""
    return {
        each.matter for each in latest for rule in rules if _overlap(each, rule) >= ALIKE / 2 or _are_rivals(each, rule)
    }


def weigh_rule(witnesses: Sequence[Witness], others: Sequence[Witness]) -> Lesson | None:
    """`witnesses` used the very same terms. Among the `others`, some may be alike."""
    if not (same := [each for each in witnesses if each.kind is Seen.RULE]):
        return None
    alike = [each for each in others if each.matter != same[0].matter and _repeats(each, same[0])]
    # Of several wordings, the clearest speaks for all, and among equals the first.
    speaker = min([*same, *alike], key=lambda each: (list(Claim).index(each.details["claim"]), each.at, each.matter))
    if speaker not in same:
        return None
    repeats = independent([*same, *alike], Seen.RULE)
    if (status := _status([Claim(each.details["claim"]) for each in repeats], Claim(speaker.details["claim"]))) is None:
        return None
    later = (each for each in others if each.at > repeats[0].at and each.details["claim"] == Claim.LASTING)
    overturned = next((each for each in later if _overturns(each, speaker)), None)
    return Lesson(
        MemoryKind.RULE,
        speaker.details["text"],
        speaker,
        repeats,
        status=Status.STALE if overturned else status,
        reason=f"a rule of {overturned.at:%Y-%m-%d} says otherwise" if overturned else None,
        other_wordings=[each.details["text"] for each in same],
    )


def _status(claims: Sequence[Claim], clearest: Claim) -> Status | None:
    # A condition of one task after another, such as "keep the API as it is", need not hold for the next.
    unprompted = sum(claim is not Claim.CONDITION for claim in claims)
    if clearest is Claim.LASTING or unprompted >= (
        ENOUGH_SESSIONS if clearest is Claim.DOUBTFUL else REPEATS_OF_A_RULE
    ):
        return Status.ACTIVE
    return Status.SUGGESTED if clearest is Claim.DOUBTFUL or len(claims) >= ENOUGH_SESSIONS else None


def _repeats(one: Witness, other: Witness) -> bool:
    """Two clear rules stay apart unless their terms are the same: the one word that differs may be the point."""
    if _overlap(one, other) < ALIKE or one.details["claim"] == other.details["claim"] == Claim.LASTING:
        return False
    first, second = one.terms, other.terms
    rejected, other_rejected = (set(each.details["rejected"]) for each in (one, other))
    # "Use A" and "use B" differ in what matters, while a longer way to say a thing only adds terms.
    agree = bool(rejected & other_rejected) or (rejected == other_rejected and (first <= second or second <= first))
    return agree and not _overturns(one, other) and not _overturns(other, one)


def _overturns(later: Witness, earlier: Witness) -> bool:
    """One rejects what the other asks for, or they differ on something of which a person has only one."""

    def wanted(rule: Witness) -> set[int]:
        return set(rule.details["terms"]) - set(rule.details["rejected"])

    clash = wanted(earlier) & set(later.details["rejected"]) or wanted(later) & set(earlier.details["rejected"])
    if "is_personal" in earlier.details:
        # "I'm not allergic to eggs" must not take "I'm allergic to nuts and eggs" with it.
        affirmed, denied = sorted((later, earlier), key=lambda rule: bool(rule.details["rejected"]))
        is_denied_whole = set(affirmed.details["terms"]) <= set(denied.details["terms"])
        return _are_rivals(later, earlier) or (bool(clash) and is_denied_whole)
    return bool(clash) and _overlap(later, earlier) >= ALIKE


def _are_rivals(one: Wording, other: Wording) -> bool:
    aspect = one.details.get("aspect")
    return bool(aspect) and aspect == other.details.get("aspect") and one.matter != other.matter


def _overlap(one: Wording, other: Wording) -> float:
    shared = len(one.terms & other.terms)
    return shared and shared / len(one.terms | other.terms)
