"""What part a passage plays in its session. Its voice says only who produced it."""

from enum import IntEnum


class Genre(IntEnum):
    """Stored in `passages.genre`, so the numbers never change."""

    MESSAGE = 0  # a request, a reply in a chat, or a memory
    REMARK = 1  # what an agent says on the way, before it calls another tool
    OUTCOME = 2  # what an agent says once its tools have run
    PLAN = 3
    COMMAND = 4  # one that does something, as opposed to looking at files
    OUTPUT = 5
    FAILURE = 6  # a result that its tool flagged as an error
    EDIT = 7
    READING = 8  # a look at files, and what it showed
    ROUTINE = 9  # bookkeeping, and a tool's word that it did as it was told
    EXCHANGE = 10  # a call to any other tool, or its result
