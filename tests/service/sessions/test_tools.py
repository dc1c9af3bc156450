import json

from tests.support.answers import refusal


def citation_of(answer, index):
    sequence = answer["accepted"]["first_sequence"] + index
    where = {"session_uid": answer["session_uid"], "source_generation": "g1"}
    event_ids = [answer["accepted"]["event_ids"][index]]
    return {**where, "first_sequence": sequence, "last_sequence": sequence, "event_ids": event_ids}


def test_a_citation_expands_to_its_records_page_by_page(api):
    ana = api()
    answer = ana.ingest(
        "s1", [{"kind": "user_text", "text": f"m{n}", "raw": {"n": n}, "extra": n} for n in range(1, 10)]
    )
    first = ana.sessions("tools/session_records", citation=citation_of(answer, 4), before=2, after=1, limit=3)
    assert [(each["sequence"], each["cited"]) for each in first["records"]] == [(3, False), (4, False), (5, True)]
    assert (first["tool"], first["total"], first["complete"], first["truncated"]) == ("session_records", 4, False, True)
    assert json.loads(first["records"][0]["source_text"]) == {"n": 3}
    assert first["records"][0]["record"]["extra"] == 3
    rest = ana.sessions("tools/session_records", cursor=first["next_cursor"])
    assert ([each["sequence"] for each in rest["records"]], rest["complete"], rest["next_cursor"]) == ([6], True, None)


def test_a_citation_must_match_what_is_stored(stack, api):
    ana = api()
    citation = citation_of(ana.ingest("tampered", ["one", "two"]), 0)
    for wrong in ({"event_ids": ["0" * 64]}, {"last_sequence": 2}, {"source_generation": "g2"}, {"session_uid": "s9"}):
        assert refusal(ana.sessions("tools/session_records", citation=citation | wrong)) == "evidence_unavailable"
    stack.sql("UPDATE events SET record = replace(record, 'one', 'won') WHERE event_id = %s", citation["event_ids"])
    assert refusal(ana.sessions("tools/session_records", citation=citation)) == "evidence_integrity"


def test_cursors_survive_a_restart_and_belong_to_one_grant(deployment):
    deployment.start("api")
    ana = deployment.api()
    for number in range(5):
        ana.ingest(f"s{number}", ["hello"])
    first = ana.sessions("tools/session_list", limit=3)
    deployment.kill("api")
    deployment.start("api")
    rest = deployment.api().sessions("tools/session_list", cursor=first["next_cursor"])
    assert [each["session_uid"] for each in first["sessions"] + rest["sessions"]] == ["s4", "s3", "s2", "s1", "s0"]
    assert (rest["total"], rest["next_cursor"]) == (5, None)
    assert refusal(deployment.api("bo").sessions("tools/session_list", cursor=first["next_cursor"])) == "cursor_expired"
    assert refusal(deployment.api().sessions("tools/session_list", cursor="é.é")) == "cursor_expired"


def test_the_first_request_is_the_title_until_one_is_given(api):
    ana = api()

    def title():
        ana.settle()
        return ana.sessions("tools/session_get", session_uid="s1")["session"]["title"]

    ana.ingest("s1", [{"kind": "system_text", "text": "Recap."}, "Fix\n the deadlock", "Thanks"])
    ana.ingest("s1", ["One more thing"], start=4)
    assert title() == "Fix the deadlock"
    ana.ingest("s1", [{"kind": "meta", "title": "Pool deadlock"}], start=5)
    assert title() == "Pool deadlock"


def test_an_unknown_tool_is_refused(api):
    assert refusal(api().sessions("tools/session_delete")) == "invalid_request"
