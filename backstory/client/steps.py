"""How a method is written once, for `Client` and `AsyncClient` alike.

A method does no I/O itself. It returns `Steps`: a generator that yields each request to send and each pause to make,
and is sent what came of it. The client carries the steps out, blocking or awaiting as is its way.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import httpx

from backstory.client.answers import Json

Result = TypeVar("Result")
Item = TypeVar("Item")

Step = httpx.Request | float  # a request, or the seconds of a pause
Outcome = httpx.Response | httpx.RequestError | None
Steps = Generator[Step, Outcome, Result]


@dataclass(frozen=True)
class JobRequest(Generic[Result]):
    method: str
    path: str
    body: Json = field(default_factory=dict)


@dataclass
class Pages(Generic[Item]):
    """Follows a listing's cursors, and asks for no more than `limit` items."""

    fetch: Callable[..., Steps[Any]]
    key: str
    page_size: int | None = None  # None where the server chooses
    limit: int | None = None
    _cursor: str | None = None
    _is_at_end: bool = False

    @property
    def has_more(self) -> bool:
        return not self._is_at_end and (self.limit is None or self.limit > 0)

    def next_page(self) -> Steps[list[Item]]:
        size = self.page_size and min(self.page_size, self.limit or math.inf)
        page = yield from self.fetch(limit=size, cursor=self._cursor)
        self._cursor, self._is_at_end = page["next_cursor"], not page["next_cursor"]
        if self.limit is not None:
            self.limit -= len(page[self.key])
        return list(page[self.key])

    def every_item(self) -> Steps[list[Item]]:
        items: list[Item] = []
        while self.has_more:
            items += yield from self.next_page()
        return items
