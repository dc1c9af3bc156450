import json
import re

import httpx
import pytest

from tests.support.answers import refusal

MIB = 1024 * 1024


@pytest.mark.parametrize("route", ["/v2/sessions/ingest", "/v2/memories"])
@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"a": NaN}', b'{"a": 1e999}', b"\xff\xfe\xfd", b'{"a":' + b"[" * 2000 + b"]" * 2000 + b"}"],
    ids=["cut", "list", "nan", "infinite", "binary", "deep"],
)
def test_a_body_that_is_not_a_json_object_gets_400(api, route, body):
    response = api().http.post(route, content=body)
    assert (response.status_code, refusal(response)) == (400, "invalid_request")


@pytest.mark.parametrize(("route", "status"), [("/v2/sessions/search", 400), ("/v2/brief", 413)])
def test_a_body_over_a_mebibyte_is_refused_even_when_chunked(api, route, status):
    padded = b"{}" + b" " * MIB
    assert api().http.post(route, content=padded).status_code == status
    assert api().http.post(route, content=iter([padded])).status_code == status


def test_a_body_at_the_limit_is_read_whatever_its_content_type(api):
    body = json.dumps({"project_id": "api"}).encode("utf-8-sig").ljust(MIB)
    assert api().http.post("/v2/brief", content=body, headers={"Content-Type": "text/plain"}).status_code == 200


def test_unknown_paths_and_fields(api):
    ana = api()
    assert [ana.post(path).status_code for path in ("/v2/nothing", "/v2/sessions/nothing")] == [404, 404]
    assert ana.get("/v2/memories/%00").status_code == 404
    response = ana.get("/v2/memories", scop="user")
    assert (response.status_code, response.json()["error"]["detail"]) == (422, "scop: Unknown field.")


def test_without_postgres_tokens_are_still_checked_and_the_rest_may_be_retried(deployment, wait_until):
    deployment.start("api")
    ana = deployment.api()
    ana.ingest("s1", ["before"])
    with deployment.catalog_outage():
        stranger = httpx.post(f"{deployment.url}/v2/sessions/ingest", content=b"{", trust_env=False)
        assert (stranger.status_code, stranger.headers["WWW-Authenticate"]) == (401, "Bearer")
        error = ana.ingest("s1", ["during"], start=2)["error"]
        assert (error["class"], error["retry"]) == ("dependency_unavailable", "same_batch")
        assert ana.get("/healthz").status_code == 503
    wait_until(lambda: ana.get("/healthz").status_code == 200, 10)
    assert ana.ingest("s1", ["during"], start=2)["durable_through"] == 2


def test_the_api_describes_itself_without_the_network(api):
    ana = api()
    document = ana.get("/openapi.json").json()
    assert "batch_id" in document["components"]["schemas"]["IngestRequest"]["required"]
    assets = re.findall(r'(?:src|href)="([^"]+)"', ana.get("/docs").text)
    assert assets
    assert all(asset.startswith("/") and ana.get(asset).status_code == 200 for asset in assets)


def test_mcp_refuses_pages_of_other_sites(api, stack):
    def status(**origin):
        headers = {"Accept": "application/json, text/event-stream", **origin}
        return api().http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers=headers).status_code

    assert (status(), status(Origin=stack.url)) == (200, 200)
    foreign = ("https://other.invalid", "null", "", "http://127.0.0.1:1", f"{stack.url}.other.invalid")
    assert {status(Origin=origin) for origin in foreign} == {403}
