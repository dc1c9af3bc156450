"""Lines of code as `why` compares them. Only these numbers travel, never the checkout's text."""

import re
import zlib
from collections.abc import Iterable

SHORTEST_TELLING = 6

# Formatters change white space, quotes, and what ends a line.
_FORMATTING = re.compile(r"""[\s'"`;,]+""")


def line_keys(lines: Iterable[str]) -> list[int]:
    """One for each distinct line, in order. A line as short as `else:` could be anyone's, and gets none."""
    bare = (_FORMATTING.sub("", line) for line in lines)
    keys = (zlib.crc32(line.encode(errors="replace")) - 2**31 for line in bare if len(line) >= SHORTEST_TELLING)
    return list(dict.fromkeys(keys))
