from tests.support.answers import previews

OF_CORPUS = "shelf_id IN (SELECT id FROM shelves WHERE corpus = %s)"
PASSAGES = f"SELECT chunk_id, text, place, turn, said_at, terms, voice FROM passages WHERE {OF_CORPUS} ORDER BY 1"


def test_a_rebuild_mends_passages_keeps_their_vectors_and_leaves_citations_valid(api, stack, corpus):
    ana = api()
    for start, records in (
        (1, ["where is the heron?", {"kind": "tool_call", "tool_name": "Bash", "tool_input": "ls"}]),
        (3, [{"kind": "assistant_text", "text": "By the weir. " * 200}, "and the ibis?"]),
    ):
        ana.ingest("s1", records, start=start)
        ana.settle()
    ana.job("POST", "/v2/memories", scope="user", content="Herons stand still.")
    ana.settle()
    before, hit = stack.sql(PASSAGES, [corpus]), ana.search("heron")["results"][0]
    stack.sql(
        f"UPDATE passages SET terms = zeroes FROM (SELECT id, decode(repeat('00', length(terms)), 'hex') "
        f"AS zeroes FROM passages WHERE {OF_CORPUS}) spoilt WHERE passages.id = spoilt.id",
        [corpus],
    )
    assert previews(ana.search('"heron"')) == []
    ana.pause_embedding()  # so that every vector afterwards is one that was kept

    assert stack.run("index", "rebuild", token=ana.token).returncode == 0
    ana.settle()
    assert stack.sql(PASSAGES, [corpus]) == before
    totals = ana.get("/v2/overview").json()["totals"]
    assert totals["embedded"] == totals["passages"] == len(before)
    assert previews(ana.search('"heron"')) == ["where is the heron?"]
    assert ana.sessions("tools/session_records", citation=hit["citation"])["total"] == 1
