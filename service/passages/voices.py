"""Where a passage's words came from."""

from enum import IntEnum


class Voice(IntEnum):
    """Stored in `passages.voice`, so the numbers never change."""

    USER = 0
    ASSISTANT = 1
    SYSTEM = 2
    TOOL_CALL = 3
    TOOL_RESULT = 4
    MEMORY = 5
    RETIRED_MEMORY = 6

    @property
    def is_tool(self) -> bool:
        return self in (Voice.TOOL_CALL, Voice.TOOL_RESULT)

    @property
    def is_memory(self) -> bool:
        return self in (Voice.MEMORY, Voice.RETIRED_MEMORY)

    @property
    def role(self) -> str:
        """What a search's `role` calls it. A tool's calls and results go by one name."""
        return "tool" if self.is_tool else self.name.lower()

    @property
    def kind(self) -> str:
        """A session passage's `kind` in an answer, where `turn` is the public name for conversation."""
        return "tool" if self.is_tool else "turn"
