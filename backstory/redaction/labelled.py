"""Secrets that follow a telling name: in settings, code, options, markup and sentences."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from backstory.redaction.literals import Literal, literal_at
from backstory.redaction.names import CLUES, LONGEST_NAME, Hint, Name, name_in
from backstory.redaction.rules import LINE_BREAK, LINE_NUMBER, NEXT_LINE, QUOTE, Rule, Span, compiled, line_before
from backstory.redaction.values import SHORTEST_KEY, is_code, is_secret, looks_random, reads_as_words

_SPACE = r"[ \t]{0,40}+"
_GAP = rf"(?:{NEXT_LINE}|{_SPACE})"
_TYPE = r"(?:&(?:'static\ )?)?[A-Za-z][\w.]{1,20}+(?:[\[<][\w.,|\ ]{1,30}+[\]>])?\??(?:\ ?\|\ ?\w{1,12}+){0,2}"

# What may stand between a name and its value. The first that fits decides.
_LINKS = {
    # `name: DB_PASSWORD` and then `value: x`; a Terraform variable's default; `gh secret set NAME --body x`
    "paired": rf"""
        (?: {QUOTE}?,?{_GAP}(?:{QUOTE}?[Tt]ype{QUOTE}?:\ ?{QUOTE}?\w{{1,20}}+{QUOTE}?,?{_GAP})?
            {QUOTE}?(?:Parameter)?[Vv]alue{QUOTE}?{_SPACE}[:=]{_SPACE}
          | {QUOTE}{_SPACE}:?{_SPACE}\{{ (?:[^{{}}]{{0,200}}?(?:\W|\\n))?? (?:default|value){QUOTE}?{_SPACE}[:=]{_SPACE}
          | {QUOTE}?\ (?:--value|--body|--secret-string|-b)[\ =] )""",
    # `<password>x</password>`, or `<key>Password</key><string>x</string>`
    "element": rf"""
        (?: </(?:name|key)>{_GAP}<(?:value|string) | {QUOTE} | \ [\w:-]{{1,30}}+={QUOTE}[^<>\n]{{1,120}}+ )?
        > (?:<!\[CDATA\[|{_GAP})""",
    # YAML's `password: |`, with the value on the next line
    "block": rf":\ [|>][+-]?{NEXT_LINE}",
    # These need a string after them: `apiKey: string = "x"`, `env.PASSWORD || "x"`, `password == "x"`
    "quoted": rf"""
        (?: (?:\??:{_SPACE}|\ ){_TYPE}{_SPACE}={_SPACE}(?:[Ff]ield\((?:default=)?)? | \[\d{{0,4}}\]{_SPACE}={_SPACE}
          | (?:{QUOTE}[\])])?\ (?:\|\||\?\?|or|[!=]==?)\  | {QUOTE}?\]?{_SPACE}[:=]{NEXT_LINE}
          | \ FOR\ \S{{1,80}}+\ =\  ) (?=\w{{0,10}}\(?{QUOTE})""",
    # `password:`, with one word alone on the next line
    "below": rf""":{NEXT_LINE}(?=[^\s"'\\(\[=:]{{8,80}}+(?:{LINE_BREAK}|\Z))""",
    # `PASSWORD=x`, `"password": "x"`, `**Password:** x`, `${PASSWORD:-x}`
    "assigned": rf"""
        (?:{QUOTE}\]?|\*\*?|__)? {_SPACE} (?: := | => | (?:<-|->)(?=\ ) | \?= | :-(?=\w) | =(?!=\ ) | :(?!:) | \uff1a )
        (?:\*\*?\ |__\ )? {_SPACE}""",
    # `"--password", "x"`, in brackets or as a YAML list
    "listed": rf"{QUOTE},{_GAP}(?:default=)?(?={QUOTE})|{QUOTE}?{NEXT_LINE}-\ ",
    # `setPassword("x")`
    "called": rf"\((?={QUOTE})",
    # A Markdown table's `| Password | x |`
    "cell": rf"(?:\*\*|`)?{_SPACE}\|(?!\|){_SPACE}(?:\*\*)?",
    # "the password for staging is x"
    "told": r"""
        (?:\ (?:for|of|on|to)(?:\ [\w@.'`-]{1,40}+){1,4}?)??
        (?:\ (?:is|was|to|will\ be|should\ be)|'s)(?:\ (?:now|still|just|(?:set|reset|changed)\ to))?:?\ (?:\*\*)?
      | \ (?:for|of)(?:\ (?:[\w@.'`/-]|:(?!\ )){1,80}+){1,4}?:\  | (?:\*\*)?\ [\u2013\u2014]\ """,
    # `--password x`, `ENV DB_PASSWORD x`, `PASSWORD 'x'`
    "spaced": r"[ \t]{1,40}+",
}
# The clue's word may only go on as a new word of the same name: `tokenise` and `keyboard` say nothing.
_NAME_END = r"""
    (?i:pass(?:w(?:or[dt]|r?d)|phrase|code|e)?|pwd?|cred(?:s|entials?)|authorization|secret|token|key|auth|_pat|psk
       |mnemonic|salt|pepper|cookie|jsessionid|phpsessid|dockerconfigjson|pswr?d|kennwort|wachtwoord|senha|contrasena
       |pin|seed|recovery|backup) s? (?![a-z]) (?:[_-]{0,2}[A-Za-z0-9]){0,40}+
"""
_LINKED = f"(?P<name>{_NAME_END})(?:{'|'.join(f'(?P<{link}>{pattern})' for link, pattern in _LINKS.items())})"

# What may stand before a setting's name: the start of a JSON string, grep's prefix, a comment's or a list's sign.
_LINE_START = rf"(?:.*\":\ ?\\?\")?(?:[^\s\"]*:\d+:)?{LINE_NUMBER}(?:[\s\#*>-]|\\t|//)*(?:export\ |[\w.-]*\.)?\Z"
_SETS_A_VARIABLE = r"(?:\b(?:ENV|ARG|[Ss]et[Ee]nv|setx|set(?:\ -\w+)*|define|put)\ +|:)\Z"
_DIRECTIVES = ("requirepass", "masterauth", "bindpw", "rootpw")  # Of Redis and OpenLDAP.
_READS_A_SETTING = r"(?:process|os|settings|config|self|env|import)[.(\[]"
_REST_OF_LINE = rf"""[;&,<][^\s"'\\]{{0,120}}+(?={LINE_BREAK}|\Z)"""
_TYPE_OR_VARIABLE = r"""
    (?:[A-Z][a-z]+)*(?:Str|String|Field|Bytes|Type|Text|Array|Buffer|Secret|Password)\??\Z
  | [a-z]{2,}(?:[A-Z][a-z]+|_[a-z]+)+\Z
  | (?:bytes|bool|boolean|number|int|any|text|varchar|unknown|value|password|passwd|pwd?|pass|secret|token|input)\Z
"""
# What a sentence says about a password, as in "the password is wrong".
_COMMON_WORD = r"""(?ix)\b(?:
    an?|the|to|of|for|in|on|at|by|as|is|are|be|or|and|not|no|if|it|its|that|this|with|from|must|should|use|see|my|our|too
  | your|what|only|also|never|always|now|still|just|there|here|same|set|sent|kept|shown|known|given|written|read|reset
  | wrong|right|correct(?=\W*\Z)|incorrect|valid|invalid|weak|strong|short|long|blank|unset|plain|plaintext|fine|ok|good
  | bad|secure|insecure|safe|different|mandatory|necessary|present|absent|unknown|available|visible|case|below|above
  | await|new|string|[a-z]{2,}(?:ed|ing|ly|able|ive))\b"""


class _Found(NamedTuple):
    name: Name
    label: str  # The name as it is written.
    before: str  # What stands before it on its line.
    link: str
    value: Literal

    def starts_line(self) -> bool:
        is_attribute = self.before.endswith(("self.", "this."))
        return not is_attribute and compiled(_LINE_START).match(self.before) is not None

    def judged(self, *, literal: bool, at_most: Hint = Hint.PASSWORD) -> Span | None:
        name = self.name._replace(hint=min(self.name.hint, at_most))
        return self.value.span() if is_secret(name, self.value.text, literal=literal) else None


def _assigned(found: _Found) -> Span | None:
    """Without quotes, a value is taken as it stands in a setting, while in code it may be a variable or a type."""
    name, value, link = found.name, found.value, found.link
    if value.quoted:
        is_choice = link.startswith((" :", "' :", '" :')) and "?" in found.before  # `shown ? "password" : "text"`
        return None if is_choice else found.judged(literal=True)
    if found.label == "PASS" and link != "=":  # A test's result.
        return None
    if link in ("=", ":-") and (name.is_variable or found.label.startswith("-") or found.before.endswith(tuple("?&;"))):
        span = found.judged(literal=not compiled(_READS_A_SETTING).match(value.text))
        # On a line of its own in a `.env` file, even `;a=` and `&&` are part of the value.
        rest = span and name.is_variable and compiled(_REST_OF_LINE).match(value.source, span[1])
        return (value.start, rest.end()) if rest and found.starts_line() else span
    if name.hint >= Hint.SECRET and (found.starts_line() or "*" in link) and link.strip() != ":=":
        if value.ends_line():
            is_program = is_code(value.text) or compiled(_TYPE_OR_VARIABLE).match(value.text)
            is_set = name.is_variable or not compiled(_COMMON_WORD).fullmatch(value.text)
            return found.judged(literal=is_set and not is_program)
        if name.hint is Hint.PASSWORD and (phrase := _passphrase(value)):
            return phrase
    if name.hint is Hint.PASSWORD and len(value.text) >= 6 and not _could_be_program_or_prose(value.text):
        # `user=app password=x host=db`, but not `connect(password=x)`; and a prompt's `Enter password: x`.
        is_argument = value.source.startswith((",", ")"), value.end) or value.text.endswith(")")
        return found.judged(literal=not is_argument if link == "=" else link == ": " and value.ends_line())
    return found.judged(literal=False)


def _could_be_program_or_prose(value: str) -> bool:
    return bool(is_code(value) or compiled(_TYPE_OR_VARIABLE).match(value) or compiled(_COMMON_WORD).fullmatch(value))


def _passphrase(value: Literal) -> Span | None:
    words = rf"[a-z]{{2,20}}+(?:\ [a-z0-9]{{2,20}}+){{2,23}}+(?={LINE_BREAK}|\Z|\")"
    phrase = compiled(words).match(value.source, value.start)
    return phrase.span() if phrase and not compiled(_COMMON_WORD).search(phrase[0]) else None


def _paired(found: _Found) -> Span | None:
    return found.judged(literal=found.value.quoted or not is_code(found.value.text))


def _block(found: _Found) -> Span | None:
    return _paired(found) if found.value.ends_line() else None


def _below(found: _Found) -> Span | None:
    return _paired(found) if found.name.hint is Hint.PASSWORD and _stands_out(found.value.text) else None


def _quoted(found: _Found) -> Span | None:
    if "==" in found.link and reads_as_words(found.value.text) and found.name.hint < Hint.PASSWORD:
        return None
    return found.judged(literal=True) if found.value.quoted else None


def _element(found: _Found) -> Span | None:
    start = found.value.opening
    content = compiled(rf"([^<\n]{{1,4000}}?)(?:\]\]>|{_GAP})</").match(found.value.source, start)
    is_named = compiled(r"""(?:<(?:\w+:)?|<(?:name|key)>[\w.]*|(?:name|key)=\\?["'][\w.]*)\Z""").search(found.before)
    if not (content and is_named) or (found.label.istitle() and " " in content[1]):
        return None
    return content.span(1) if is_secret(found.name, content[1], literal=True) else None


def _listed(found: _Found) -> Span | None:
    """`["--password", "..."]`, or a call such as `define("DB_PASSWORD", "...")`."""
    if found.value.text.startswith("-"):
        return None
    if found.label.startswith("-"):
        describes_option = compiled(rf"(?:option|argument|[Ff]lag)\w*\({QUOTE}\Z").search(found.before)
        return None if describes_option else found.judged(literal=True)
    is_first = compiled(rf"\(\ ?{QUOTE}[\w.\#]*\Z").search(found.before)
    is_last = compiled(rf"{QUOTE}\ ?\)").match(found.value.source, found.value.end)
    if not (is_first and is_last and found.value.quoted):
        return None
    is_setting = found.name.is_variable or compiled(r"(?i)(?:set|put|fill|type)\w*\(").search(found.before)
    return found.judged(literal=bool(is_setting))


def _called(found: _Found) -> Span | None:
    is_setter = compiled(r"(?:set|with|Set|With)|PASSWORD\Z").match(found.label) or (
        found.label == "password" and found.before.endswith(".")
    )
    return found.judged(literal=bool(is_setter), at_most=Hint.PASSWORD if is_setter else Hint.KEY)


def _cell(found: _Found) -> Span | None:
    fills_cell = compiled(rf"`?{_SPACE}\|").match(found.value.source, found.value.end)
    return _in_a_sentence(found) if fills_cell and "|" in found.before else None


def _told(found: _Found) -> Span | None:
    value = _without_punctuation(found.value)
    if found.name.hint is not Hint.PASSWORD:
        stands_out = found.name.word == "pin" or _stands_out(value.text)
        is_stated = found.name.hint > Hint.KEY and found.link == " is " and stands_out
        return found._replace(value=value).judged(literal=False) if is_stated else _in_a_sentence(found)
    if value.quoted and not found.link.endswith("to ") and not is_code(value.text):
        return found.judged(literal=True)
    ends_clause = value != found.value or compiled(r"[,;]|\ and\b").match(value.source, value.end) or value.ends_line()
    is_told = compiled(r"\b(?:is|was)\b|'s").search(found.link) or compiled(r"(?i)\b(?:set|change)").search(
        found.before
    )
    if ends_clause and is_told and not is_code(value.text) and not compiled(_COMMON_WORD).fullmatch(value.text):
        is_plain_word = len(value.text) >= 6 and not compiled(_TYPE_OR_VARIABLE).match(value.text)
        return found._replace(value=value).judged(literal=is_plain_word)
    return _passphrase(value) or _in_a_sentence(found)


def _spaced(found: _Found) -> Span | None:
    label, value = found.label, found.value
    if value.text.startswith(("-", "=")):
        return None
    if label.startswith("-"):
        is_prose = not value.quoted and compiled(_COMMON_WORD).fullmatch(value.text)
        return None if is_prose or label.startswith("--no-") else found.judged(literal=True)
    if compiled(_SETS_A_VARIABLE).search(found.before) and (found.name.is_variable or "_" in label):
        return found.judged(literal=True)
    if found.name.hint is Hint.PASSWORD:
        is_sql = label == "PASSWORD" or compiled(r"(?i)\b(?:with|user|role|login|encrypted)\b").search(found.before)
        is_symbol = compiled(r"(?:\(setq\ |(?<![\w:]):)\Z").search(found.before)  # As in Lisp.
        is_directive = label in _DIRECTIVES and value.ends_line()
        if (value.quoted and (is_sql or is_symbol or found.starts_line())) or is_directive:
            return found.judged(literal=True)
    return _in_a_sentence(found)


def _in_a_sentence(found: _Found) -> Span | None:
    """Prose has all sorts of things after these words, so the value has to stand out."""
    value = _without_punctuation(found.value)
    if found.name.hint is Hint.PASSWORD:
        return found._replace(value=value).judged(literal=False) if _stands_out(value.text) else None
    if not looks_random(value.text):
        return None
    return found._replace(value=value).judged(literal=False, at_most=Hint.KEY if found.label.islower() else Hint.SECRET)


def _stands_out(value: str) -> bool:
    """It has letters, and a digit or a sign. It is not `SHA-256` or `32-byte`."""
    return (
        compiled(r"(?=.*[A-Za-z])(?=.*(?:\d|[!@\#$%^&*]\w))(?![A-Z]+-?\d+\Z|\d+-[a-z]+\Z|\()\S{6}").match(value)
        is not None
    )


def _without_punctuation(value: Literal) -> Literal:
    return value if value.quoted else value._replace(text=value.text.removesuffix(".").removesuffix("**"))


_JUDGES: dict[str | None, Callable[[_Found], Span | None]] = {
    "paired": _paired,
    "element": _element,
    "block": _block,
    "below": _below,
    "quoted": _quoted,
    "assigned": _assigned,
    "listed": _listed,
    "called": _called,
    "cell": _cell,
    "told": _told,
    "spaced": _spaced,
}
_LONG_ENOUGH_FOR_A_KEY = rf"(?:new\ )?\S{{{SHORTEST_KEY}}}"
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"


def _find(text: str, position: int) -> Sequence[Span]:
    if not (linked := compiled(_LINKED).match(text, position)):
        return ()
    line = line_before(text, position)
    before = line.rstrip(_NAME_CHARACTERS)
    if before.endswith("\\") and (escape := compiled("[nrt]|u[0-9a-f]{4}").match(line, len(before))):
        before = line[: escape.end()]
    label = line[len(before) :][-LONGEST_NAME // 2 :] + linked["name"]
    # In prose, "API key" is one name.
    name = name_in(f"api_{label}" if before[-4:].lower() == "api " else label)
    if not name or (name.is_header and not name.is_variable):
        return ()
    # Most of these words stand in code and prose, before something that is too short to be worth reading.
    if name.hint is Hint.KEY and not compiled(_LONG_ENOUGH_FOR_A_KEY).match(text, linked.end()):
        return ()
    if not (value := literal_at(text, linked.end())):
        return ()
    span = _JUDGES[linked.lastgroup](_Found(name, label, before, text[linked.end("name") : linked.end()], value))
    return [span] if span else ()


def _told_first(text: str, position: int) -> Sequence[Span]:
    """As in "use x as the password"."""
    if not compiled(r"(?:\ \w+){2}(?:\ [\w-]{1,20}+){0,2}?\ password\b").match(text, position):
        return ()
    word = line_before(text, position).rpartition(" ")[2]
    value = word.strip("`'\"")
    start = position - len(word) + word.index(value)
    is_password = _stands_out(value) and is_secret(Name(Hint.PASSWORD, "password"), value, literal=False)
    return [(start, start + len(value))] if is_password else ()


RULES = [Rule(CLUES, _find), Rule([" is the ", " is my ", " as the ", " as my "], _told_first)]
