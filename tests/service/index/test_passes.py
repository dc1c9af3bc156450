"""`backstory embed` beside the shared stack, whose own workers have no credential and so leave its generation alone."""

import contextlib
import json
import threading

import pytest

from service.index.backlog import STRIKES_TO_REFUSE
from tests.support.answers import previews, refusal, remember
from tests.support.installation import BACKSTORY
from tests.support.remote import PROVIDER_TOKEN, Provider


@pytest.fixture
def embed(stack, provider, corpus):
    def run(exit_code=0, env=None, **settings):
        done = stack.run("embed", env=provider.settings(corpus, **settings) | (env or {}))
        assert done.returncode == exit_code, done.stderr
        assert PROVIDER_TOKEN not in done.stdout + done.stderr
        return done.stderr if exit_code else [json.loads(line) for line in done.stdout.splitlines()]

    return run


def generation(caller, name="g1"):
    return next(each for each in caller.get("/v2/index/generations").json()["generations"] if each["name"] == name)


def test_a_pass_reports_each_page_and_keeps_within_its_bounds_and_grant(api, provider, embed):
    ana = api()
    for name in "abc":
        ana.ingest(name, [f"{name} text {n}" for n in range(4)] + ["same words"])
    ana.ingest("mixed", ["partly allowed"])
    ana.ingest("mixed", ["partly secret"], project="hidden", start=2)
    ana.ingest("private", ["no project"], project=None)
    remember(ana, "my own secret", scope="user")
    ana.settle()
    pages = embed(PROJECTS='["api"]', SESSION_LIMIT=3, BATCH_SIZE=3, MAX_BATCHES=2)
    assert [(page["state"], len(page["embedded"]), page["pending"]) for page in pages] == [
        ("bounded", 6, 9),
        ("bounded", 6, 3),
    ]
    assert [(page["skipped"], page["after"]) for page in pages] == [([], "c"), (["mixed", "private"], None)]
    assert pages[0]["embedding_backlog_age_seconds"] > 0
    sent = len(provider.requests)
    assert [(page["state"], page["pending"]) for page in embed(PROJECTS='["api"]', BATCH_CHARS=12)] == [("drained", 0)]
    assert all(len("".join(request.json["input"])) <= 12 for request in provider.requests[sent:])
    assert sorted(provider.texts) == [f"{name} text {n}" for name in "abc" for n in range(4)] + ["same words"]
    assert len(embed()[0]["embedded"]) == 4  # a wider grant takes in the rest


def test_an_outage_defers_and_faults_fail_without_acknowledging(api, provider, embed):
    ana = api()
    ana.ingest("s1", ["one", "two"])
    ana.settle()
    provider.respond = lambda request: (429, b"", {})
    assert [(page["state"], page["pending"]) for page in embed()] == [("deferred", 2)]
    provider.respond = lambda request: (401, PROVIDER_TOKEN.encode(), {})
    assert "HTTP 401" in embed(exit_code=1)
    provider.respond, sent = provider.embed, len(provider.requests)
    assert "BACKSTORY_EMBED_GENERATION" in embed(exit_code=1, MODEL="another")
    assert "BACKSTORY_EMBED_PROJECTS" in embed(exit_code=1, PROJECTS='["other"]')
    assert (len(provider.requests), generation(ana)["coverage"]["pending"]) == (sent, 2)
    assert refusal(ana.post("/v2/index/generations/g1/activate")) == "revision_conflict"
    ana.post("/v2/index/generations/g1/pause")
    assert embed()[0]["state"] == "paused"
    ana.post("/v2/index/generations/g1/resume")
    assert len(embed()[0]["embedded"]) == 2


def test_one_bad_text_is_isolated_listed_and_can_be_waived(api, provider, embed):
    ana = api()
    ana.ingest("s1", ["poison" if n == 3 else f"text {n}" for n in range(8)])
    ana.settle()
    provider.respond = lambda request: (500, b"", {}) if "poison" in request.json["input"] else provider.embed(request)
    assert embed()[0]["state"] == "deferred"
    (page,) = embed()
    assert (len(page["embedded"]), page["failed"]) == (7, [ana.search("poison")["results"][0]["chunk_id"]])
    for _ in range(STRIKES_TO_REFUSE - 1):
        embed()
    assert generation(ana)["coverage"] == {"passages": 8, "embedded": 7, "pending": 0, "refused": 1, "waived": 0}
    assert generation(ana)["failures"][0]["chunk_id"] == page["failed"][0]
    assert refusal(ana.post("/v2/index/generations/g1/activate")) == "revision_conflict"
    assert ana.post("/v2/index/generations/g1/activate", waive=True).status_code == 200
    assert ana.search("text")["vector"]["reason"] == "no_embedder"


def test_passes_do_not_overlap_and_a_terminated_one_is_resumed(stack, api, corpus, provider, embed, wait_until):
    ana, release = api(), threading.Event()
    ana.ingest("s1", [f"text {n}" for n in range(6)])
    ana.settle()
    provider.respond = lambda request: (len(provider.requests) < 2 or release.wait(30)) and provider.embed(request)
    first = stack.spawn([BACKSTORY, "embed"], provider.settings(corpus, BATCH_SIZE=2))
    wait_until(lambda: len(provider.requests) == 2)
    assert (embed()[0]["state"], len(provider.requests)) == ("deferred", 2)
    first.terminate()
    first.wait(5)
    release.set()
    assert len(embed()[0]["embedded"]) == 4
    assert generation(ana)["coverage"]["embedded"] == 6


def test_the_proxy_variables_are_honoured(api, provider, embed):
    ana = api()
    ana.ingest("s1", ["one"])
    ana.settle()
    with contextlib.closing(Provider()) as proxy:
        embed(env={"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None})
        assert ([request.path for request in proxy.requests], provider.requests) == (
            [f"{provider.url}/v1/embeddings"],
            [],
        )


def test_search_over_uncovered_projects_or_a_slow_provider_is_by_keyword(deployment, corpus, provider):
    deployment.env |= provider.settings(corpus, PROJECTS='["api"]')
    for role in ("worker", "beat", "api"):
        deployment.start(role)
    ana = deployment.api()
    ana.ingest("s1", ["heron in api, with DB_PASSWORD=fake-Zq81x"])
    ana.ingest("s2", ["heron elsewhere"], project="other")
    ana.settle()
    assert ana.search("heron", projects=["api"])["vector"]["reason"] == "no_active_index"
    assert ana.job("POST", "/v2/index/passes")["reports"][0]["skipped"] == ["s2"]
    assert deployment.api("bo", ["api"]).job("POST", "/v2/index/passes")["reports"][0]["skipped"] == []
    ana.post("/v2/index/generations/g1/activate").raise_for_status()
    assert ana.search("heron DB_PASSWORD=fake-Zq81x", projects=["api"])["mode"] == "hybrid"
    everywhere = ana.search("heron uncovered")
    assert (everywhere["mode"], len(everywhere["results"])) == ("lexical_only", 2)
    assert not any(word in " ".join(provider.texts) for word in ("uncovered", "elsewhere", "fake-Zq81x"))
    provider.respond = lambda request: threading.Event().wait(5)
    slow = ana.search("heron", projects=["api"])
    assert (slow["vector"]["reason"], len(slow["results"])) == ("provider_unavailable", 1)
    assert PROVIDER_TOKEN not in deployment.logs()


def test_workers_send_nothing_that_a_narrowed_grant_excludes(deployment, corpus, provider, wait_until):
    deployment.start("api", env=provider.settings(corpus))
    ana = deployment.api()
    generation(ana)
    deployment.start("worker", "--queues", "ingest,embedding", env=provider.settings(corpus, PROJECTS='["api"]'))
    ana.ingest("s1", ["heron elsewhere"], project="other")
    assert "BACKSTORY_EMBED_PROJECTS" in wait_until(lambda: generation(ana)["error"])
    assert provider.requests == []


def test_models_are_switched_while_ingesting_and_search_answers_throughout(deployment, corpus, wait_until):
    def restart(env):
        for role in ("worker", "api"):
            deployment.kill(role)
            deployment.start(role, env=env)
        deployment.sql("UPDATE jobs SET lease_until = now()")  # spares the test the wait for them to expire
        return deployment.api()

    def served_by(caller):
        answer = caller.search("heron")
        assert "heron 0" in previews(answer)
        return answer["vector"].get("index_generation")

    for role in ("worker", "beat", "api"):
        deployment.start(role)
    ana = deployment.api()
    ana.ingest("s0", ["heron 0"])
    ana.settle()
    local = served_by(ana)
    with contextlib.closing(Provider(768)) as first, contextlib.closing(Provider(768)) as second:
        ana = restart(first.settings(corpus, TOKEN_VARIABLE="FIRST_KEY") | {"FIRST_KEY": "first-key"})
        ana.ingest("s1", ["heron 1"])
        ana.settle()
        assert served_by(ana) == local
        ana.post("/v2/index/generations/g1/activate").raise_for_status()
        second.respond = lambda request: (503, b"", {})
        ana = restart(second.settings(corpus, GENERATION="g2", MODEL="other") | {"FIRST_KEY": "first-key"})
        ana.ingest("s2", ["heron 2"])
        assert "503" in wait_until(lambda: generation(ana, "g2")["error"])
        assert served_by(ana) == "g1"
        second.respond = second.embed
        ana.job("POST", "/v2/index/passes")
        ana.settle()
        for name in ("g2", "g1", local):
            ana.post(f"/v2/index/generations/{name}/activate").raise_for_status()
            assert served_by(ana) == name
        assert {request.headers["Authorization"] for request in first.requests} == {"Bearer first-key"}
    widths = "SELECT vector_dims(embedding), count(*) FROM vectors GROUP BY generation_id, 1 ORDER BY generation_id"
    assert deployment.sql(widths) == [(384, 3), (768, 3), (768, 3)]
    assert refusal(ana.http.delete(f"/v2/index/generations/{local}")) == "revision_conflict"
    ana.http.delete("/v2/index/generations/g1").raise_for_status()
    wait_until(lambda: len(deployment.sql(widths)) == 2)
