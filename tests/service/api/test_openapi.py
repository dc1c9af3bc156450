"""Requests generated from the API's own description, valid and not. FUZZ_EXAMPLES=200 makes a long run of it."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import (
    content_type_conformance,
    not_a_server_error,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.answers import flush, refusal

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def things_that_exist(ana):
    """By the names of the fields that take them. Made-up ids would seldom get past the first look-up."""
    ana.ingest("s1", ["Retry on 409.", {"kind": "tool_call", "tool_name": "grep", "tool_input": {"for": "retry"}}])
    (uid,) = flush(ana, "s1", "Retry on 409.", working_memory={"goal": "retry"})["stored"]
    scopes = {"from_scope": "project:api", "to_scope": "org"}
    return {
        **scopes,
        "uid": uid,
        "session_uid": "s1",
        "source_generation": "g1",
        "project_id": "api",
        "scope": "project:api",
        "query": "retry",
        "promotion_id": ana.job("POST", "/v2/promotions", items=[{"uid": uid}], **scopes)["promotion_id"],
        "run_id": ana.job("POST", "/v2/maintenance", scope="project:api")["run_id"],
        "job_id": ana.get("/v2/jobs").json()["jobs"][0]["job_id"],
        "name": ana.get("/v2/index/generations").json()["generations"][0]["name"],
    }


def with_values(generated, values):
    if isinstance(generated, dict):
        kept = {name: item for name, item in generated.items() if values.get(name, True) is not None}
        return {name: values[name] if name in values else with_values(item, values) for name, item in kept.items()}
    return [with_values(item, values) for item in generated] if isinstance(generated, list) else generated


@pytest.mark.timeout(180 + 10 * EXAMPLES)
def test_every_operation_answers_as_described_and_every_job_ends(api, wait_until):
    ana = api()
    envelope = {"schema_version": "2.0", "access_domain": ana.corpus}
    known = envelope | things_that_exist(ana) | {"cursor": None, "projects": None}
    operations = [each.ok() for each in schemathesis.openapi.from_url(f"{ana.url}/openapi.json").get_all_operations()]
    answered = set()

    # What deletes goes last, so that the others have something to work on.
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(cases)
        def call(case):
            generated = case.path_parameters, case.query, case.body
            for values in (envelope, known):
                case.path_parameters, case.query, case.body = (with_values(part, values) for part in generated)
                response = case.call(headers={"Authorization": f"Bearer {ana.token}"}, timeout=40)
                case.validate_response(response, checks=CHECKS)
                if response.status_code < 300 and '"state":"rejected"' not in response.text:
                    answered.add(case.operation.label)

        call()

    assert len(answered) > len(operations) * 0.7, {operation.label for operation in operations} - answered
    ana.post("/v2/index/generations/" + known["name"] + "/resume").raise_for_status()
    wait_until(lambda: not any(ana.get("/v2/jobs", state=state).json()["jobs"] for state in ("queued", "running")), 90)
    assert ana.get("/v2/status").json()["failed"] == 0


def test_every_list_in_a_request_has_a_longest_length(api):
    description = api().get("/openapi.json").json()

    def unbounded(node, path):
        if isinstance(node, dict) and "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            yield from unbounded(description["components"]["schemas"][name], name)
        elif isinstance(node, dict):
            if node.get("type") == "array" and "maxItems" not in node:
                yield path
            for name, inner in node.items():
                yield from unbounded(inner, f"{path}.{name}") if name != "responses" else ()

    assert list(unbounded(description["paths"], "")) == []


def test_a_list_that_is_too_long_is_refused_before_its_items_are_read(api):
    answer = api().post("/v2/sessions/flush", session_id="s1", project_id="api", episodes=[{}] * 250_000).json()
    assert (refusal(answer), answer["error"]["detail"]) == ("invalid_request", "episodes: Has more than 1000 items.")


@pytest.mark.parametrize(("confidence", "decay"), [(0.8, 5e-324), (1e-300, 1000)])
def test_numbers_next_to_nothing_break_no_reader(api, confidence, decay):
    ana = api()
    episode = {"content": "Retry on 409.", "confidence": confidence, "decay": decay}
    flush(ana, "s1", episode, timestamp="2001-01-01T00:00:00Z")
    (memory,) = ana.get("/v2/memories").raise_for_status().json()["memories"]
    assert memory["effective_confidence"] == pytest.approx(confidence)
    assert ana.post("/v2/brief", project_id="api").status_code == 200
    ana.job("POST", "/v2/maintenance", scope="project:api", retire_below=5e-324, retire_decay_k=5e-324)
