"""A shell step in the form that a lesson can quote: without the paths, values and noise of one occasion."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from service.actions.kinds import Ran
from service.actions.paths import HOME, is_absolute, relative_to, resolved
from service.actions.shell import Step, steps_of, unquoted
from service.foundation.content import shortened
from service.noticing.safety import is_unsafe
from service.noticing.sightings import matter_of
from service.noticing.vocabulary import INSPECTORS, NOISE, QUESTIONS, Purpose, is_an_interpreter, purpose_of

LEFT_OUT = "\u2026"
MOST_STEPS = 12
MOST_WORDS = 40
SHOWN_WORDS = 9
TYPED_CHARS = 120

_CHOOSES_ITS_PACKAGE = frozenset(("--filter", "--workspace"))  # and so runs the same from any folder
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_SETS_UP = re.compile(r"(?:source|\.) (?![/~])[\w./-]{1,60}|nvm use(?: \S{1,10})?|conda activate [\w.-]{1,40}")
_SHELL_WORDS = ("do", "then", "else", "if", "!", "time", "{", "env", "exec", "command")
_PLAIN = re.compile(r"-{0,2}[A-Za-z.@+:][\w:./@,+-]{0,50}|--|-\d|''")
_FILE = re.compile(r".*\.[A-Za-z]\w{0,5}(?:::.*)?|(?!\./).*/.*/.*|.*[0-9a-f]{7}.*|.*\d{3}.*")
_PROJECT_FILES = (".sln", ".csproj", ".xcodeproj", ".xcworkspace", ".env")
_NAMES_SETTINGS = frozenset(("-f", "--file", "--config", "--manifest-path"))
_SETTINGS = re.compile(r"(?!\.\.|tmp/).*(?:\.ya?ml|\.toml|\.config\.\w+)")
_QUOTABLE = re.compile(r"[\w:./@,+=() -]{1,45}")
_PATH = re.compile(r"(?:^|=)[@~]?/|/.*(?:/(?!activate$)|\.\w{1,5}$)|[0-9a-f]{7}|^\d+$")
# These choose which tests run, or how much is printed, and say nothing about the project.
_OCCASIONAL = re.compile(
    r"-v+|-q+|-x|--verbose|--quiet|--silent|--(?:no-?)?colou?r|--no-cov\w*|--?(?:count|tb|timeout)=.*"
)
_LASTING_OPTIONS = frozenset(("-tags", "--tags", "--features", "--project", "--extra", "--group", "--profile"))
_OCCASIONAL_WITH_A_VALUE = {"-run", "-k", "-t", "-timeout", "--timeout", "--grep"}


@dataclass(frozen=True)
class Invocation:
    words: Sequence[str]
    folder: str  # within the repository: `.` for its top, and empty for anywhere else
    is_filter: bool = False
    is_optional: bool = False  # it stands beside `||`, so it may have failed, or never run
    is_checked: bool = True  # false if the command would have gone on, and could succeed, after this step failed
    setup: str = ""  # an earlier step of the same command that chose its environment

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
    def only_asks(self) -> bool:
        """It changes nothing, so it can't have mended or replaced a command that does."""
        if self.only_looks or any(
            word.startswith(("--help", "--version", "--list", "-list", "-show")) for word in self.words
        ):
            return True
        return not self.purpose and not (QUESTIONS.isdisjoint(self.words[1:4]) and "-h" not in self.words[-1:])

    @property
    def package(self) -> str:
        """The last part of its name, if the command chooses one of a workspace's."""
        chosen = (word for option, word in pairwise(self.words) if option in _CHOOSES_ITS_PACKAGE)
        return posixpath.basename(next(chosen, ""))

    @property
    def is_a_commit(self) -> bool:
        return "git" in self.words[:2] and "commit" in self.words[:5]

    @property
    def may_change_code(self) -> bool:
        """In a way that no edit shows: by a script that is fed to an interpreter, or by taking other commits."""
        if self.program == "git":
            return not {"checkout", "switch", "revert", "apply"}.isdisjoint(self.words[1:2])
        return is_an_interpreter(self.program) and list(self.words[1:]) in ([], ["-"])

    @cached_property
    def is_unsafe(self) -> bool:
        """A secret counts too: a command that needs one can't be passed on."""
        text = " ".join(word for word in self.words if " " not in word or not self.is_a_commit)
        return is_unsafe(text) or "[REDACTED" in text

    @property
    def as_typed(self) -> str:
        return shortened(" ".join(self.words), TYPED_CHARS)

    @cached_property
    def shown(self) -> str:
        return _joined(self._lasting_words(), SHOWN_WORDS if self._has_lasting_options else SHOWN_WORDS // 2)

    @cached_property
    def form(self) -> str:
        """What two occasions of the same command have in common, whichever files they were given."""
        return _without_files(self.shown, keeps_a_value=bool(self.purpose))

    def shown_beside(self, failed: "Invocation") -> str:
        """Its form, with whatever the failed command lacked written out, since that is what made the difference."""
        if _SETS_UP.fullmatch(self.as_typed):
            return self.as_typed
        words, shown_before = [], failed.form.split()
        for word, lasting in zip(self.words, self._lasting_words(), strict=True):
            is_news = word not in failed.words and _QUOTABLE.fullmatch(word) and not _PATH.search(word)
            is_quoted = word in shown_before or (
                is_news and (self.purpose or not _FILE.fullmatch(word) or "/activate" in word)
            )
            words.append((f"'{word}'" if " " in word else word) if is_quoted and lasting else lasting)
        return _without_files(_joined(words, SHOWN_WORDS), keeps_a_value=not self.only_looks)

    @property
    def _has_lasting_options(self) -> bool:
        """Building, testing and the like take the same options every time. Other programs' are the occasion's."""
        return self.purpose not in (None, Purpose.RUN) or self.program in ("docker", "docker-compose")

    @property
    def matter(self) -> int:
        """A project's own commands differ from folder to folder. Other programs are the same everywhere."""
        return matter_of(self.form, self.folder if self.purpose else "")

    def _lasting_words(self) -> Iterator[str]:
        """One for each of its words, which is empty if that is not worth even a mark."""
        has_program = False
        for before, word in pairwise(["", *self.words]):
            name, equals, value = word.partition("=")
            if not has_program and not _VARIABLE.match(word):
                has_program = True
                yield HOME.sub("~", word) if _PLAIN.fullmatch(posixpath.basename(word)) else LEFT_OUT
            elif self.purpose and (_OCCASIONAL.fullmatch(word) or {before, word} & _OCCASIONAL_WITH_A_VALUE):
                yield ""
            elif self._says_what_is_run(before, word):
                yield word
            elif not self._has_lasting_options and _is_an_options_value(before, word):
                yield LEFT_OUT
            elif equals and _PLAIN.fullmatch(name):
                # A variable's value is part of how the project is run. An option's is usually this occasion's.
                is_lasting = (not has_program or name in _LASTING_OPTIONS) and (
                    _is_plain(value) or value in (".", "0", "1")
                )
                yield word if is_lasting else f"{name}={LEFT_OUT}"
            else:
                yield word if _is_plain(word) else LEFT_OUT

    def _says_what_is_run(self, before: str, word: str) -> bool:
        """A script, a module or a file of settings, as in `uv run python manage.py`, is more than one occasion's."""
        if not _PLAIN.fullmatch(word):
            return False
        if before in _NAMES_SETTINGS and self._has_lasting_options:
            return bool(_SETTINGS.fullmatch(word))
        return is_an_interpreter(before) or (before == "-m" and any(map(is_an_interpreter, self.words[:4])))


def invocations_of(ran: Ran, checkouts: Sequence[str]) -> list[Invocation]:
    setup = ""
    found, folder, steps = [], ran.folder, _steps(ran.command)[:MOST_STEPS]
    for position, step in enumerate(steps):
        # As in `git commit -m "$(cat <<EOF`, where the subject is the document's first line.
        subject = (step.here_document or "").strip().partition("\n")[0]
        words = _bare([subject if word.startswith('"$(cat <<') else word for word in step.words])
        if words[:1] == ["cd"] and words[1:]:
            folder = resolved(words[1], folder)
        elif words and words[0] not in NOISE and not all(map(_VARIABLE.match, words)):
            within = relative_to(folder, checkouts) or "" if folder else "."
            within = "." if within and _CHOOSES_ITS_PACKAGE.intersection(words) else within
            if is_absolute(words[0]):
                words[0] = relative_to(words[0], checkouts) or words[0]
            is_checked = not step.filters and all(later.after == "&&" for later in steps[position + 1 :])
            is_optional = any(each.after == "||" for each in steps[position : position + 2])
            if step.words[0] == "timeout":  # It is no part of the command's form, but macOS lacks it.
                found.append(Invocation(step.words[:1], within, is_filter=True))
            found.append(Invocation(words, within, is_optional=is_optional, is_checked=is_checked, setup=setup))
            setup = step.text if _SETS_UP.fullmatch(step.text) else setup
            found += [Invocation(_bare(each), within, is_filter=True) for each in step.filters if _bare(each)]
    return found


def _steps(command: str) -> list[Step]:
    """Of the script itself, if the command only hands one to a shell."""
    match steps := steps_of(command):
        case [Step(words=["bash" | "sh" | "zsh", "-c" | "-lc", script])]:
            return steps_of(unquoted(script))
    return steps


def _bare(words: Sequence[str]) -> list[str]:
    """Without quotes, brackets, and what the shell itself takes."""
    bare = [text for word in words[:MOST_WORDS] if (text := _unquoted_unless_empty(word.strip("()")))]
    while bare and (bare[0] in _SHELL_WORDS or bare[0] == "timeout"):
        bare = bare[2 if bare[0] == "timeout" else 1 :]
    return bare


def _unquoted_unless_empty(word: str) -> str:
    return word and (unquoted(word)[:2000] or "''")


def _joined(words: Iterable[str], most: int) -> str:
    kept = [word for word, _ in groupby(filter(None, words))]
    if len(kept) > most + 1:
        kept = [word for word, _ in groupby([*kept[:most], LEFT_OUT])]
    return " ".join(kept)


def _without_files(shown: str, *, keeps_a_value: bool) -> str:
    """What is left out at the end is files, unless it follows an option."""
    if keeps_a_value and re.search(rf" --?\w\S* {LEFT_OUT}\Z", shown):
        return shown
    return shown.removesuffix(f" {LEFT_OUT}").removesuffix(" --")


def _is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word)) and (not _FILE.fullmatch(word) or word.endswith(_PROJECT_FILES))


def _is_an_options_value(before: str, word: str) -> bool:
    return bool(re.match(r"--?\w", before)) and "=" not in before + word and word[:1] != "-"
