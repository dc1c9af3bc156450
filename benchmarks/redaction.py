"""Redaction's speed, what it takes and leaves in real transcripts, and how many planted secrets it misses.

python -m benchmarks.redaction FOLDER...    # it prints secrets, so mind where the output goes
"""

import random
import re
import string
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from backstory.redaction import MARK, redact, redact_json
from backstory.redaction.scanning import secret_spans
from backstory.transcripts.source import NotATranscript
from backstory.transcripts.transcript import Transcript

SAMPLE = 200
PLANTED_PER_FORM = 1000
# Far wider than the rules: whatever follows a word that could announce a secret.
SUSPECT = re.compile(
    r"""(?ix) (?:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|private|access|signing|encryption|_)[_-]?key
                |credential|cookie|bearer) \w*\\?["'`]? (?:\s?[:=]\s?|\ is\ |\ (?=\S*\d)) \\?["'`]? ([^\s"'`,;]{4,})
            | ://[^\s/:]+:([^\s/@]+)@"""
)
LETTERS_AND_DIGITS = string.ascii_letters + string.digits
SIGNS = "!@#$%^&*()-_=+[]{};:,.<>?/"
KEY_FORMS = ("AZURE_OPENAI_KEY={}", "api_key: {}", '"key": "{}"', "my api key is {}", "?sig={}", "Cookie: s={}")
PASSWORD_FORMS = (
    *("DB_PASSWORD={}", "password: {}", "password = {}", 'password="{}"', "the password is {}", "mysql -p{} shop"),
    *("postgres://app:{}@db/shop", "curl -u ana:{} host", "ENV DB_PASSWORD {}", "login --password {} now"),
)
PLANTED = {
    "keys of 32 letters and digits": (KEY_FORMS, LETTERS_AND_DIGITS, 32),
    "keys of 32 hexadecimal digits": (KEY_FORMS, "0123456789abcdef", 32),
    "passwords of 14 letters and digits": (PASSWORD_FORMS, LETTERS_AND_DIGITS, 14),
    "passwords of 14 letters, digits and signs": (
        PASSWORD_FORMS,
        LETTERS_AND_DIGITS + SIGNS,
        14,
    ),
}


def records_in(folders: list[str]) -> Iterator[dict[str, Any]]:
    for path in sorted(path for folder in folders for path in Path(folder).rglob("*.json*")):
        with suppress(NotATranscript):
            yield from (entry.record for entry in Transcript(path).entries(lambda problem: None))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def share_missed(forms: tuple[str, ...], alphabet: str, length: int) -> float:
    """A secret counts as missed if any four of its characters in a row are left."""
    missed = 0
    for form in forms * PLANTED_PER_FORM:
        secret = "".join(random.choices(alphabet, k=length))
        left = redact(form.format(secret)).replace(MARK, "\0")
        missed += any(secret[start : start + 4] in left for start in range(length - 3))
    return missed / (len(forms) * PLANTED_PER_FORM)


def main(folders: list[str]) -> None:
    random.seed(7)
    records = list(records_in(folders))
    texts = list(texts_in(records))
    started = time.process_time()
    secrets = sum(redact_json(record)[1] for record in records)
    seconds, megabytes = time.process_time() - started, sum(map(len, texts)) / 1e6
    print(f"{len(records):,} records, {megabytes:.0f} MB of text, {megabytes / seconds:.0f} MB/s, {secrets} secrets")

    for secret, count in Counter(text[start:end] for text in texts for start, end in secret_spans(text)).items():
        print(f"taken {count:3} times: {secret[:80]!r}")
    suspects = (match for text in texts for match in SUSPECT.finditer(redact(text)) if MARK not in match[0])
    left = list({match[1] or match[2]: match[0] for match in suspects}.values())
    for suspect in random.sample(left, min(SAMPLE, len(left))):
        print(f"left, one of {len(left)}: {suspect[:80]!r}")
    for name, planted in PLANTED.items():
        print(f"planted {name}: {share_missed(*planted):.2%} missed")


if __name__ == "__main__":
    main(sys.argv[1:])
