"""Splits a shell command into its steps, well enough to say what was run. Nothing here runs anything."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

LONGEST_SCRIPT = 20_000  # here-documents apart; the rest of a longer one is not read

_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?\s*["']?\\?(\w+)["']?""")
_TOKEN = re.compile(
    r"""(?P<joint> && | \|\| | [;\n] | \|&? | &(?!>) )
      | (?P<redirection> [\d&]?>>?&?[\d-]?(?![\w]) | [\d&]?>>? | <<?<?-? )
      | (?P<comment> \#[^\n]*+ )
      | (?P<word> (?: [^\s"'\\;&|<>$] | \$\([^()]*+\) | \$ | \\. | "(?:[^"\\]|\\.)*+" | '[^']*+' )++ )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r""" "((?:[^"\\]|\\.)*+)" | '([^']*+)' """, re.VERBOSE | re.DOTALL)


@dataclass
class Step:
    """One program with its arguments. The programs that its output is piped through are its `filters`."""

    words: list[str] = field(default_factory=list)  # as they were written, quotes and all
    filters: list[list[str]] = field(default_factory=list)
    writes_to: str | None = None
    here_document: str | None = None
    after: str = ""  # what joins it to the step before: `&&`, `||`, `;` or nothing

    @property
    def text(self) -> str:
        return " ".join(self.words)


@lru_cache(maxsize=64)
def steps_of(command: str) -> list[Step]:
    """The result is shared between callers, and must not be changed."""
    script, documents = _lift_here_documents(command)
    steps = [Step()]
    words, redirection = steps[0].words, ""
    for token in _TOKEN.finditer(script[:LONGEST_SCRIPT].replace("\\\n", " ")):
        step, text = steps[-1], token[0]
        if token["joint"] in ("|", "|&"):
            step.filters.append(words := [])
        elif token["joint"] and step.words:
            steps.append(Step(words := [], after=text if text in ("&&", "||") else ";"))
        elif token["redirection"]:
            redirection = "" if "&" in text[1:] else text
        elif token["word"] and redirection:
            step.writes_to = unquoted(text) if redirection in (">", ">>") else step.writes_to
            step.here_document = documents.pop(0) if redirection in ("<<", "<<-") and documents else step.here_document
            redirection = ""
        elif token["word"]:
            words.append(text)
            # As in `git commit -m "$(cat <<'EOF'`.
            if "<<" in text and "$(" in text and documents:
                step.here_document = documents.pop(0)
    return [step for step in steps if step.words]


def unquoted(word: str) -> str:
    return _QUOTED.sub(lambda quoted: quoted[2] if quoted[1] is None else quoted[1].replace('\\"', '"'), word)


def _lift_here_documents(command: str) -> tuple[str, list[str]]:
    """Return the script without their bodies, and the bodies in order."""
    if "<<" not in command:
        return command, []
    script, documents, lines = [], [], iter(command.split("\n"))
    for line in lines:
        script.append(line)
        if opening := _HERE_DOCUMENT.search(line):
            body = []
            for inner in lines:
                if inner.strip() == opening[1]:
                    break
                body.append(inner)
            documents.append("\n".join(body))
    return "\n".join(script), documents
