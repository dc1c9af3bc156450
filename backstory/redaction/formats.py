"""Secrets that are known by their place in a URL, a header, a statement or a file of a known format."""

import binascii
from collections.abc import Callable, Sequence

from backstory.redaction.literals import literal_at
from backstory.redaction.rules import (
    LINE_BREAK,
    LINE_NUMBER,
    MARK,
    NEXT_LINE,
    QUOTE,
    WORD_START,
    Rule,
    Span,
    compiled,
    line_before,
    matching,
    replaced,
)
from backstory.redaction.values import JUDGED_CHARS, is_code, is_filled_in, looks_random, reads_as_words

# The last @ ends the password. After a port, as in `http://host:80/@me`, there is no password.
_URL_PASSWORD = r"""
    ://[^\s:/"'\[]{0,200}+: (?! (?<=:)\d{1,5}[?\#] | \$\{?\w+\}?/ )
    (?P<secret> [^\s/"]{1,2000}(?=@)
      | (?!\d{1,5}/(?:[\w.@-]*/)*(?:@|[\w.-]+@[v^~]?\d+\.\d|[\w.-]+@(?:latest|\dx)))  # Not a port and a package
        (?:(?!://|\\n|['`],)[^\s"]){1,100}(?=@[\w\[$]) ) @
"""
_PRIVATE_KEY = r"""
    (?P<secret>-----BEGIN[A-Z0-9 ]{1,30}PRIVATE\ KEY(?:\ BLOCK)?-----
      (?: (?:[^-\[]|-(?!----)|\[(?!REDACTED)){8,20000}+ -----END[A-Z0-9 ]{1,50}-----
        | (?:[\s\S]{0,120}?[A-Za-z0-9+/=]{40,}+)++ ))  # A key that was cut short
"""
_BASE64_LINE = r"[A-Za-z0-9+/=]{40,80}+"
_WORD = r"""[^\s"\\]{1,200}+"""
_NETRC_GAP = rf"(?:{NEXT_LINE}|[ \t]{{1,40}}+)"
_NETRC = rf"""
    {WORD_START}(?:machine[ \t]++[\w.:-]{{1,200}}+|default|login\ {_WORD}(?={NEXT_LINE})){_NETRC_GAP}
    (?:(?:login|account|port)[ \t]++{_WORD}{_NETRC_GAP}){{0,3}}
    password[ \t]++{QUOTE}?(?P<secret>(?<=")[^"\n\\]{{1,200}}+|{_WORD})
    (?={QUOTE}|[ \t]*+(?:{LINE_BREAK}|\Z)|\ (?:login|machine|account)\ )
"""
_PGPASS = rf"""
    (?:.*["'\ >])?{LINE_NUMBER}[\w.*/-]+:(?:\d{{4,5}}|\*):(?:[A-Za-z_][\w-]*|\*):(?:[A-Za-z_][\w.@-]*|\*):
    (?P<secret>(?:[^\s"'\\]|\\+:)++)
"""
# Every port from 5000 to 6999, and those that proxies and hosted databases use.
_PGPASS_PORTS = (*(f":{hundreds}" for hundreds in range(500, 700)), "432:", ":25060:", ":26257:", ":*:")
_SCHEME = r"(?:(?i:basic|bearer|token|bot|api-?key|key|ssws|negotiate|ntlm|oauth|splunk|geniekey)\ )?"
_HEADER_SIGN = rf"{QUOTE}?\]?\ ?(?:[:=,]|=>)\ {{0,4}}{QUOTE}?"
_CREDENTIALS = rf"{_SCHEME}(?P<secret>[\w.~+/=:|-]{{6,}}+)(?![(\[])"
_COOKIE = r"""[;\ ]{0,3}+(?P<name>[\w.%$-]{1,80}+)(?:=(?P<value>[^\s;"'\\`]{0,4096}+))?"""
_COOKIE_JAR = rf"cookies{QUOTE}?\ ?[=:]\ ?\{{\ ?{QUOTE}[\w.-]{{1,40}}+{QUOTE}:\ ?{QUOTE}(?P<secret>[^\s\"'\\]{{8,}}+)"
# Only at the start of an entry. Elsewhere the name that follows a value is the next entry's.
_VALUE_BEFORE_NAME = rf"""
    (?:(?<=-\ )|(?<=\{{)|(?<=\{{[\ "])|(?<=\{{\\")) value{QUOTE}?:\ ?{QUOTE}?(?P<secret>[^\s"'\\]{{1,200}}+){QUOTE}?
    (?:,\ ?|{NEXT_LINE}) {QUOTE}?name{QUOTE}?:\ ?{QUOTE}?[A-Z_]{{0,40}}(?:PASSWORD|SECRET|TOKEN|API_KEY)\b
"""
PRIVATE_IN_A_JWK = ("d", "k", "p", "q", "dp", "dq", "qi")
_JWK_MEMBER = rf"[\"'](?:{'|'.join(PRIVATE_IN_A_JWK)}){QUOTE}:\ ?{QUOTE}(?P<secret>[\w-]{{16,}}+)"
_LONGEST_JWK = 4000
# A hash is as good as its password to whoever has time to guess.
_PASSWORD_HASH = r"(?P<secret>\$[\w-]{1,14}+\$(?:[\w./+=,]{1,60}+\$){1,3}[\w./+]{22,}+=*)"
_HASHING_SCHEMES = ("2a$", "2b$", "2y$", "apr1$", "1$", "5$", "6$", "y$", "argon2", "scrypt$", "pbkdf2")
_STRING = rf"""{QUOTE}(?P<secret>[^"'`\\\n]{{1,200}}+){QUOTE}"""
_ARGUMENT = r"(?:[^,(){}\n]|\([^()\n]{0,100}+\)|\{[^{}\n]{0,200}+\}){1,200}+,\ ?"
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def _is_opaque(value: str) -> bool:
    return len(value) > JUDGED_CHARS or (is_filled_in(value) and not reads_as_words(value) and not is_code(value))


def _cookies_from(text: str, position: int) -> list[Span]:
    """The cookies that could sign someone in. Those such as `theme=dark` stay."""
    spans = []
    for _ in range(50):
        if not (cookie := compiled(_COOKIE).match(text, position)):
            break
        name, value, position = cookie["name"].lower(), cookie["value"], cookie.end()
        if value and name not in _COOKIE_ATTRIBUTES and is_filled_in(value):
            is_telling = compiled("sess|sid|auth|token|jwt|login|remember|csrf").search(name)
            if len(value) >= (6 if is_telling else 12) and (_is_opaque(value) or (is_telling and len(value) >= 12)):
                spans.append(cookie.span("value"))
        if not text.startswith(";", position):
            break
    return spans


def _cookie_header(text: str, position: int) -> Sequence[Span]:
    header = compiled(rf"(?i:cookie)(?:{_HEADER_SIGN}|\ {QUOTE}?)|-b\ {QUOTE}?").match(text, position)
    return _cookies_from(text, header.end()) if header else ()


def without_header_secrets(header: str, value: str) -> tuple[str, int]:
    """For a `cookie` or an `authorization` whose value is a string of its own."""
    if header == "cookie":
        spans = _cookies_from(value, 0) or ([(0, len(value))] if looks_random(value) and "=" not in value[:-2] else [])
    else:
        spans = [(0, len(value))] if is_filled_in(value.rpartition(" ")[2]) else []
    return replaced(value, spans, MARK), len(spans)


def _pgpass_line(text: str, position: int) -> Sequence[Span]:
    match = compiled(_PGPASS).match(text, position - len(line_before(text, position)), position + 300)
    return [match.span("secret")] if match and is_filled_in(match["secret"]) else ()


def _identified_by(text: str, position: int) -> Sequence[Span]:
    clause = compiled(r"(?i:identified\ (?:with\ \w{1,40}+\ )?(?:by|as)\ (?:password\ )?)").match(text, position)
    if not clause or not (value := literal_at(text, clause.end())) or not is_filled_in(value.text):
        return ()
    is_sql = clause[0].isupper() or compiled(r"(?i)\b(?:(?:create|alter)\ user|grant)\ ").search(
        line_before(text, position)
    )
    return [value.span()] if is_sql or (clause[0].startswith("IDENTIFIED") and value.quoted) else ()


def _dsn_password(text: str, position: int) -> Sequence[Span]:
    """Go's drivers take `user:password@tcp(host)/database`."""
    password = compiled(r"""(?:\A|[\s"'`=])[\w.-]+:([^\s"`]+)\Z""").search(line_before(text, position))
    return [(position - len(password[1]), position)] if password and is_filled_in(password[1]) else ()


def _end_of_key(text: str, position: int) -> Sequence[Span]:
    """Output that was cut may hold only the last lines of a key."""
    if not compiled(r"-----END[A-Z0-9 ]{1,30}PRIVATE\ KEY").match(text, position):
        return ()
    start = max(text.rfind("-----", max(position - 7000, 0), position), position - 7000, 0)
    lines = compiled(rf"(?<!\\)(?:{_BASE64_LINE}{NEXT_LINE})++(?:[A-Za-z0-9+/=]{{1,39}}+{NEXT_LINE})?")
    return [found.span() for found in lines.finditer(text, start, position) if found.end() == position]


def _jwk(text: str, position: int) -> Sequence[Span]:
    """The private members of a JSON Web Key, on either side of its type."""
    if not compiled(rf"kty{QUOTE}:\ ?{QUOTE}(?:RSA|EC|OKP|oct){QUOTE}").match(text, position):
        return ()
    earliest, latest = max(position - _LONGEST_JWK, 0), position + _LONGEST_JWK
    # A key that was cut short ends where the next one starts, so that no text is read for many keys.
    earliest = max(text.rfind("kty" + text[position + 3], earliest, position), earliest)
    start = max(text.rfind("{", earliest, position), earliest)
    end = compiled(r"\}|kty[\"'\\]").search(text, position + 1, latest)
    members = compiled(_JWK_MEMBER).finditer(text, start, end.start() if end else latest)
    return [member.span("secret") for member in members]


def _argument(functions: Sequence[str], place: int, confirms: Callable[[str], object] = is_filled_in) -> Rule:
    """The string that these functions take after `place` other arguments."""
    pattern = rf"[\w.]{{4,20}}+\((?:{_ARGUMENT}){{{place}}}b?{_STRING}\ ?[,)]"
    return matching([f"{function}(" for function in functions], pattern, confirms)


def _encodes_a_secret(encoded: str) -> bool:
    start = encoded.rstrip("=")[:400]
    plain = binascii.a2b_base64(start[: len(start) // 4 * 4]).decode("latin-1")
    return "PRIVATE KEY" in plain or compiled(r"://[^/:]*:[^@]+@").search(plain) is not None


# How `-----BEGIN` and the usual databases' URLs start in Base64, as Kubernetes keeps them.
_ENCODED_STARTS = ("ls0tls1crudjti", "cg9zdgdyzx", "bxlzcww6ly", "bw9uz29ky", "cmvkaxm", "yw1xc")
_SIGNED_URL_FIELDS = ("sig=", "signature=", "code=", "hmac=", "appid=")
_WEBHOOKS = r"hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2"

RULES = [
    matching(["://"], _URL_PASSWORD, is_filled_in),
    matching(["://"], r"://(?P<secret>[\w-]{20,200}+)(?::(?:x-oauth-basic)?)?@", looks_random),
    Rule(["@tcp(", "@unix("], _dsn_password),
    matching(
        _SIGNED_URL_FIELDS,
        r"(?:(?<=[?&;-])|(?<=u0026)|(?<![^\s\"'])(?=sig=))[A-Za-z]++=(?P<secret>[\w%+/=.~-]{12,}+)",
        _is_opaque,
    ),
    matching(
        ["hooks.slack.com", "discord.com/api/w", "discordapp.com/api/w", "office.com/webhookb2"],
        rf"(?:{_WEBHOOKS})/(?P<secret>[\w/@-]{{30,}}+)",
        lambda path: "XXXXXX" not in path,
    ),
    matching(["bearer "], r"(?i:bearer)\ (?P<secret>(?:\d{1,12}\|)?[\w.~+/=-]{12,}+)", _is_opaque),
    matching(["authorization"], rf"(?i:authorization){_HEADER_SIGN}{_CREDENTIALS}", _is_opaque),
    Rule(["cookie", "-b "], _cookie_header),
    matching(["cookies"], _COOKIE_JAR, _is_opaque),
    matching(["value"], _VALUE_BEFORE_NAME, is_filled_in),
    matching(
        ["auth=(", "auth = (", "basicauth(", "digestauth(", "basic_auth(", "credential(", "credentials(", ".login("],
        rf"[\w.\ =]{{5,12}}+\({QUOTE}[^\"'\n]{{1,80}}?{QUOTE},\ ?{QUOTE}(?P<secret>[^\"'\\\n]{{1,200}}+){QUOTE}\)",
        is_filled_in,
    ),
    _argument(["fernet"], 0, _is_opaque),
    _argument(["jwt.sign", "jwt.verify", "jwt.encode", "jwt.decode"], 1),
    _argument(["getconnection", "mysqli_connect", "mysqli"], 2),
    matching(["btoa("], rf"btoa\({QUOTE}[\w.@-]{{1,80}}+:(?P<secret>[^\s\"'`\\]{{1,200}}+){QUOTE}\)", is_filled_in),
    Rule(['kty"', "kty'", "kty\\"], _jwk),
    matching([f"${scheme}" for scheme in _HASHING_SCHEMES], _PASSWORD_HASH),
    # A router's configuration, where a digit says how the secret is encoded.
    matching(
        [f"{word} {encoding} " for word in ("password", "secret") for encoding in "0789"] + ["snmp-server community "],
        rf"(?:\w+\ \d|snmp-server\ community)\ (?P<secret>[^\s\"\\]{{4,200}}+)(?=\ R[OW]|{LINE_BREAK}|\Z|\")",
        _is_opaque,
    ),
    Rule(["identified "], _identified_by),
    matching(["machine ", "machine\t", "default login", "default\n", "login "], _NETRC, is_filled_in),
    Rule(_PGPASS_PORTS, _pgpass_line),
    matching(["-----begin"], _PRIVATE_KEY),
    Rule(["-----end"], _end_of_key),
    matching(
        ["private-lines: "], rf"Private-Lines:\ \d+{NEXT_LINE}(?P<secret>(?:{NEXT_LINE}?[A-Za-z0-9+/=]{{12,}}+)++)"
    ),
    matching(_ENCODED_STARTS, r"(?<![A-Za-z0-9+/])(?P<secret>[A-Za-z0-9+/]{24,}+=*)", _encodes_a_secret),
]
