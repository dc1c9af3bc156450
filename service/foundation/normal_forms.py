"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

# A superset of the characters that decompose to combining marks. No real text has 30 of them in a row.
_PILE = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30})")


def normalise(form: Literal["NFC", "NFKD"], text: str) -> str:
    """Python sorts a run of marks in quadratic time, and lets no other thread run meanwhile."""
    return text if text.isascii() else "".join(unicodedata.normalize(form, part) for part in _PILE.split(text))
