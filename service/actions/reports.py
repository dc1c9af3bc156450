"""The files that an agent says were changed, where no record shows the edits themselves."""

import re

READ_CHARS = 20_000
MOST_FILES = 60

_PATH = re.compile(r"(?<![\w/:.@-])/?(?:[\w.@-]{1,100}/){1,20}[\w.-]{1,100}\.[A-Za-z]\w{0,9}(?![\w/])")
_SAYS_CHANGED = re.compile(r"\b(?:created|modified|changed|updated|edited|wrote|written)\b", re.IGNORECASE)
_DENIES = re.compile(r"\b(?:not?|never|be|is|are)\b|n't", re.IGNORECASE)
_HEADING = re.compile(r"#+ |\*\*[^*]+\*\*:?$|.*:$")


def files_named(text: str) -> list[str]:
    return list(dict.fromkeys(_PATH.findall(text[:READ_CHARS])))[:MOST_FILES]


def files_said_to_be_changed(report: str) -> list[str]:
    """Those on a line that opens by saying so, or under such a heading. Any other may only have been read."""
    lines, heading_says_so = [], False
    for line in map(str.strip, report[:READ_CHARS].split("\n")):
        says_so = bool(_SAYS_CHANGED.search(line[:30])) and not _DENIES.search(line[:30])
        if _HEADING.match(line) and not _PATH.search(line):
            heading_says_so = says_so
        elif says_so or heading_says_so:
            lines.append(line)
    return files_named("\n".join(lines))
