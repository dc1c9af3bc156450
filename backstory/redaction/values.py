"""Whether a value is a secret, or a placeholder, a piece of code or a few words."""

from backstory.redaction.names import Hint, Name
from backstory.redaction.rules import compiled

# No more of a value is read to judge it. That bounds what a try costs when it finds nothing.
JUDGED_CHARS = 120
SHORTEST_KEY = 12

# Variables, templates, `<your key>`, masks, references to a vault, and words that stand for no value.
_PLACEHOLDER = r"""
    \$\{ | \$\([A-Za-z<] | \$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d|env:\w+)(?:\Z|[/:"'\\]|->) | \\+\$
  | \{\{ | [#%]\{ | \{[\w.\[\]'"()!:]*(?:\}\Z|\[\Z) | <[A-Za-z][\w\ ./'-]+> | <[A-Z]?[a-z-]+\Z
  | <% | %\(\w+\) | %[sdvq]\Z
  | %\w+%\Z | \[[A-Za-z_\ -]+\]\Z | __\w+__\Z | .*\[(?:REDACTED|PRIVATE) | [\W_xX]*\Z | .*(?:\.\.\.|…)\Z
  | .{0,12}(?:\*{4}|[xX]{6}) | (?:op|vault|secretsmanager)://| arn:aws: | !(?:Ref|Sub|vault|secret)\b
  | (?i: (?:\w{1,8}[_-]){0,2} your[_\ -]? | .*[_-]here\Z | redacted
       | (?:true|false|null|none|nil|undefined|str|string|required|optional|yes|no|on|off|n/a|empty|hidden|todo)\Z )
"""
_WORD = r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:(?:8|16|32|64|128|256k1|256|512|25519)(?!\d))?"
_IDENTIFIER = rf"(?:[_$]*+(?:{_WORD}|(?<![^.])[a-z]{{1,6}}\d(?=[a-z_.]))_*+)++"
# The start of a call, an index or a generic type; a path of attributes; a parameter with the signs around it.
_CODE = rf"""
    (?:[&*!@(\[{{]|\.\.\.|\[\]){{0,3}} {_IDENTIFIER} (?:!?(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*
    (?: !?\((?:\Z|[)'"`\\{{\[(&]|[\w.]++(?:\Z|[,.()\[=]|::))
      | !\[ | \[(?:\Z|[\]'"\\:]|[\w.]++(?:\Z|[\],\[])) | <[A-Za-z]\w*+[>,<\[] )
  | [&*!@(]? {_IDENTIFIER} (?:!?(?:\??\.|::|->)(?:[A-Z0-9]+_[A-Z0-9_]+|{_IDENTIFIER}))++ (?:[!?):]*\Z|[,;|&?]\D)
  | [(*&] {_IDENTIFIER} [):]*\Z | {_IDENTIFIER} \)++:\Z
"""
_LOCATION = r"(?:~|\.{0,2}|[A-Z]:)[/\\]+[a-z.A-Z][a-z_.-]+[/\\][\w./\\-]*\Z | [a-z]+:// | [\w./-]+\.[a-z]{2,4}\Z"
_VERSION = r"(?:[\^~<>=v]{0,2}\d+(?:\.[\dx*]+)+(?:[-+][\w.]+)?[\ ,|]*)+\Z | [\^~]\d+\Z | workspace: | \d{4}-\d\d-\d\d"
_WORDS = rf"(?:{_WORD}|[_.:!?/\ ,'*-]|(?<=[_.:/\ -])v?\d{{1,3}}(?![A-Za-z0-9])|\d+-(?:byte|bit|char))++\Z"
_SAYS_WHAT_IT_IS = r"(?i)pass(?:word|wd|phrase)|pwd|secret|token|key|credential"
# A UUID, a commit, or a cache's key.
_ONLY_NAMES_SOMETHING = r"[0-9a-f]{8}-[0-9a-f-]{27}\Z | [0-9a-f]{40}\Z | [A-Za-z]+(?:[-:/][a-z0-9_.]+){3}"
# A chip's pins have shorter numbers, or names such as GPIO12 and 0x0400.
_PIN = r"\d{4,12}\Z | (?!0x|[a-z]+\d+\Z)(?=.*\d)(?=.*[a-z])[A-Za-z0-9]{6,16}\Z"
_USER_AND_PASSWORD = r"[\w.@-]{2,40}[:/](?![/:])([^\s/]{6,})\Z"


def is_placeholder(value: str) -> bool:
    return compiled(_PLACEHOLDER).match(value[:JUDGED_CHARS]) is not None


def is_filled_in(value: str) -> bool:
    return not is_placeholder(value)


def is_code(value: str) -> bool:
    """Whether it is a call, an index or a path of attributes."""
    return compiled(_CODE).match(value) is not None


def reads_as_words(value: str) -> bool:
    """True of prose and of identifiers, however their words are joined."""
    return compiled(_WORDS).match(value[:JUDGED_CHARS]) is not None and not looks_random(value)


def looks_random(value: str) -> bool:
    """Words run on in one case and have vowels. A generated key keeps changing between digits and both cases."""
    value = value[:JUDGED_CHARS]
    if len(value) < 16 or " " in value or not value.isascii():
        return False
    if compiled(r"(?i)(?:0x)?(?=.*\d)(?=.*[a-f])[0-9a-f-]+\Z").match(value):
        return True
    runs = compiled(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(value)
    if len(runs) > 5 and sum(map(len, runs)) < 2.8 * len(runs) and len(runs) > 2 * value.count("-"):
        return True
    if compiled(r"(?:[A-Za-z]\d++[A-Za-z]*){3}").search(value):
        return True
    letters = value.lower()
    is_unspeakable = compiled("[b-df-hj-np-tv-xz]{6}").search(letters) is not None
    return is_unspeakable and value.isalnum() and sum(map(letters.count, "jkqvwxz")) > len(value) / 8


def is_secret(name: Name, value: str, *, literal: bool) -> bool:
    """Judge a value that is given to a telling name. `literal` means that it can't be a variable or a type."""
    value = value[:JUDGED_CHARS]
    if name.hint is Hint.KEY and len(value) < SHORTEST_KEY:
        return False
    if name.word == "pin":
        return compiled(_PIN).match(value) is not None and not is_placeholder(value)
    if is_placeholder(value) or compiled(_VERSION).match(value) or (not literal and is_code(value)):
        return False
    if name.hint is Hint.PASSWORD:
        return _is_password(name, value, literal)
    if len(value) < 6 or " " in value or compiled(_LOCATION).match(value) or "${" in value:
        return False
    if name.hint is Hint.KEY:
        return _is_key(name, value)
    if value.isdigit():
        return len(value) >= 12 or (literal and name.hint is Hint.SECRET)
    if name.word == "pass" and value.startswith("#"):  # The colour of a test that passed.
        return False
    if not literal and not looks_random(value) and compiled(r"[()\[\]{}<>]").search(value):
        return False
    if not reads_as_words(value):
        return literal or not (value.isidentifier() and _says_what_it_is(value) and not looks_random(value))
    if not literal or is_code(value) or _names_a_variable(value):
        return False
    if name.hint is Hint.SECRET:
        return True
    return len(value) >= (8 if name.is_variable else 16)


def _is_password(name: Name, value: str, literal: bool) -> bool:
    if name.word == "pwd" and compiled(r"[/~]|[A-Z]:\\").match(value):  # The shell's working directory.
        return False
    if value[0].isalpha() and not compiled(r"[A-Za-z\d]").search(value):  # Another script's words.
        return False
    if not literal:
        is_variable = value.isidentifier() and value[0].islower() and value[1:] != value[1:].lower()
        return len(value) >= 4 and not reads_as_words(value) and not (is_variable and _says_what_it_is(value))
    # A label, such as "Enter your password", is no password. Nor is a variable's name.
    is_label = (" " in value or value.istitle()) and reads_as_words(value) and "pass" in value.lower()
    return not is_label and not _names_a_variable(value)


def _is_key(name: Name, value: str) -> bool:
    if name.word == "auth" and (pair := compiled(_USER_AND_PASSWORD).match(value)) and not looks_random(value):
        return is_secret(Name(Hint.PASSWORD, "password"), pair[1], literal=False)
    if name.is_variable:
        return looks_random(value) or compiled(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/]+=*\Z").match(value) is not None
    if name.word == "auth" and compiled(r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?\Z").match(value):
        return not reads_as_words(value) or looks_random(value)  # Docker and npm keep `user:password` in Base64.
    is_one_piece = compiled(r"[\w+/.~%:-]+=*\Z").match(value) is not None
    return is_one_piece and looks_random(value) and not compiled(_ONLY_NAMES_SOMETHING).match(value)


def _says_what_it_is(value: str) -> bool:
    return compiled(_SAYS_WHAT_IT_IS).search(value) is not None


def _names_a_variable(value: str) -> bool:
    return compiled(r"[A-Z]+(?:_[A-Z0-9]+)+\Z").match(value) is not None and _says_what_it_is(value)
