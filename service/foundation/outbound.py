"""Requests to other people's servers, bounded in time and size whatever the server does."""

import asyncio
import threading
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import httpx

from service.foundation.process_local import ProcessLocal

MAX_ANSWER_BYTES = 2 * 1024 * 1024


class NoAnswer(Exception):
    """The connection failed, or the deadline passed. The message holds nothing of the request."""


class AnswerTooLarge(Exception):
    pass


class Answer(NamedTuple):
    status: int
    body: bytes


def _start_client(*, direct: bool) -> tuple[asyncio.AbstractEventLoop, httpx.AsyncClient]:
    # httpx's own time-outs restart with every byte, so only cancelling a task bounds a whole request.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="outbound", daemon=True).start()
    # Uncompressed, because httpx would inflate an answer without limit.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    transport = httpx.AsyncHTTPTransport() if direct else None  # given one, httpx ignores the proxy variables
    return loop, httpx.AsyncClient(headers=headers, timeout=None, follow_redirects=False, transport=transport)


_clients = {direct: ProcessLocal(partial(_start_client, direct=direct)) for direct in (False, True)}


def post_json(url: str, body: bytes, headers: Mapping[str, str], *, seconds: float, direct: bool = False) -> Answer:
    """Honours the proxy variables, unless `direct`, and follows no redirect. The body of an error is not read."""
    loop, client = _clients[direct].get()

    async def exchange() -> Answer:
        async with asyncio.timeout(seconds), client.stream("POST", url, content=body, headers=headers) as response:
            received = bytearray()
            if response.is_success:
                async for chunk in response.aiter_raw():
                    received += chunk
                    if len(received) > MAX_ANSWER_BYTES:
                        raise AnswerTooLarge("the answer is over 2 MiB")
            return Answer(response.status_code, bytes(received))

    try:
        return asyncio.run_coroutine_threadsafe(exchange(), loop).result()
    except TimeoutError:
        raise NoAnswer(f"no answer within {seconds:g} s") from None
    except httpx.TransportError as error:
        raise NoAnswer(f"the connection failed ({type(error).__name__})") from None
