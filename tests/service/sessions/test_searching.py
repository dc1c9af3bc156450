import pytest

from tests.support.answers import previews, refusal


def said(text, timestamp=None, kind="user_text"):
    return {"kind": kind, "text": text, "timestamp": timestamp}


def test_a_hit_is_dated_explained_and_cited(api, corpus):
    ana = api()
    records = [
        {**said("Why is capture stuttering?", "2026-03-01T20:00:00Z"), "harness": "codex", "task_id": "t1"},
        said(
            "Microphone capture moved to worklets to leave the main thread.", "2026-03-01T20:01:00Z", "assistant_text"
        ),
        {"kind": "tool_call", "tool_name": "Edit", "tool_input": {"file_path": "mic.ts"}, "tool_use_id": "1"},
    ]
    event_ids = ana.ingest("s1", records)["accepted"]["event_ids"]
    ana.settle()
    answer = ana.search("microphone worklets", group_sessions=True)
    hit = answer["results"][0]
    assert (answer["mode"], answer["vector"]["state"]) == ("hybrid", "used")
    assert (hit["kind"], hit["project_ids"], hit["timestamp"]) == ("turn", ["api"], "2026-03-01T20:01:00Z")
    assert hit["explain"]["lexical"]["matched"] == ["microphone", "worklets"]
    assert hit["explain"]["vector"]["rank"] == 1
    assert sum(hit["explain"]["signals"].values()) == pytest.approx(hit["explain"]["fused"], abs=0.01)
    source = {"session_uid": "s1", "source_generation": "g1"}
    assert hit["locator"] == [{"access_domain": corpus, **source, "byte_start": 100, "byte_end": 200}]
    assert hit["citation"] == {**source, "first_sequence": 2, "last_sequence": 2, "event_ids": [event_ids[1]]}
    assert [each["preview"] for each in hit["context"]["before"]] == ["Why is capture stuttering?"]
    assert [each["kind"] for each in hit["context"]["after"]] == ["tool"]
    assert (hit["session"]["harness"], hit["session"]["task_ids"]) == ("codex", ["t1"])
    assert answer["sessions"][0]["chunk_ids"][0] == hit["chunk_id"]


def test_vectors_find_a_paraphrase_and_nothing_is_found_for_nonsense(api):
    ana = api()
    for number, text in enumerate(["The automobile would not start this morning.", "Lunch is at noon on Fridays."]):
        ana.ingest(f"s{number}", [text])
    ana.settle()
    assert previews(ana.search("car engine trouble"))[0].startswith("The automobile")
    assert previews(ana.search("zxqv plorth")) == []


def test_keywords_alone_find_code_unspaced_scripts_and_accents(api):
    ana = api()
    ana.pause_embedding()
    code, chinese, german = texts = [
        "parseRetryAfter in src/net/backoff.py breaks with --force",
        "我们决定改用连接池来解决超时",
        "Größe des Cafés",
    ]
    ana.ingest("s1", texts)
    ana.wait_for_queue("ingest")
    wanted = {"Where is retry parsed?": code, "backoff.py": code, "--force": code, "parseRetryAfter": code}
    wanted |= {"连接池": chinese, '"连接池"': chinese, "cafés": german, "CAFES": german, "GRÖSSE": german}
    assert {query: previews(ana.search(query)) for query in wanted} == {q: [text] for q, text in wanted.items()}


def test_a_quoted_phrase_occurs_in_every_hit(api):
    ana = api()
    ana.ingest(
        "s1", ["The Connection\npool is full.", "pool the connection", "connections pooled", "x => y", "to be or not"]
    )
    ana.settle()
    assert previews(ana.search('why "connection pool"')) == ["The Connection\npool is full."]
    assert previews(ana.search('"=>"')) == ["x => y"]
    assert previews(ana.search('"to be or not"')) == ["to be or not"]
    assert previews(ana.search('pool "never said"')) == []


def test_a_small_project_is_found_beside_a_large_one_that_fits_better(api):
    ana = api()
    ana.pause_embedding()
    for start in range(1, 20_000, 4000):
        ana.ingest(f"big{start}", [f"deploy rollback plan {n}" for n in range(start, start + 4000)], project="big")
    mine = [f"Note {n} mentions a rollback among many other things." for n in range(5)]
    ana.ingest("small", mine, project="small")
    ana.wait_for_queue("ingest")
    assert sorted(previews(ana.search("deploy rollback plan", projects=["small"]))) == mine
    assert sorted(previews(api("bo", ["small"]).search("deploy rollback plan"))) == mine
    assert previews(ana.search("rollback plan 12345"))[0] == "deploy rollback plan 12345"
    assert len(previews(ana.search("deploy rollback"))) == 10


def test_time_is_when_it_was_said(api):
    ana = api()
    ana.ingest("s1", [said("use pnpm", "2026-03-01T20:00Z")])
    ana.ingest("s2", [said("use npm", "2026-03-02T01:00+09:00")])
    ana.settle()
    assert previews(ana.search("use", since="2026-03-01T18:00:00Z")) == ["use pnpm"]
    assert previews(ana.search("use", until="2026-03-02T03:00+09:00")) == ["use npm"]
    assert len(previews(ana.search("use", until="2026-03-01"))) == 2
    assert [each["session_uid"] for each in ana.sessions("tools/session_list")["sessions"]] == ["s1", "s2"]


def test_identical_passages_give_one_hit_after_the_grants_filter(api):
    ana = api()
    ana.ingest("s1", ["rotate the signing key"], project="open")
    ana.ingest("s1", ["rotate the signing key"], project="open", source_generation="g2")
    ana.ingest("s2", ["rotate the signing key"], project="closed")
    ana.settle()
    assert len(ana.search("signing key")["results"]) == 1
    assert [hit["session_uid"] for hit in api("bo", ["open"]).search("signing key")["results"]] == ["s1"]


def test_long_tool_output_is_found_by_its_tail_and_filters_narrow(api):
    ana = api()
    output = "\n".join(f"line {n:x} copied" for n in range(20_000)) + "\nE_DISK_77"
    ana.ingest("s1", [{"kind": "tool_result", "tool_result": output}])
    ana.ingest("s2", ["What does E_DISK_77 mean?"])
    ana.settle()
    (hit,) = ana.search("E_DISK_77", kinds=["tool"], limit=1)["results"]
    assert hit["preview"].endswith("E_DISK_77")
    assert hit["truncated"]
    assert hit["omitted_chars"] == len(output) - len(hit["preview"])
    assert previews(ana.search("E_DISK_77", session_uid="s2")) == ["What does E_DISK_77 mean?"]
    assert previews(ana.search("E_DISK_77", session_uid="absent")) == []


@pytest.mark.parametrize(
    "options",
    [{"query": " "}, {"query": "x" * 2001}, {"limit": 51}, {"context": 4}, {"since": "soon"}, {"group_sessions": 1}],
)
def test_bad_options_are_refused(api, options):
    assert refusal(api().sessions("search", **{"query": "x"} | options)) == "invalid_request"


def test_a_model_that_cannot_load_leaves_an_honest_keyword_search(deployment, wait_until):
    (empty := deployment.folder / "model").mkdir()
    deployment.env["BACKSTORY_LOCAL_MODEL"] = empty
    deployment.start("worker", "--queues", "ingest")
    deployment.start("api")
    ana = deployment.api()
    ana.ingest("s1", ["the cache is cold", "unrelated words"])
    answer = wait_until(lambda: (found := ana.search("cache"))["results"] and found)
    assert (answer["mode"], answer["vector"]["reason"]) == ("lexical_only", "no_embedder")
    assert previews(answer) == ["the cache is cold"]


def test_role_owner_and_excluded_sessions_narrow_a_search(api):
    ana, bo = api(), api("bo")
    asked, answered, printed, bos = "Which codename did billing get?", "Heron.", "codename=heron", "A codename, at last"
    ana.ingest("s1", [asked, said(answered, kind="assistant_text"), {"kind": "tool_result", "tool_result": printed}])
    bo.ingest("s2", [bos])
    ana.settle()

    def found(caller=ana, **filters):
        return set(previews(caller.search("billing codename", **filters)))

    assert found(role="user") == {asked, bos}
    assert found(role="assistant") == {answered}
    assert found(role="tool") == {printed}
    assert found(owner="me") == found(bo, owner="ana") == {asked, answered, printed}
    assert found(bo, owner="me") == found(exclude_sessions=["s1", "absent"]) == {bos}
    assert found(exclude_sessions=[]) == {asked, answered, printed, bos}
    assert found(owner="nobody") == found(owner="bo", session_uid="s1") == found(role="tool", kinds=["turn"]) == set()
    assert found(session_uid="s1", exclude_sessions=["s1"]) == set()
    assert refusal(ana.search("codename", role="robot")) == "invalid_request"


def test_a_long_phrase_is_found_wherever_its_text_was_cut(api):
    ana, words = api(), [f"step{number}" for number in range(400)]
    ana.ingest("s1", [" ".join(words)])
    ana.settle()
    for first in range(115, 160, 3):
        phrase = " ".join(words[first : first + 25])
        assert words[first] in ana.search(f'"{phrase}"')["results"][0]["preview"]
        assert ana.search(f'"{phrase} step7"')["results"] == []
