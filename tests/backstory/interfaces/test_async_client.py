import asyncio
import inspect
import subprocess
import sys

import httpx
import pytest

from backstory import AsyncClient, JobPending, Refused, Unreachable
from backstory.client import Methods, memories
from backstory.client.routes import job_route, paged_route, route
from tests.support.installation import free_port


def test_every_public_method_is_written_for_both_clients():
    public = {name for name in dir(Methods) if not name.startswith("_")} - {"for_user", "for_exported_user"}
    assert {type(inspect.getattr_static(Methods, name)) for name in public} == {route, paged_route, job_route}


def test_calls_jobs_and_listings_are_awaited(ana, monkeypatch):
    monkeypatch.setattr(memories, "MEMORIES_A_PAGE", 2)
    ana.ingest("session-1", ["We retry on 409."])
    ana.settle()

    async def use():
        async with AsyncClient(ana.url, ana.token) as client:
            assert inspect.iscoroutinefunction(client.search)
            assert (await client.search("retry"))["results"][0]["preview"] == "We retry on 409."
            assert (await client.find_session("sess"))["session"]["session_uid"] == "session-1"
            stored = await asyncio.gather(*(client.remember(f"Fact {n}.", "user") for n in range(4)))
            corrected = await client.wait(await client.correct.submit(stored[0]["uid"], "No fact."))
            listed = {memory["uid"] async for memory in client.memories("user")}
            assert listed == {each["uid"] for each in (corrected, *stored[1:])}
            with pytest.raises(Refused, match="scope"):
                await client.remember("Use pnpm.", "everyone")

    asyncio.run(use())


def test_a_lost_answer_is_asked_for_again_under_the_same_key(ana):
    keys = []

    class LosesTheFirst(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            keys.append(request.headers.get("Idempotency-Key"))
            response = await super().handle_async_request(request)
            if len(keys) == 1:
                await response.aclose()
                raise httpx.ReadError("reset")
            return response

    async def use():
        async with AsyncClient(ana.url, ana.token, http_transport=LosesTheFirst(verify=False)) as client:
            await client.remember("Use pnpm.", "user")
            assert len([job for job in await client.jobs() if job["kind"] == "flush.remember"]) == 1

    asyncio.run(use())
    assert keys[0] == keys[1]


def test_waiting_leaves_the_loop_free(api_alone, corpus):
    async def use():
        async with AsyncClient(api_alone.url, api_alone.token(corpus=corpus), job_timeout=0.5) as client:
            waiting = asyncio.create_task(client.remember("Use pnpm.", "user"))
            assert await client.is_ready() and not waiting.done()
            with pytest.raises(JobPending):
                await waiting
        async with AsyncClient(f"http://127.0.0.1:{free_port()}", "token", retries=1) as nobody:
            with pytest.raises(Unreachable):
                await nobody.status()

    asyncio.run(use())


def test_the_blocking_client_loads_no_event_loop():
    check = "import sys; from backstory import Client; sys.exit('asyncio' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
