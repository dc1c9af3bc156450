"""Secrets on the command lines of programs that take them without naming them."""

from collections.abc import Sequence

from backstory.redaction.literals import literal_at
from backstory.redaction.rules import LINE_BREAK, QUOTE, WORD_START, Rule, Span, compiled, line_before, matching
from backstory.redaction.values import is_filled_in

# Arguments stand apart by spaces in a shell, and by quotes and a comma in a list.
_APART = rf"(?:{QUOTE},\ ?{QUOTE}|{QUOTE}?[ \t]{{1,8}}+)"
_TO_VALUE = rf"(?:{QUOTE},\ ?(?={QUOTE})|[ \t=]{{1,8}}+)"
_COMMAND_END = rf"{LINE_BREAK}|&&|\ \|\ |;\ "


def _option(programs: str, option: str, *, user_ends_at: str = "") -> Rule:
    """The value of an option of these programs. Where it starts with a user's name, that stays."""
    names = programs.replace(" ", r"\ ")
    program = rf"{WORD_START}(?:{names})[a-z]{{0,8}}+(?:\.exe)?(?=[\ \\\"'])"
    other_arguments = rf"(?:\\{{1,2}}{LINE_BREAK}|(?!{_COMMAND_END}|{program}).){{0,1000}}?"
    pattern = f"{program}{other_arguments}{_APART}(?:{option})"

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
    _option("mysql|mariadb|7z|unrar", r"-p(?!\d{2,5}:\d|ort\b)"),
    _option("sshpass", rf"(?<=sshpass.)-p{_TO_VALUE}?|(?<=sshpass....)-p{_TO_VALUE}"),
    _option("mongo", rf"-p{_TO_VALUE}(?![\d:]{{4,11}}\s)"),
    _option("docker login|podman login|registry login|az login|oc login|cf login|cqlsh", rf"-p{_TO_VALUE}"),
    _option("redis-cli|valkey-cli", rf"(?:-a|AUTH){_TO_VALUE}"),
    _option("sqlcmd|mosquitto_|ipmitool|zip|unzip", rf"-P{_TO_VALUE}"),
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
