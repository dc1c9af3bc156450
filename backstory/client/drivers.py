"""The two ways of carrying out a method's steps. All of the client's I/O is here."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from functools import wraps
from typing import Any, Self

import httpx

from backstory.client.steps import Item, Outcome, Pages, Result, Steps


class Blocking:
    _http_kind: type[httpx.Client | httpx.AsyncClient] = httpx.Client
    _http: Any
    _owns_http: bool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def _run(self, steps: Steps[Result]) -> Result:
        outcome: Outcome = None
        while True:
            try:
                if isinstance(step := steps.send(outcome), httpx.Request):
                    outcome = self._http.send(step)
                else:
                    outcome = None
                    time.sleep(step)
            except httpx.RequestError as error:
                outcome = error
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    def _bind(self, method: Callable[..., Steps[Any]]) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._run(method(*args, **kwargs))

        return call

    def _iterate(self, pages: Pages[Item]) -> Iterator[Item]:
        while pages.has_more:
            yield from self._run(pages.next_page())


class Awaiting:
    _http_kind: type[httpx.Client | httpx.AsyncClient] = httpx.AsyncClient
    _http: Any
    _owns_http: bool

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def _run(self, steps: Steps[Result]) -> Result:
        from asyncio import sleep  # not at the top, where every command and hook would pay for it

        outcome: Outcome = None
        while True:
            try:
                step = steps.send(outcome)
                outcome = await (self._http.send(step) if isinstance(step, httpx.Request) else sleep(step))
            except httpx.RequestError as error:
                outcome = error
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    def _bind(self, method: Callable[..., Steps[Any]]) -> Callable[..., Any]:
        @wraps(method)
        async def call(*args: Any, **kwargs: Any) -> Any:
            return await self._run(method(*args, **kwargs))

        return call

    async def _iterate(self, pages: Pages[Item]) -> AsyncIterator[Item]:
        while pages.has_more:
            for item in await self._run(pages.next_page()):
                yield item
