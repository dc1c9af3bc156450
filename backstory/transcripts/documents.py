"""Streams JSON that is not one value a line.

It builds on the standard decoder because streaming parsers stop at half a surrogate pair, which exports do contain.
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

BLOCK_BYTES = 1 << 20
LONGEST_TOKEN = 16  # An error this close to the end of a block may only mean that the block ends there.

_GAP = re.compile(r"[\s,]*")
_decode = json.JSONDecoder().raw_decode


def values_in(stream: IO[bytes], max_chars: int) -> Iterator[Any]:
    """Yield each value in the stream, or in place of an outer array its elements. Raises ValueError at a fault."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    text, position, lines_passed, in_array = "", 0, 0, False
    while True:
        position = gap.end() if (gap := _GAP.match(text, position)) else position
        if text.startswith("]" if in_array else "[", position):
            position, in_array = position + 1, not in_array
            continue
        try:
            value, position = _decode(text, position)
        except json.JSONDecodeError as error:
            fault = f"{error.msg.removesuffix(' at')} in line {lines_passed + error.lineno}"
            in_a_string = error.msg.startswith("Unterminated string")
            if error.pos < len(text) - LONGEST_TOKEN and not in_a_string:
                raise ValueError(fault) from None
            if len(text) - position > max_chars:
                raise ValueError(f"it is longer than {max_chars >> 20} MiB") from None
            # Doubling keeps the time linear, however often a long value has to be tried.
            if not (block := stream.read(max(BLOCK_BYTES, len(text) - position))):
                if position == len(text) and not in_array:
                    return
                raise ValueError(
                    "the file ends too early" if in_a_string or error.pos == len(text) else fault
                ) from None
            lines_passed += text.count("\n", 0, position)
            text, position = text[position:] + decoder.decode(block), 0
        else:
            yield value
