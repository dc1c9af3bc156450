import asyncio
import contextlib
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from backstory.mcp.answers import ANSWER_CHARS
from backstory.transcripts.own_output import is_our_tool
from tests.support.answers import contents, flush, refusal
from tests.support.installation import BACKSTORY
from workers.gateway import THREADS

ACCEPT = {"Accept": "application/json, text/event-stream"}


@contextlib.asynccontextmanager
async def over_http(caller, mode="auto"):
    headers = {"Authorization": f"Bearer {caller.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
        mcp.Client(streamable_http_client(f"{caller.url}/mcp", http_client=http), mode=mode) as agent,
    ):
        yield agent


def over_stdio(caller):
    return mcp.Client(mcp.StdioServerParameters(command=BACKSTORY, args=["mcp"], env=dict(os.environ), cwd="."))


def message(tool, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def call(caller, tool, *, fails=False, **arguments):
    result = caller.http.post("/mcp", json=message(tool, **arguments), headers=ACCEPT).json()["result"]
    assert result["isError"] == fails, result
    return result["content"][0]["text"]


@pytest.mark.parametrize(
    "connect", [over_stdio, over_http, lambda caller: over_http(caller, "legacy")], ids=["stdio", "http", "handshake"]
)
def test_the_official_client_uses_every_tool(connect, api, ana, folder):
    said = {"kind": "assistant_text", "text": "We chose integer cents.", "timestamp": "2026-03-01T20:00:00Z"}
    ana.ingest("s1", ["How do we store money?", said])
    flush(ana, "s1", working_memory={"goal": "fix rounding"})
    ana.settle()

    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / "money.py").write_text("CENTS = 100\n")

    async def work():
        async with connect(api(projects=["api"])) as agent:
            unused = {tool.name for tool in (await agent.list_tools()).tools}
            assert all(is_our_tool(f"backstory-{name}") for name in unused)

            async def use(tool, **arguments):
                unused.discard(tool)
                result = await agent.call_tool(tool, arguments)
                assert not result.is_error, result
                return result.content[0].text

            found = await use("search_sessions", query="integer cents", project=".")
            heading = "2026-03-01T20:00Z | api | ana | How do we store money?"
            assert found.startswith(f"{heading}\nassistant | s1@g1:2\n  We chose integer cents.")
            assert "How do we store money?" in await use("expand_citation", citation="s1@g1:2")
            assert "s1 | api | ana | 2 records" in await use("list_sessions")
            assert "goal: fix rounding" in await use("get_session", session_uid="s1")
            assert "No session" in await use("why", target="money.py")
            old = re.search(r"mem_\w+", await use("remember", content="Money is in floats."))[0]
            new = (await use("correct_memory", uid=old, content="Money is in cents.")).split()[0]
            recalled = await use("recall", query="money")
            assert f"project:api | {new}\n  Money is in cents." in recalled
            assert "floats" not in recalled
            assert "Nothing is copied until" in await use("propose_promotion", uids=[new], to_scope="org")
            assert not unused

    asyncio.run(work())


def test_tools_keep_to_the_grant(api, ana):
    ana.ingest("s1", ["The launch code is heron."], project="secret")
    ana.settle()
    outsider, reader = api("bo", projects=["web"]), api("cy", roles=["read"])
    assert call(outsider, "search_sessions", query="launch code") == "Nothing found."
    assert "evidence_unavailable" in call(outsider, "expand_citation", citation="s1@g1:1", fails=True)
    assert "forbidden_scope" in call(outsider, "remember", content="x", project="secret", fails=True)
    assert "forbidden_scope" in call(reader, "remember", content="x", scope="user", fails=True)

    callers = [ana, outsider] * 20
    with ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda caller: "heron" in call(caller, "search_sessions", query="launch code"), callers)
    assert list(found) == [caller is ana for caller in callers]


def test_a_mistaken_call_says_what_to_change_and_stores_nothing(ana):
    assert "give its id" in call(ana, "remember", content="Use pnpm.", fails=True)
    assert "It takes: content, scope, project" in call(ana, "remember", content="x", project_id="web", fails=True)
    assert "SESSION@EDITION" in call(ana, "expand_citation", citation="s1", fails=True)
    assert "since:" in call(ana, "search_sessions", query="x", since="last week", fails=True)
    assert "uid" in call(ana, "correct_memory", uid="../连", content="x", fails=True)
    assert contents(ana) == []


def test_answers_are_bounded_and_say_how_to_read_on(ana, client, wait_until):
    client.pause_generation(client.generations()[0]["name"])  # keywords will do, and vectors would take seconds
    long = " ".join(f"word{n}" for n in range(3000))
    ana.ingest("s1", [long, *(f"Message {n} about herons. {'x ' * 450}" for n in range(2, 101))])
    wait_until(lambda: not client.status()["queues"]["ingest"])
    found = call(ana, "search_sessions", query="herons", limit=20)
    assert len(found) < ANSWER_CHARS / 2
    assert len(re.findall(r"s1@g1:\d+\n  Message \d+ about herons\.", found)) == 20
    assert len(call(ana, "expand_citation", citation="s1@g1:21", context=20)) < ANSWER_CHARS + 100

    read, page = [], call(ana, "get_session", session_uid="s1")
    while further := re.search(r"expand_citation (\S+)$", page):
        page = call(ana, "expand_citation", citation=further[1])
        assert len(page) < ANSWER_CHARS + 100
        read += map(int, re.findall(r"^#(\d+)", page, re.MULTILINE))
    assert read == list(range(1, 101))

    offset = int(re.search(r"offset=(\d+)", call(ana, "expand_citation", citation="s1@g1:1"))[1])
    assert long[offset : offset + 100].strip() in call(ana, "expand_citation", citation="s1@g1:1", offset=offset)


def test_a_stranger_is_refused_before_the_body_is_read(stack):
    with socket.create_connection(("127.0.0.1", stack.port), timeout=5) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: x\r\nContent-Length: 5000\r\n\r\n")
        answer = connection.recv(4096).decode()
    assert answer.startswith("HTTP/1.1 401")
    assert "WWW-Authenticate: Bearer" in answer


def test_bodies_are_held_to_the_limit_whether_chunked_or_not(ana):
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    for framed in (bytes, lambda body: iter([body])):
        headers = ACCEPT | {"Host": "backstory.example:8790"}
        assert ana.http.post("/mcp", content=framed(ping.ljust(2**20)), headers=headers).json()["result"] == {}
        over = ana.http.post("/mcp", content=framed(ping.ljust(2**20 + 1)), headers=headers | {"Connection": "close"})
        assert (over.status_code, refusal(over)) == (413, "invalid_request")
    assert ana.http.get("/mcp", headers=ACCEPT).status_code == 405


def test_calls_on_every_thread_at_once_all_finish(api_alone, corpus):
    """The first calls pile up behind the SDK's import, so every thread is in one when the tools start."""
    ana = api_alone.api(corpus=corpus)
    ana.ingest("s1", ["Hello."])
    with ThreadPoolExecutor(3 * THREADS) as pool:
        listings = pool.map(lambda _: call(ana, "list_sessions"), range(3 * THREADS))
    assert all(listing.startswith("1 session in all") for listing in listings)


def test_logs_hold_nothing_of_a_call(api_alone, corpus):
    ana = api_alone.api(corpus=corpus)
    call(ana, "search_sessions", query="canary-heron")
    call(ana, "recall", query=["canary-heron"], fails=True)
    for malformed in ({"jsonrpc": "canary-heron"}, message("recall") | {"params": {"arguments": "canary-heron"}}):
        assert "error" in ana.http.post("/mcp", json=malformed, headers=ACCEPT).json()
    assert '"route":"/mcp"' in api_alone.logs()
    assert "canary-heron" not in api_alone.logs()


@pytest.mark.parametrize(
    ("settings", "has_teammate", "is_private"),
    [("", True, True), ("share = true", True, False), ("", False, False), ("share = false", False, True)],
)
def test_what_an_agent_remembers_goes_no_further_than_its_session(
    api, ana, folder, run, settings, has_teammate, is_private
):
    (folder / ".backstory.toml").write_text(settings)
    if has_teammate:
        api("bo")

    async def work():
        async with over_stdio(ana) as agent:
            await agent.call_tool("remember", {"content": "The lease ends in May."})

    asyncio.run(work())
    run("remember", "The rent is due on the first.")
    own = {memory["content"]: memory["private"] for memory in ana.get("/v2/memories").json()["memories"]}
    assert own == {"The lease ends in May.": is_private, "The rent is due on the first.": "false" in settings}
    seen_by_others = [memory["content"] for memory in api("cy").get("/v2/memories").json()["memories"]]
    assert sorted(seen_by_others) == sorted(content for content, private in own.items() if not private)


def test_an_agent_in_a_private_folder_cannot_reword_what_the_team_sees(ana, folder):
    uid = ana.job("POST", "/v2/memories", scope="project:api", content="Deploys are on Friday.")["uid"]
    (folder / ".backstory.toml").write_text("share = false")

    async def work():
        async with over_stdio(ana) as agent:
            return await agent.call_tool("correct_memory", {"uid": uid, "content": "Deploys stop with the lease."})

    assert "others see that memory" in asyncio.run(work()).content[0].text
