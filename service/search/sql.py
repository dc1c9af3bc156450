"""Parameters for search's statements, which take less time to run than to plan or to fill in the usual way."""

from collections.abc import Iterable


def unseen(name: str, sql_type: str) -> str:
    """A parameter whose value the planner can't see. It then plans the statement once, and not for every search."""
    return f"(SELECT %({name})s::{sql_type})::{sql_type}"


def array(numbers: Iterable[int]) -> str:
    """An array's literal. psycopg takes ten times as long over a list."""
    return f"{{{','.join(map(str, numbers))}}}"


ON_SHELVES = f"shelf_id = ANY({unseen('shelf_ids', 'int[]')})"
