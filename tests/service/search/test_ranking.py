from tests.support.answers import previews, remember

CHATTER = ["Lunch is at noon.", "The printer is out of toner.", "Our office plant needs water."]


def said(text, kind="user_text", **fields):
    return {"kind": kind, "text": text, **fields}


def memories(caller, query):
    answer = caller.post("/v2/memories/search", query=query, project_id="api").json()
    return [memory["content"] for memory in answer["results"]]


def test_a_reply_is_found_by_the_question_that_it_answers(api):
    ana = api()
    ana.ingest("s1", CHATTER)
    ana.ingest("s2", ["Which codename did we give the billing rewrite?", said("Heron.", "assistant_text")])
    ana.settle()
    assert "Heron." in previews(ana.search("codename of the billing rewrite"))


def test_a_named_speaker_or_date_decides_between_equal_matches(api):
    ana = api()
    ana.ingest("s1", [said("I adopted a cat.", speaker="Mira", timestamp="2024-05-03T10:00Z")])
    ana.ingest("s2", [said("I adopted a parrot.", speaker="Jonas", timestamp="2025-01-09T10:00Z")])
    ana.settle()
    expected = {"Mira": "cat", "Jonas": "parrot", "someone on 2 May 2024": "cat", "someone in January 2025": "parrot"}
    found = {who: previews(ana.search(f"what was adopted by {who}"))[0] for who in expected}
    assert found == {who: f"I adopted a {pet}." for who, pet in expected.items()}


def test_one_shared_word_does_not_make_an_unrelated_query_fit(api):
    ana = api()
    ana.ingest(
        "s1", [*CHATTER, "Rotate the signing key before the release, and write the new fingerprint in the table."]
    )
    ana.settle()
    assert previews(ana.search("who invented the periodic table of chemical elements")) == []
    assert len(previews(ana.search("table"))) == 1


def test_memories_rank_by_subject_and_a_near_tie_goes_to_the_later(api):
    ana = api()
    for content in [*CHATTER, "The pool size is 20.", "The pool size is 200.", "Deploys need two approvals."]:
        remember(ana, content)
    ana.settle()
    assert memories(ana, "what is the pool size")[:2] == ["The pool size is 200.", "The pool size is 20."]
    assert memories(ana, "pool size 20")[0] == "The pool size is 20."
    assert memories(ana, "who has to sign off before we ship to production")[0] == "Deploys need two approvals."


def test_other_projects_leave_no_trace_in_an_answer(api):
    ana, bo = api(), api("bo", ["open"])
    ana.ingest("s1", [*CHATTER, "The signing key is in the vault."], project="open")
    ana.settle()
    before = bo.search("signing key vault")["results"]
    ana.ingest("s2", [f"signing key {number}" for number in range(30)], project="closed")
    ana.settle()
    assert before
    assert bo.search("signing key vault")["results"] == before


def test_every_change_to_a_resident_haystack_shows_in_the_next_search(api):
    ana = api()

    def everywhere(query):
        """Each of the server's processes has a copy of its own."""
        (answer,) = {tuple(previews(api().search(query))) for _ in range(6)}
        return list(answer)

    ana.ingest("s1", CHATTER)
    ana.settle()
    assert everywhere("car engine trouble") == []
    ana.pause_embedding()
    ana.ingest("s2", [broken := "The automobile would not start this morning."])
    ana.wait_for_queue("ingest")
    assert (everywhere("automobile"), everywhere("car engine trouble")) == ([broken], [])
    ana.pause_embedding("resume")
    ana.settle()
    assert everywhere("car engine trouble") == [broken]
    ana.job("DELETE", "/v2/sessions/s2")
    assert everywhere("automobile") == []
