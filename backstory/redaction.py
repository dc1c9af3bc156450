"""Removes credentials from text and JSON, on the agent's machine and again on the server.

Each rule is a literal clue and a pattern that is tried only where the clue occurs. A try either looks at a bounded
number of characters or consumes what it looked at, so the time is linear in the length of the text.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

MARK = "[REDACTED]"
# A longer value is a secret without further ado. That bounds what a rejected try can cost.
LONGEST_HARMLESS_VALUE = 200
SHORTEST_ONE_WORD_SECRET = 20

_NAME = r"""
    (?i: pass(?:word|wd|phrase) | (?<=[_-])pass | pwd | secret(?:[_-]?key(?:[_-]?base)?)? | token
       | (?: (?<=api) | (?<=api[_\ -]) | (?<=access) | (?<=access[_-]) | (?<=private) | (?<=private[_-])
           | (?<=account) | (?<=auth[_-]) | (?<=app[_-]) | (?<=master[_-]) | (?<=signing[_-]) | (?<=encryption[_-])
           | (?<=license[_-]) | (?<=role[_-]) | (?<=subscription[_-]) ) key )
"""
# Quotes may be escaped, as in JSON that is held in a string. In `input("Password: ")`, the quote opens nothing.
_VALUE = r"""
    (?: (?P<quote>\\{0,7}+["'`]) (?![ ),;]) (?P<quoted>(?:(?!(?P=quote))(?:\\[^\n]|[^\\\n]))++)
      | (?P<bare>(?![\[({<=:])(?:[^\s"'`\\,;&)}\]]|[,;&](?=\w)(?!\w{1,40}+=)|\\[^\snrt"'])++) )
"""
_ASSIGNMENT = re.compile(
    rf"""(?P<name>{_NAME}) (?:\\{{0,7}}+["']\]?)?+ (?P<sign>[ \t]{{0,20}}+(?::=|=>|[:=])[ \t]{{0,20}}+) {_VALUE}""",
    re.VERBOSE,
)
_OPTION = re.compile(
    rf"--(?:[a-z]{{1,12}}-)?(?P<name>password|token|secret|api-key)(?P<sign>\ )(?!-){_VALUE}", re.VERBOSE
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.VERBOSE)
_PLACEHOLDER = re.compile(
    r"""\$[{(] | \$[A-Za-z_]+\Z | \$[A-Z_0-9]+\Z | \$\d\Z | \{ | <.*> | %[s(] | %\w+%\Z | \#\{ | \[REDACTED\]
      | [\W_xX]+\Z | (?i:your[_\ -] | (?:true|false|null|none|nil|undefined|str|string|required|optional)\Z)""",
    re.VERBOSE,
)
_CODE = re.compile(
    r"""[&*!@]? [A-Za-z_$][\w$]*+
        (?: [(\[<] | (?:\??\.|::|->) (?:\w++[(\[] | (?:[A-Za-z_]+|[A-Z0-9]+_[A-Z0-9_]+)(?:\W|\Z)) )
      | (?:~|\.{0,2})/[\w.-]+/ | \d+\.\d+\Z""",
    re.VERBOSE,
)
_WORDS = re.compile(r"[A-Za-z_.:!?/ -]*(?:8|16|32|64|128|256)?")
_TYPE = re.compile(r"(?:[A-Z][a-z]+)*(?:Str|String|Field|Bytes|Type|Text)\??")
_LINE_END = re.compile(r"[\r\n]|\\[rn]|\Z")
_NAME_LIKE = re.compile(r"[A-Za-z][a-z]{0,15}(?:[_.-][a-z]{1,15})*|[A-Z]+(?:_[A-Z]+)+")
_URL_WITH_A_PASSWORD = re.compile(r"://[^\s:/\"'\[]{0,200}+:(?!\d+[?#])(?P<secret>[^\s/\"]{1,2000})@")
_PRIVATE_KEY = re.compile(
    r"""(?P<secret>-----BEGIN[A-Z0-9 ]{1,30}PRIVATE\ KEY(?:\ BLOCK)?-----
         (?: (?:[^-\[]|-(?!----)|\[(?!REDACTED)){8,20000}+ -----END[A-Z0-9 ]{1,50}-----
           | (?:[\s\S]{0,120}?[A-Za-z0-9+/=]{40,}+)++ ))  # A key that was cut short""",
    re.VERBOSE,
)
# Inside JSON text, a line may start after the two characters \n.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


def _is_secret(name: str, value: str, *, literal: bool) -> bool:
    """Judge a value given to a telling name. `literal` means that it can't be a variable or a type."""
    if len(value) > LONGEST_HARMLESS_VALUE:
        return True
    if _PLACEHOLDER.match(value) or MARK[:-1] in value:
        return False
    name = name.lower()
    if literal and name in ("password", "passwd", "passphrase"):
        # A label, such as "Enter your password", is no password.
        return not (name in value.lower() and _WORDS.fullmatch(value))
    if literal and name.startswith("secret") and " " not in value and not _CODE.match(value):
        return len(value) >= 6
    # Programs use the other names for much else, so the value has to look the part.
    if len(value) < 6 or " " in value or _CODE.match(value) or (value.isdigit() and len(value) < 12):
        return False
    return not _WORDS.fullmatch(value) or (literal and len(value) >= 16 and not value.isupper())


def _assigns_a_secret(match: re.Match[str]) -> bool:
    if match["quoted"]:
        return _is_secret(match["name"], match["quoted"], literal=True)
    return _is_secret(match["name"], match["bare"], literal=_is_configuration(match))


def _is_configuration(match: re.Match[str]) -> bool:
    """Tell a setting, whose value needs no quotes, from a program's assignment of a variable or a type."""
    name, sign, value = match["name"], match["sign"], match["bare"][:LONGEST_HARMLESS_VALUE]
    if sign not in ("=", ": ", " ") or _CODE.match(value):
        return False
    if name.isupper():
        return not value.replace("_", "").isupper() or sign == "="
    if sign == "=" and match.string.endswith(("-", "?", "&", ";"), 0, match.start()):
        return True
    ends_line = _LINE_END.match(match.string, match.end())
    return bool(ends_line) and name.lower().startswith("pass") and len(value) >= 6 and not _TYPE.fullmatch(value)


def _is_filled_in(match: re.Match[str]) -> bool:
    return len(match["secret"]) > LONGEST_HARMLESS_VALUE or not _PLACEHOLDER.match(match["secret"])


def _looks_random(match: re.Match[str]) -> bool:
    """Tell a token from a word or a hyphenated name."""
    return len(match["secret"]) > LONGEST_HARMLESS_VALUE or not _NAME_LIKE.fullmatch(match["secret"])


class _Rule(NamedTuple):
    clue: str  # In lower case. The pattern starts where the clue does.
    pattern: re.Pattern[str]  # Its last group is the secret.
    confirms: Callable[[re.Match[str]], bool] = bool


def _token(clue: str, pattern: str) -> _Rule:
    return _Rule(clue, re.compile(f"{_WORD_START}(?P<secret>{pattern})", re.ASCII), _looks_random)


def _after(clue: str, introduction: str, secret: str) -> _Rule:
    return _Rule(clue, re.compile(f"(?i:{introduction})(?P<secret>{secret})"), _looks_random)


# Every clue costs a pass over the text. So rules are grouped behind a gate that their secrets must open: a character,
# which is the quickest thing to look for, and what has to stand around it.
_RULES = {
    ("", ""): [
        *(_Rule(clue, _ASSIGNMENT, _assigns_a_secret) for clue in ("pass", "pwd", "secret", "token", "key")),
        _after("bearer ", "bearer ", r"[\w.~+/=-]{12,}+"),
        _after("authorization", r"""authorization[\\"':= ]{1,12}+(?:basic|token) """, r"[\w.~+/=-]{8,}+"),
    ],
    ("@", ""): [_Rule("://", _URL_WITH_A_PASSWORD, _is_filled_in)],
    ("-", "-"): [_Rule("--", _OPTION, _assigns_a_secret), _Rule("-----begin", _PRIVATE_KEY)],
    ("-", "(?<=sk-|at-|pi-|x.-)"): [
        _token("sk-", r"sk-[\w-]{20,}+"),  # OpenAI, Anthropic and many that imitate them
        _token("glpat-", r"glpat-[\w.-]{20,}+"),
        _token("xox", r"xox[a-z]-[\w-]{10,}+"),  # Slack
        _token("pypi-", r"pypi-Ag[\w-]{40,}+"),
    ],
    ("_", "[A-Za-z0-9+/]{16}"): [
        _token("gh", r"gh[pousr]_[A-Za-z0-9]{20,}+"),
        _token("github_pat_", r"github_pat_[A-Za-z0-9]{20}\w*+"),
        _token("sk_", r"sk_(?:live|test)_[A-Za-z0-9]{16,}+"),  # Stripe
        _token("whsec_", r"whsec_[A-Za-z0-9+/=]{20,}+"),
        _token("gsk_", r"gsk_[A-Za-z0-9]{40,}+"),  # Groq
        _token("hf_", r"hf_[A-Za-z0-9]{30,}+"),
        _token("npm_", r"npm_[A-Za-z0-9]{30,}+"),
    ],
    ("A", "(?:KIA|SIA|Iza)"): [
        _token("akia", r"AKIA[A-Z0-9]{16}(?![A-Za-z0-9])"),
        _token("asia", r"ASIA[A-Z0-9]{16}(?![A-Za-z0-9])"),
        _token("aiza", r"AIza[\w-]{30,}+"),  # Google
    ],
    ("J", ""): [_token("eyj", r"eyJ[\w-]{8,400}+\.eyJ[\w.-]{8,}+")],  # A JSON Web Token
    ("/", ""): [_after("hooks.slack.com", r"hooks\.slack\.com/services/", r"[\w/]{30,}+")],
}
_GATES = [
    (character, re.compile(character + context) if context else None, rules)
    for (character, context), rules in _RULES.items()
]


def _secret_spans(text: str) -> list[tuple[int, int]]:
    # Lower-casing can change the length of text that is not ASCII, and positions have to carry over.
    folded = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    spans = []
    for character, gate, rules in _GATES:
        if character not in text or (gate and not gate.search(text)):
            continue
        for clue, pattern, confirms in rules:
            position = folded.find(clue) if clue in folded else -1  # `in` is the cheaper call, and mostly says no.
            while position >= 0:
                match = pattern.match(text, position)
                if match and confirms(match):
                    spans.append(match.span(match.lastindex or 0))
                    position = match.end() - 1
                position = folded.find(clue, position + 1)
    return spans


def _redact(text: str) -> tuple[str, int]:
    if not (spans := _secret_spans(text)):
        return text, 0
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return MARK.join([*kept, text[position:]]), len(kept)


def redact(text: str) -> str:
    """Replace each secret in the text with `[REDACTED]`."""
    return _redact(text)[0]


def _is_secret_pair(key: str, value: str) -> bool:
    if key.lower() == "authorization":
        return bool(value) and not _PLACEHOLDER.match(value.rpartition(" ")[2][:LONGEST_HARMLESS_VALUE])
    if not value or not key.lower().endswith(("word", "wd", "phrase", "_pass", "secret", "token", "key", "base")):
        return False
    name = _SECRET_NAME.search(key[-40:])
    return name is not None and _is_secret(name[0], value, literal=True)


def redact_json(value: Any) -> tuple[Any, int]:
    """Return a copy of a JSON value without its secrets, and how many there were."""
    found = 0

    def clean(item: Any) -> Any:
        nonlocal found
        if isinstance(item, str):
            if len(item) < SHORTEST_ONE_WORD_SECRET and item.isidentifier():  # As most keys and labels are.
                return item
            item, count = _redact(item)
            found += count
            return item
        if isinstance(item, list | tuple):
            return [clean(member) for member in item]
        if not isinstance(item, dict):
            return item
        copy: dict[str, Any] = {}
        for key, member in item.items():
            if isinstance(member, str) and _is_secret_pair(key, member):
                found += 1
                member = MARK
            name = clean(key)
            if name != key and (name in copy or name in item):
                name = f"{name} {len(copy)}"  # Two keys that were both secrets must not become one.
            copy[name] = clean(member)
        return copy

    return clean(value), found
