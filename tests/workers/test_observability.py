import json
import logging

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from service.foundation.logs import JsonFormatter

CANARY = "canary-heron-41"


def scrape(caller):
    text = caller.get("/metrics").raise_for_status().text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(samples, name, **labels):
    matching = [sample for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
    assert matching, f"no {name} with {labels}"
    return sum(sample.value for sample in matching)


def formatted(message, *args, error=None, **extra):
    exc_info = (type(error), error, error.__traceback__) if error else None
    record = logging.getLogger("test").makeRecord("test", logging.ERROR, "", 0, message, args, exc_info, extra=extra)
    return JsonFormatter().format(record)


def test_metrics_are_for_admins(api):
    stranger = api()
    del stranger.http.headers["Authorization"]

    assert stranger.get("/metrics").status_code == 401
    assert api(roles=["read", "write", "approve"]).get("/metrics").status_code == 403


def test_metrics_describe_the_callers_corpus_alone(api, corpus):
    ana, other = api(), api(corpus=f"other-{corpus}")
    other.ingest("s1", ["One.", "Two.", "Three."])
    other.search(" ")
    ana.ingest("s1", ["export DB_PASSWORD=fake-Zq81x", {"kind": "unheard_of"}])
    ana.search(" ")
    ana.get(f"/v2/{CANARY}")
    ana.get(f"/v2/memories/{CANARY}")
    ana.settle()

    samples = scrape(ana)

    assert all(sample.name.startswith("backstory_") for sample in samples)
    assert {sample.labels["corpus"] for sample in samples} == {corpus, ""}
    assert CANARY not in repr(samples)
    assert total(samples, "backstory_request_duration_seconds_count", corpus=corpus, route="/v2/sessions/ingest") == 1
    assert total(samples, "backstory_refusals_total", corpus=corpus, **{"class": "invalid_request"}) == 1
    assert total(samples, "backstory_events_quarantined") == total(samples, "backstory_secrets_redacted") == 1
    assert total(samples, "backstory_jobs_ended_recently", kind="ingest.chunk_batch", outcome="succeeded") == 1
    assert total(samples, "backstory_embedding_coverage_ratio", active="true") == 1
    assert total(samples, "backstory_embedding_backlog") == 0


def test_metrics_add_up_across_processes_and_survive_an_outage(deployment, wait_until):
    api = deployment.start("api", env={"BACKSTORY_API_WORKERS": 2})
    ana = deployment.api()
    ana.http.headers["Connection"] = "close"
    asked = 0

    def both_processes_have_answered():
        nonlocal asked
        asked += ana.get("/v2/whoami").is_success
        lines = [json.loads(line) for line in api.log.read_text().splitlines()]
        return len({line["pid"] for line in lines if line.get("route") == "/v2/whoami"}) == 2

    wait_until(both_processes_have_answered, interval=0)
    ana.ingest("s1", ["No worker is running."])

    samples = scrape(ana)
    assert total(samples, "backstory_request_duration_seconds_count", route="/v2/whoami") == asked
    assert total(samples, "backstory_queue_depth", queue="ingest") == 1
    assert total(samples, "backstory_queue_oldest_age_seconds", queue="ingest") > 0
    assert total(samples, "backstory_catalog_up") == 1
    with deployment.catalog_outage():
        assert total(scrape(ana), "backstory_catalog_up") == 0


def test_one_id_follows_a_request_into_its_job_and_no_content_is_logged(stack, api, wait_until):
    ana = api()
    response = ana.post("/v2/memories", scope="project:api", content=f"The {CANARY} nests here.")
    ana.search(CANARY)
    ana.get(f"/v2/memories/{CANARY}", cursor=CANARY)
    operation = response.headers["X-Operation-Id"]

    def messages():
        return {json.loads(line)["message"] for line in stack.logs().splitlines() if operation in line}

    wait_until(lambda: messages() >= {"request", "job succeeded"})
    assert CANARY not in stack.logs()
    assert ana.token not in stack.logs()


def test_a_postgres_error_is_logged_without_what_it_quotes(stack):
    with pytest.raises(RuntimeError) as caught:
        try:
            stack.sql("SELECT %s::json", [f"{{{CANARY}"])
        except psycopg.Error as error:
            assert CANARY.partition("-")[0] in str(error)
            raise RuntimeError(str(error)) from error

    line = formatted("failed: %s", caught.value, error=caught.value, cause=caught.value)

    assert "canary" not in line
    outer, inner = json.loads(line)["exception"]
    assert (outer["type"], inner["type"]) == ("RuntimeError", "InvalidTextRepresentation (SQLSTATE 22P02)")
    assert "test_a_postgres_error" in outer["frames"][0]


@pytest.mark.parametrize(
    "line",
    [
        lambda: formatted("Task %(id)s raised: %(exc)s", {"id": "t1", "exc": CANARY}, data={"args": CANARY}),
        lambda: formatted(f"Invalid request from ip=127.0.0.1: Invalid HTTP Header: 'Bearer {CANARY}'"),
        lambda: formatted(KeyError(CANARY)),
    ],
    ids=["celery", "gunicorn", "an exception as the message"],
)
def test_libraries_quote_nothing_either(line):
    assert CANARY not in line()
