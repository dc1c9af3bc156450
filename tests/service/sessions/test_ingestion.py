import hashlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.answers import flush, previews, refusal, tables_holding

HOSTILE = "a\x00b \ud83d <|endoftext|>"


def batch(corpus, **changes):
    event = {"sequence": 1, "byte_start": 0, "byte_end": 80, "project_id": "api"}
    event |= {"record": {"kind": "user_text", "text": "Retry on 409."}} | changes.pop("event", {})
    envelope = {"schema_version": "2.0", "access_domain": corpus, "batch_id": "b1", "session_uid": "s1"}
    return envelope | {"source_generation": "g1", "events": [event]} | changes


def send(caller, body, route="ingest"):
    return caller.http.post(f"/v2/sessions/{route}", content=json.dumps(body) if isinstance(body, dict) else body)


def stored_records(caller, session_uid="s1"):
    citation = {"session_uid": session_uid, "source_generation": "g1", "first_sequence": 1, "last_sequence": 1000}
    return [each["record"] for each in caller.sessions("tools/session_records", citation=citation)["records"]]


def test_the_answer_names_each_event_by_its_position(api, corpus):
    answer = send(api(), batch(corpus, session_uid="sé")).json()
    event_id = hashlib.sha256(b'["s\\u00e9","g1",1,0,80]').hexdigest()
    del answer["operation_id"]
    assert answer == {
        "schema_version": "2.0",
        "batch_id": "b1",
        "session_uid": "sé",
        "source_generation": "g1",
        "state": "committed",
        "accepted": {"first_sequence": 1, "last_sequence": 1, "event_ids": [event_id]},
        "duplicates": [],
        "rejected": [],
        "durable_through": 1,
        "indexed": False,
        "visibility": "project",
    }


def test_overlapping_and_out_of_order_batches_store_each_event_once(api):
    ana, words = api(), ["alpha", "bravo", "charlie", "delta", "echo"]
    spans = [(1, 2), (2, 3), (3, 3), (5, 5), (4, 4)]
    answers = [ana.ingest("s1", words[first - 1 : last], start=first) for first, last in spans]
    assert [answer["durable_through"] for answer in answers] == [2, 3, 3, 3, 5]
    assert answers[1]["duplicates"] == answers[1]["accepted"]["event_ids"][:1]
    ana.settle()
    assert [record["text"] for record in stored_records(ana)] == words
    assert [previews(ana.search(word))[0] for word in words] == words


@settings(max_examples=12)
@given(st.lists(st.sets(st.integers(1, 9), min_size=1), min_size=1, max_size=5))
def test_watermark_and_neighbours_are_right_in_any_order_of_arrival(stack, api, corpus, batches):
    ana, uid, seen = api(), uuid.uuid4().hex, set()
    for sequences in batches:
        record = {"kind": "user_text", "text": "hello"}
        events = [{"sequence": n, "byte_start": 0, "byte_end": 0, "record": record} for n in sequences]
        answer = send(ana, batch(corpus, batch_id=uuid.uuid4().hex, session_uid=uid, events=events)).json()
        assert len(answer["duplicates"]) == len(sequences & seen)
        seen |= sequences
        assert answer["durable_through"] == min(set(range(1, 11)) - seen) - 1
    ana.settle()
    placed = "SELECT sequence, place & 255 FROM passages JOIN sessions s ON s.id = session_id WHERE uid = %s ORDER BY 1"
    assert stack.sql(placed, [uid]) == [(sequence, place) for place, sequence in enumerate(sorted(seen), 1)]


def test_a_batch_is_replayed_with_todays_watermark_whatever_its_key_order(api, corpus):
    ana, body = api(), batch(corpus)
    send(ana, body)
    ana.ingest("s1", ["more"], start=2)
    answer = send(ana, json.dumps(body, sort_keys=True, indent=2)).json()
    assert (answer["state"], answer["durable_through"], answer["duplicates"]) == ("replayed", 2, [])


def test_conflicts_refuse_the_whole_batch_and_write_nothing(api, corpus):
    ana = api()
    ana.ingest("s1", ["one"], batch_id="b1")
    assert refusal(ana.ingest("s2", ["one"], batch_id="b1")) == "revision_conflict"
    assert refusal(ana.ingest("s1", ["changed", "two"], batch_id="b2")) == "revision_conflict"
    assert [(s["session_uid"], s["events"]) for s in ana.sessions("tools/session_list")["sessions"]] == [("s1", 1)]
    assert ana.ingest("s1", ["one", "two"], batch_id="b2")["state"] == "committed"


def test_bad_records_are_quarantined_while_the_rest_commits(api):
    ana = api()
    answer = ana.ingest("s1", [None, "fine", {"kind": "mystery"}, {"kind": []}, [1]])
    assert [each["sequence"] for each in answer["rejected"]] == [1, 3, 4, 5]
    assert (answer["accepted"]["first_sequence"], answer["durable_through"]) == (2, 5)
    assert ana.ingest("s1", [7], start=6)["accepted"] == {
        "first_sequence": None,
        "last_sequence": None,
        "event_ids": [],
    }
    ana.settle()
    (coverage,) = ana.sessions("tools/session_get", session_uid="s1")["coverage"]
    assert [coverage[name] for name in ("events", "quarantined", "chunked", "embedded")] == [1, 5, 1, 1]


def test_unstorable_characters_are_replaced_and_a_retry_is_replayed(api, corpus):
    ana = api()
    record = {"kind": "user_text", "text": HOSTILE, HOSTILE: 10**30, "task_id": HOSTILE, "timestamp": HOSTILE}
    assert [send(ana, batch(corpus, event={"record": record})).json()["state"] for _ in "12"] == [
        "committed",
        "replayed",
    ]
    ana.settle()
    cleaned = "a\ufffdb \ufffd <|endoftext|>"
    assert stored_records(ana)[0][cleaned] == 10**30
    query = {"schema_version": "2.0", "access_domain": corpus, "query": HOSTILE}
    assert previews(send(ana, query, "search").json()) == [cleaned]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"session_uid": HOSTILE}, "session_uid"),
        ({"batch_id": "x" * 600}, "batch_id"),
        ({"schema_version": "3.0"}, "schema_version"),
        ({"events": []}, "events"),
        ({"events": [1]}, "events[0]"),
        ({"\ud83d": 1}, "\ufffd"),
        ({"event": {"sequence": 0}}, "events[0].sequence"),
        ({"event": {"sequence": 2**63}}, "events[0].sequence"),
        ({"event": {"sequence": True}}, "events[0].sequence"),
        ({"event": {"sequence": 1.0}}, "events[0].sequence"),
        ({"event": {"byte_start": 81}}, "events[0].byte_end"),
        ({"event": {"project_id": "*"}}, "events[0].project_id"),
        ({"events": [{"sequence": 1, "byte_start": 0, "byte_end": 0, "record": {}}] * 2}, "events[0].sequence"),
    ],
)
def test_a_bad_envelope_is_refused_by_field(api, corpus, changes, field):
    response = send(api(), batch(corpus, **changes))
    assert (response.status_code, refusal(response)) == (200, "invalid_request")
    assert response.json()["error"]["detail"].startswith(f"{field}: ")


def test_the_last_possible_sequence_is_stored_and_found(api, corpus):
    ana = api()
    assert send(ana, batch(corpus, event={"sequence": 2**63 - 1})).json()["durable_through"] == 0
    ana.settle()
    citation = ana.search("retry")["results"][0]["citation"]
    assert ana.sessions("tools/session_records", citation=citation, after=3)["total"] == 1


def test_names_that_share_characters_do_not_collide(api, corpus):
    ana, elsewhere = api(), api(corpus=f"{corpus}-other")
    assert ana.ingest("z", ["first"], project="x:y", batch_id="1")["state"] == "committed"
    assert ana.ingest("y:z", ["second"], project="x", batch_id="2")["state"] == "committed"
    assert elsewhere.ingest("z", ["third"], project="x:y", batch_id="1")["state"] == "committed"
    ana.settle()
    assert previews(ana.search("first second third", projects=["x:y"])) == ["first"]


def test_of_eight_clients_sending_one_batch_one_commits(api, corpus):
    ana = api()
    with ThreadPoolExecutor(8) as clients:
        states = list(clients.map(lambda _: send(ana, batch(corpus)).json()["state"], range(8)))
    assert sorted(states) == ["committed"] + ["replayed"] * 7


def test_concurrent_batches_may_each_add_a_project(api):
    ana = api()
    ana.ingest("s1", ["first"], project="p0")
    with ThreadPoolExecutor(8) as clients:
        answers = clients.map(lambda n: ana.ingest("s1", [f"heron {n}"], project=f"p{n}", start=n + 1), range(1, 9))
        assert [answer["state"] for answer in answers] == ["committed"] * 8
    ana.settle()
    assert {len(hit["project_ids"]) for hit in ana.search("heron")["results"]} == {9}


def test_secrets_are_stored_nowhere_and_identity_is_the_batch_as_sent(stack, api):
    ana = api()
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEfakeKeyBody0123456789abcdefghijklmnop\n-----END RSA PRIVATE KEY-----"
    kept = 'os.environ["KEY"] at 3f786850e387550fdab836ed7e6dc881de23001b in 123e4567-e89b-12d3-a456-426614174000'
    records = [
        {"kind": "user_text", "text": f"export DB_PASSWORD=fake-Zq81x\n{kept}", "raw": {"line": key}},
        {"kind": "tool_call", "tool_name": "sh", "tool_input": {"env": [{"url": "postgres://u:fakepw@db.invalid/x"}]}},
        {"kind": "mystery", "text": "sk-proj-fakeProviderKey0123456789abcdefghij"},
    ]
    ana.ingest("s1", records, batch_id="b1")
    flush(ana, "s1", "use DB_PASSWORD=fake-Zq81x", working_memory={"db": "postgres://u:fakepw@db.invalid/x"})
    ana.settle()
    for secret in ("fake-Zq81x", "fakepw", "MIIEfakeKeyBody", "fakeProviderKey"):
        assert tables_holding(stack, secret) == []
        assert secret not in stack.logs()
    assert kept in stored_records(ana)[0]["text"]
    assert ana.ingest("s1", records, batch_id="b1")["state"] == "replayed"
    records[0]["text"] = records[0]["text"].replace("fake-Zq81x", "fake-Other2")
    assert refusal(ana.ingest("s1", records, batch_id="b1")) == "revision_conflict"
