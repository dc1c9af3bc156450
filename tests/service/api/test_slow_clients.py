"""Whoever stalls or waits, everybody else is still served. One API process takes it all."""

import contextlib
import http.client
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from service.foundation.slots import SLOTS
from tests.chaos.processes import frozen
from tests.support.answers import refusal
from tests.support.deployment import Deployment
from tests.support.installation import answers
from tests.support.remote import Provider

CROWD = 40
HEAD = "POST {path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n"
HALF_A_BODY = HEAD + 'Content-Length: 100\r\n\r\n{{"scope": '
STALLS = {
    "nothing": ("", ""),
    "half a header": ("/v2/memories", HEAD),
    "half a body": ("/v2/memories", HALF_A_BODY),
    "half a body, with no token": ("/v2/memories", HALF_A_BODY.replace("{token}", "unknown")),
    "half a chunk": ("/v2/memories", HEAD + "Transfer-Encoding: chunked\r\n\r\n64\r\n{{"),
    "half a body for MCP": ("/mcp", HALF_A_BODY),
    "answers left unread": ("/docs/assets/swagger-ui-bundle.js", "GET {path} HTTP/1.1\r\nHost: here\r\n\r\n" * 10),
    "no hanging up": ("/healthz", "GET {path} HTTP/1.1\r\nHost: here\r\nConnection: close\r\n\r\n"),
}


@pytest.fixture(scope="module")
def provider():
    with contextlib.closing(Provider()) as provider:
        yield provider


@pytest.fixture(scope="module")
def server(stack, provider):
    with contextlib.closing(Deployment(stack, "acme")) as deployment:
        deployment.env |= provider.settings("acme")
        deployment.start("api")
        deployment.api().get("/v2/index/generations").raise_for_status()
        deployment.api().post("/v2/index/generations/g1/activate").raise_for_status()
        yield deployment


@contextlib.contextmanager
def stalled(server, stall, count):
    path, template = STALLS[stall]
    sent = template.format(path=path, token=server.token()).encode()
    with contextlib.ExitStack() as closing:
        connections = [closing.enter_context(socket.socket()) for _ in range(count)]
        for connection in connections:
            connection.settimeout(20)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            connection.connect(("127.0.0.1", server.port))
            connection.sendall(sent)
        yield connections


def assert_served(server):
    bo = server.api("bo")
    bo.http.timeout = 4
    assert bo.get("/healthz").status_code == 200
    assert bo.ingest("live", ["Still here."])["state"] == "committed"


@pytest.mark.parametrize("stall", STALLS)
def test_stalled_clients_hold_nobody_up(server, stall):
    with stalled(server, stall, CROWD):
        assert_served(server)


def test_a_body_that_breaks_off_is_refused_even_if_what_came_is_json(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        head = HEAD.format(path="/v2/brief", token=server.token())
        connection.sendall(f'{head}Content-Length: 100\r\n\r\n{{"project_id": "api"}}'.encode())
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("framing", ["whole", "chunked"])
@pytest.mark.parametrize(
    ("path", "known", "status"), [("/v2/memories", True, 413), ("/mcp", True, 413), ("/v2/memories", False, 401)]
)
def test_a_huge_body_is_refused_even_to_a_client_that_reads_nothing_until_it_is_sent(
    server, framing, path, known, status
):
    pieces, token = [b" " * 1_000_000] * 20, server.token() if known else "unknown"
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)) as connection:
        body = b"".join(pieces) if framing == "whole" else iter(pieces)
        connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
        assert connection.getresponse().status == status


def test_a_client_that_takes_too_long_is_cut_off(deployment):
    impatient = "import workers.connections as c, backstory.__main__ as b; c.EXCHANGE_SECS = 1; b.main()"
    api = deployment.spawn([sys.executable, "-c", impatient, "api"])
    deployment.wait_for(api, lambda: answers(f"{deployment.url}/healthz"))
    with stalled(deployment, "half a header", 1) as (header,), stalled(deployment, "half a body", 1) as (body,):
        assert (header.recv(1), body.recv(1)) == (b"", b"")
    assert "Traceback" not in deployment.logs()


@contextlib.contextmanager
def crowd(call):
    with ThreadPoolExecutor(CROWD) as threads:
        yield [threads.submit(call) for _ in range(CROWD)]


def test_requests_that_wait_for_a_job_hold_nobody_up(server, wait_until):
    ana, memory = server.api(), {"scope": "user", "content": "Prefers tabs."}
    with crowd(lambda: ana.http.post("/v2/memories", json=memory, headers={"Prefer": "wait=30"})) as waiting:
        wait_until(lambda: server.sql("SELECT count(*) FROM jobs WHERE kind = 'flush.remember'") == [(CROWD,)])
        assert_served(server)
        assert not any(each.done() for each in waiting)
        server.sql("UPDATE jobs SET state = 'failed', finished_at = now()")
    assert {each.result().status_code for each in waiting} == {200}


def test_searches_give_up_on_a_silent_provider(server, provider, monkeypatch):
    ana, test_over = server.api(), threading.Event()
    monkeypatch.setattr(provider, "respond", lambda request: test_over.wait(60))
    with crowd(lambda: ana.search("heron")) as searches:
        assert server.api("bo").get("/healthz").status_code == 200
    test_over.set()
    assert {each.result()["vector"]["reason"] for each in searches} == {"provider_unavailable"}


def test_searches_that_wait_for_the_provider_hold_nobody_up(server, provider, monkeypatch, wait_until):
    ana, together = server.api(), SLOTS + 4
    arrived = threading.Semaphore(0)

    def all_are_at_the_provider_at_once():
        def answer_with_the_rest(request):
            arrived.release()
            everybody.wait()
            return provider.embed(request)

        everybody, searches = threading.Barrier(together, timeout=2), []
        monkeypatch.setattr(provider, "respond", answer_with_the_rest)
        with ThreadPoolExecutor(together) as threads:
            for _ in range(together):
                searches.append(threads.submit(ana.search, "heron"))
                arrived.acquire(timeout=2)  # one by one, since the provider's listening queue is short
        return {each.result()["mode"] for each in searches} == {"hybrid"}

    wait_until(all_are_at_the_provider_at_once)  # a busy machine may miss the time that a search gives the provider


def test_activations_that_wait_for_vectors_hold_nobody_up(server):
    ana = server.api()
    server.sql("INSERT INTO embedding_queue SELECT 0, generations.id, 0 FROM generations")
    with crowd(lambda: ana.post("/v2/index/generations/g1/activate")) as activations:
        assert_served(server)
    assert {refusal(each.result()) for each in activations} == {"revision_conflict"}


def test_a_frozen_postgres_gives_refusals_and_no_silence(stack, server, wait_until):
    ana = server.api()
    ana.http.timeout = 10
    assert_served(server)
    with frozen(psutil.Process(stack.pid("postgres"))), ThreadPoolExecutor() as threads:
        health, ingestion = threads.submit(ana.get, "/healthz"), threads.submit(ana.ingest, "s1", ["Hello."])
        assert health.result().status_code == 503
        assert refusal(ingestion.result()) == "dependency_unavailable"
    wait_until(lambda: ana.get("/healthz").status_code == 200)
