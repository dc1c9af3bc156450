"""Parameters for statements that are so quick that planning them, or filling them in, would be most of their cost."""

from collections.abc import Iterable


def unseen(name: str, sql_type: str) -> str:
    """A parameter whose value the planner can't see. It then plans the statement once, and not at every call."""
    return f"(SELECT %({name})s::{sql_type})::{sql_type}"


def array(numbers: Iterable[int]) -> str:
    """The numbers as an array literal. psycopg takes ten times as long to send a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def text_array(texts: Iterable[str]) -> str:
    """The same for texts. Between double quotes, only a backslash and a quote have a meaning."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in texts)
    return "{" + ",".join(f'"{text}"' for text in escaped) + "}"
