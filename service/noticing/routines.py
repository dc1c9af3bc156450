"""The routines that a session runs. `go test ./...` and `go test ./api/...` are one routine with two targets."""

import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

from service.actions.kinds import Ran
from service.foundation.content import Json
from service.noticing.invocations import LEFT_OUT, Invocation
from service.noticing.sightings import Seen, Sighting, matter_of
from service.noticing.vocabulary import Purpose, is_an_interpreter

MOST_KEPT = 40  # so that a long session's state stays small

_NAMES_A_PACKAGE = frozenset(("--filter", "--workspace", "--package", "-p"))
_STARTS_THE_PRODUCT = re.compile(r"\b(?:dev|start|serve|server|runserver|up|watch)\b|\brun$|^\w+ run -")


@dataclass(frozen=True)
class Variant:
    """One way in which a session ran a routine."""

    form: str
    folder: str
    purpose: str
    setup: str = ""
    worked: bool = False
    ran_bare: bool = False  # it worked without being given files
    is_gone: bool = False  # at the last try, it didn't exist

    @property
    def untargeted(self) -> str:
        """Its form, with each path left out."""
        program, arguments = self._split()
        words = [*program, *(LEFT_OUT if _is_a_path(word) else word for word in arguments)]
        return " ".join(word for word, _ in groupby(words))

    @property
    def is_narrow(self) -> bool:
        """Whether it names a path, which may only show where the work happened to be."""
        return LEFT_OUT in self.form or any(_is_a_path(word.strip("./")) for word in self._split()[1])

    @property
    def may_be_an_errand(self) -> bool:
        """Whether it is a script whose name doesn't say what it is for."""
        return self.purpose == Purpose.RUN and not _STARTS_THE_PRODUCT.search(self.form)

    @cached_property
    def matter(self) -> int:
        """The same for all of a routine's variants."""
        words = pairwise(["", *self.untargeted.split()])
        kept = [word for before, word in words if LEFT_OUT not in word and _NAMES_A_PACKAGE.isdisjoint((before, word))]
        return matter_of(Seen.ROUTINE, self.folder, self.purpose, *kept)

    def _split(self) -> tuple[list[str], list[str]]:
        """What is run, which may itself be a path, and its arguments."""
        words = self.form.split()
        program = next((position for position, word in enumerate(words) if "=" not in word), 0)
        first_argument = program + 1 + is_an_interpreter(words[program])
        return words[:first_argument], words[first_argument:]


@dataclass
class Routines:
    variants: list[Variant] = field(default_factory=list)  # the latest last

    @classmethod
    def from_json(cls, stored: Json) -> "Routines":
        return cls([Variant(**each) for each in stored["variants"]])

    def note_success(self, ran: Ran, step: Invocation) -> list[Sighting]:
        if not (known := self._variant_of(step)):
            return []
        ran_bare = known.ran_bare or step.shown == step.form
        return [self._note(ran, replace(known, setup=step.setup, worked=True, ran_bare=ran_bare, is_gone=False))]

    def note_missing(self, ran: Ran, step: Invocation, error: str) -> list[Sighting]:
        # A script can also fail for want of some other program, which doesn't mean that the script is gone.
        is_gone = any(word in error for word in step.form.split() if word != "run")
        return [self._note(ran, replace(known, is_gone=True))] if is_gone and (known := self._variant_of(step)) else []

    def _variant_of(self, step: Invocation) -> Variant | None:
        """None for a command that could never be a lesson."""
        if not (step.purpose and step.folder) or step.is_unsafe:
            return None
        known = (each for each in self.variants if (each.form, each.folder) == (step.form, step.folder))
        return next(known, Variant(step.form, step.folder, step.purpose))

    def _note(self, ran: Ran, variant: Variant) -> Sighting:
        """It has every variant of the routine, since it takes the place of the session's earlier sighting."""
        others = [each for each in self.variants if (each.form, each.folder) != (variant.form, variant.folder)]
        self.variants = [*others, variant][-MOST_KEPT:]
        alike = [each for each in self.variants if each.purpose == variant.purpose and each.matter == variant.matter]
        return Sighting.of(ran, Seen.ROUTINE, variant.matter, {"variants": [asdict(each) for each in alike]})


def _is_a_path(word: str) -> bool:
    return "/" in word and not word.startswith("@")  # `@shop/api` names a package
