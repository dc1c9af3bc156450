"""A shell step in the form that a lesson can quote: without the paths, values and noise of one occasion."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from service.actions.kinds import Ran
from service.actions.paths import HOME, is_absolute, relative_to, resolved
from service.actions.shell import steps_of, unquoted
from service.noticing.sightings import matter_of
from service.noticing.vocabulary import INSPECTORS, NOISE, Purpose, is_unsafe, purpose_of

LEFT_OUT = "\u2026"
MOST_STEPS = 12
MOST_WORDS = 40
SHOWN_WORDS = 9

_CHOOSES_ITS_PACKAGE = frozenset(("--filter", "--workspace"))  # and so runs the same from any folder
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_SHELL_WORDS = ("do", "then", "else", "if", "!", "time", "{", "env", "exec", "command")
_PLAIN = re.compile(r"-{0,2}[A-Za-z.@][\w:./@,+-]{0,50}|--|-\d")
_FILE = re.compile(r".*\.[A-Za-z]\w{0,5}(?:::.*)?|(?!\./).*/.*/.*|.*[0-9a-f]{7}.*|.*\d{3}.*")
# These choose which tests run, or how much is printed, and say nothing about the project.
_OCCASIONAL = re.compile(
    r"-v+|-q+|-x|-s|--verbose|--quiet|--silent|--(?:no-?)?colou?r|--no-cov\w*|--?(?:count|tb|timeout)=.*"
)
_OCCASIONAL_WITH_A_VALUE = {"-run", "-k", "-t", "-timeout", "--timeout", "--grep"}


@dataclass(frozen=True)
class Invocation:
    words: Sequence[str]
    folder: str  # within the repository: `.` for its top, and empty for anywhere else
    is_filter: bool = False
    is_optional: bool = False  # it stands beside `||`, so it may have failed, or never run
    is_checked: bool = True  # false if the command would have gone on, and could succeed, after this step failed

    @cached_property
    def program(self) -> str:
        named = next((word for word in self.words if not _VARIABLE.match(word)), "")
        return posixpath.basename(named)

    @cached_property
    def purpose(self) -> Purpose | None:
        return None if self.is_filter else purpose_of([word for word in self.words if not _VARIABLE.match(word)])

    @property
    def only_looks(self) -> bool:
        return self.is_filter or self.program in INSPECTORS

    @property
    def is_a_commit(self) -> bool:
        return "git" in self.words[:2] and "commit" in self.words[:5]

    @cached_property
    def is_unsafe(self) -> bool:
        """A secret counts too: a command that needs one can't be passed on."""
        text = " ".join(word for word in self.words if " " not in word or not self.is_a_commit)
        return is_unsafe(text) or "[REDACTED" in text

    @cached_property
    def shown(self) -> str:
        words: list[str] = []
        for word in self._lasting_words():
            if word != LEFT_OUT or words[-1:] != [LEFT_OUT]:
                words.append(word)
        most = SHOWN_WORDS if self._is_a_chore else SHOWN_WORDS // 2
        return " ".join(words if len(words) <= most + 1 else [*words[:most], LEFT_OUT]).replace(
            f"{LEFT_OUT} {LEFT_OUT}", LEFT_OUT
        )

    @cached_property
    def form(self) -> str:
        """What two occasions of the same command have in common, whichever files they were given."""
        ends_in_a_value = self.purpose and re.search(rf" --?\w\S* {LEFT_OUT}\Z", self.shown)
        return self.shown if ends_in_a_value else self.shown.removesuffix(f" {LEFT_OUT}").removesuffix(" --")

    @property
    def _is_a_chore(self) -> bool:
        """Building, testing and the like take the same options every time. Other programs' are the occasion's."""
        return self.purpose not in (None, Purpose.RUN) or self.program in ("docker", "docker-compose")

    @property
    def matter(self) -> int:
        """A project's own commands differ from folder to folder. Other programs are the same everywhere."""
        return matter_of(self.form, self.folder if self.purpose else "")

    def _lasting_words(self) -> Iterator[str]:
        has_program = False
        for before, word in pairwise(["", *self.words]):
            name, equals, value = word.partition("=")
            if not has_program and not _VARIABLE.match(word):
                has_program = True
                yield HOME.sub("~", word) if _PLAIN.fullmatch(posixpath.basename(word)) else LEFT_OUT
            elif self.purpose and (_OCCASIONAL.fullmatch(word) or {before, word} & _OCCASIONAL_WITH_A_VALUE):
                continue
            elif not self._is_a_chore and re.match(r"--?\w", before) and "=" not in before + word and word[:1] != "-":
                yield LEFT_OUT
            elif equals and _PLAIN.fullmatch(name):
                # A variable's value is part of how the project is run. An option's is usually this occasion's.
                is_lasting = not has_program and (_is_plain(value) or value in (".", "0", "1"))
                yield word if is_lasting else f"{name}={LEFT_OUT}"
            else:
                yield word if _is_plain(word) or self._is_script(word) else LEFT_OUT

    def _is_script(self, word: str) -> bool:
        """As in `python manage.py test`, where the file is the program."""
        interpreted = re.fullmatch(r"python[\d.]*|node|bash|sh|bun|ruby|php|deno", self.program)
        return bool(interpreted) and word in self.words[1:2] and bool(_PLAIN.fullmatch(word))


def invocations_of(ran: Ran, checkouts: Sequence[str]) -> list[Invocation]:
    found, folder, steps = [], ran.folder, steps_of(ran.command)[:MOST_STEPS]
    for position, step in enumerate(steps):
        words = _bare(step.words)
        if words[:1] == ["cd"] and words[1:]:
            folder = resolved(words[1], folder)
        elif words and words[0] not in NOISE and not all(map(_VARIABLE.match, words)):
            within = relative_to(folder, checkouts) or "" if folder else "."
            within = "." if within and _CHOOSES_ITS_PACKAGE.intersection(words) else within
            if is_absolute(words[0]):
                words[0] = relative_to(words[0], checkouts) or words[0]
            is_checked = not step.filters and all(later.after == "&&" for later in steps[position + 1 :])
            is_optional = any(each.after == "||" for each in steps[position : position + 2])
            found.append(Invocation(words, within, is_optional=is_optional, is_checked=is_checked))
            found += [Invocation(_bare(each), within, is_filter=True) for each in step.filters if _bare(each)]
    return found


def _bare(words: Sequence[str]) -> list[str]:
    """Without quotes, brackets, and what the shell itself takes."""
    bare = [text for word in words[:MOST_WORDS] if (text := unquoted(word.strip("()"))[:2000])]
    while bare and (bare[0] in _SHELL_WORDS or bare[0] == "timeout"):
        bare = bare[2 if bare[0] == "timeout" else 1 :]
    return bare


def _is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word)) and not _FILE.fullmatch(word)
