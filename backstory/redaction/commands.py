"""Secrets on the command lines of programs that take them without naming them."""

from collections.abc import Sequence

from backstory.redaction.literals import literal_at
from backstory.redaction.rules import (
    LINE_BREAK,
    NEXT_LINE,
    QUOTE,
    WORD_START,
    Rule,
    Span,
    compiled,
    line_before,
    matching,
)
from backstory.redaction.values import is_filled_in

# In a list, a comma parts the arguments, and a bracket may part them from the program. In YAML a dash does.
_COMMA = rf"""{QUOTE}(?:
    ,(?:{NEXT_LINE}|\ ?+) (?:(?:{QUOTE}?args{QUOTE}?\ ?[:=]\ ?)?\[{NEXT_LINE}?)? | \){NEXT_LINE}?\.args?\(&?\[?
)"""
_DASH = rf"{QUOTE}?{NEXT_LINE}(?:args:{NEXT_LINE})?-\ "
_APART = rf"(?:{_COMMA}{QUOTE}|{_DASH}{QUOTE}?|{QUOTE}?[ \t]{{1,8}}+)"
_TO_LISTED_VALUE = rf"(?:{_COMMA}(?={QUOTE})|{_DASH})"
_TO_VALUE = rf"(?:{_TO_LISTED_VALUE}|[ \t=]{{1,8}}+)"
_ARGUMENT = r"\S{1,80}+\ "
_NO_PORT = rf"(?!{QUOTE}?[\d.]{{2,15}}+:\d|{QUOTE}?\d{{2,5}}\b)"
_COMMAND_END = rf"{LINE_BREAK}|&&|\ \|\ |;\ "


def _option(programs: str, option: str, *, user_ends_at: str = "", comes_first: bool = False) -> Rule:
    """The value of an option of these programs. Where it starts with a user's name, that stays."""
    names = programs.replace(" ", r"\ ")
    program = rf"{WORD_START}(?:{names})[a-z]{{0,8}}+(?:\.exe)?(?=[\s\\\"'])"
    other_arguments = rf"(?>\\{{1,2}}{LINE_BREAK}|{_COMMA}|{_DASH}|(?!{_COMMAND_END}|{program}).){{0,1000}}?"
    pattern = f"{program}{'' if comes_first else other_arguments}{_APART}(?:{option})"

    def find(text: str, position: int) -> Sequence[Span]:
        match = compiled(pattern).match(text, position)
        if not match or not (value := literal_at(text, match.end())) or value.text.startswith("-"):
            return ()
        skipped = value.text.find(user_ends_at) + len(user_ends_at)
        if (user_ends_at and not skipped) or not is_filled_in(value.text[skipped:]):
            return ()
        return [(value.start + skipped, value.span()[1])]

    return Rule(programs.lower().split("|"), find)


def _piped(text: str, position: int) -> Sequence[Span]:
    """`echo ... | docker login --password-stdin`."""
    if not compiled(r"--password-stdin|--with-token|sudo\ -S|chpasswd").match(text, position):
        return ()
    line = line_before(text, position)
    echo = compiled(rf"(?:echo|printf)(?:\ -n)?\ {QUOTE}?([^\s\"'\\]+){QUOTE}?\ ?\|[^|]*\Z").search(line)
    if not echo or not is_filled_in(echo[1]):
        return ()
    return [(position - len(line) + echo.start(1), position - len(line) + echo.end(1))]


RULES = [
    _option("curl", rf"(?:--user|--proxy-user){_TO_VALUE}|-[A-Za-z]{{0,4}}[uU]{_TO_VALUE}|-u", user_ends_at=":"),
    _option("http", rf"(?:-a|--auth){_TO_VALUE}", user_ends_at=":"),
    _option("smbclient|rpcclient", rf"-U{_TO_VALUE}?", user_ends_at="%"),
    _option("lftp", rf"-u{_TO_VALUE}", user_ends_at=","),
    # After a space, mysql takes the word for a database's name. People put their passwords there all the same.
    _option(
        "mysql|mariadb|7z|unrar",
        rf"-p(?:{_TO_LISTED_VALUE}{_NO_PORT}|\ (?={QUOTE}?\w++[!@\#$%^&*]\w)|(?!\d{{2,5}}:\d|ort\b|{QUOTE},))",
    ),
    _option("mysqladmin", rf"password{_TO_VALUE}"),
    _option("sshpass", rf"(?:-v{_APART})?-p{_TO_VALUE}?", comes_first=True),
    _option("mongo", rf"-p{_TO_VALUE}(?![\d:]{{4,11}}\s)"),
    _option("docker login|podman login|registry login|az login|oc login|cf login|cqlsh", rf"-p{_TO_VALUE}"),
    _option("gh secret set", rf"(?:-b|--body){_TO_VALUE}"),
    _option("twine upload|unlock-keychain|create-keychain", rf"-p{_TO_VALUE}"),
    _option("add-generic-password|add-internet-password", rf"-w{_TO_VALUE}"),
    _option("ssh-keygen", rf"-[NP]{_TO_VALUE}"),
    _option("xfreerdp", "/p:"),
    _option("rabbitmqctl", rf"(?:add_user|change_password|authenticate_user)\ {_ARGUMENT}", comes_first=True),
    _option("net user", rf"{_ARGUMENT}(?=[^\s/]{{1,80}}+\ /(?i:add))", comes_first=True),
    _option("mc alias set", rf"(?:{_ARGUMENT}){{3}}", comes_first=True),
    _option("redis-cli|valkey-cli", rf"(?:-a|AUTH){_TO_VALUE}"),
    _option("sqlcmd|mosquitto_|ipmitool|zip|unzip|bcp|security import", rf"-P{_TO_VALUE}"),
    _option("ldap", rf"-w{_TO_VALUE}"),
    _option("openssl", rf"-pass(?:in|out|word)?\ {QUOTE}?pass:|-k{_TO_VALUE}"),
    _option(
        "htpasswd",
        r"-[A-Za-z]{0,4}n[A-Za-z]{0,4}(?<=b)\ \S{1,80}+\ |-[a-mo-zA-Z]{0,4}b[a-mo-zA-Z]{0,4}\ (?:\S{1,80}+\ ){2}",
    ),
    _option("vault login", r"(?=[\w.-]{16})"),
    _option("ConvertTo-SecureString", rf"(?:-String\ )?(?={QUOTE})"),
    Rule(["--password-stdin", "--with-token", "sudo -s", "chpasswd"], _piped),
    matching(
        ["sqlplus ", "oracle:thin:"], r"(?:sqlplus\ |oracle:thin:)\w{1,40}+/(?P<secret>[^\s@\"]{1,100}+)@", is_filled_in
    ),
]
