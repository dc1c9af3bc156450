"""Terms as Postgres's full-text index sees them: `tsvector` and `tsquery` literals of ids, never of users' text."""

from collections import defaultdict
from collections.abc import Iterable

from service.search.analysis import Word

LAST_POSITION = 16_383  # Postgres's limit
BY_USER, TELLS_TIME = "u", "t"  # keywords that mark kinds of passage


def shelf_keyword(shelf_id: int) -> str:
    """Each passage carries its shelf as a keyword, so one index scan both matches and narrows."""
    return f"s{shelf_id}"


def keyword_vector(words: list[Word], marks: Iterable[str]) -> str:
    positions: defaultdict[int, list[str]] = defaultdict(list)
    for position, word in enumerate(words, 1):
        for term in word:
            positions[term.id].append(str(min(position, LAST_POSITION)))
    return " ".join([*marks, *(f"{term}:{','.join(at)}" for term, at in positions.items())])


def on_shelves(shelf_ids: Iterable[int]) -> str:
    return any_of(map(shelf_keyword, shelf_ids))


def in_sequence(words: list[Word]) -> str:
    return f"({' <-> '.join(str(word[0].id) for word in words)})"


def all_of(queries: Iterable[object]) -> str:
    return f"({' & '.join(map(str, queries))})"


def any_of(queries: Iterable[object]) -> str:
    return f"({' | '.join(map(str, queries))})"
