import random

import pytest

from service.passages.genres import Genre
from service.sessions.splitting import Splitter
from tests.support.answers import previews

_PASSAGES = """
SELECT place % (1::int8 << 33), sequence, piece, turn, voice, genre, traits, text FROM passages
WHERE session_id = (SELECT id FROM sessions WHERE corpus = %s AND uid = %s) ORDER BY sequence, piece
""".replace("place %", "place %%")


def says(role, text):
    return {"kind": f"{role}_text", "text": text}


def used(tool, arguments, result, call_id, **fields):
    return [
        {"kind": "tool_call", "tool_name": tool, "tool_input": arguments, "tool_use_id": call_id},
        {"kind": "tool_result", "tool_result": result, "tool_use_id": call_id, **fields},
    ]


WORK = [
    says("user", "Make the export stream."),
    says("assistant", "Let me read it first."),
    *used("Read", {"file_path": "/srv/shop/export.py"}, "def export(): return list(rows)", "1"),
    *used("ExitPlanMode", {"plan": "# Stream the export\nYield each row."}, "Approved.", "2"),
    *used("Edit", {"file_path": "/srv/shop/export.py", "old_string": "list(rows)", "new_string": "rows"}, "Done.", "3"),
    says("assistant", "The list was what used the memory."),
    *used(
        "Bash", {"command": "pytest -x", "description": "Run the tests", "timeout": 9}, "1 failed", "4", is_error=True
    ),
    *used("Bash", {"command": "pytest"}, "7 passed", "5"),
    says("assistant", "It streams."),
    says("user", "Thanks."),
    says("assistant", "You are welcome."),
]


def split(records):
    events = [
        {"sequence": sequence, "record": record, "event_id": "e", "said_at": None, "source_id": 1}
        for sequence, record in enumerate(records, 1)
    ]
    return Splitter(1).split(events)


def test_each_record_is_worded_and_embedded_by_the_part_that_it_plays():
    assert [(each.genre, each.needs_vector, each.text) for each in split(WORK)] == [
        (Genre.MESSAGE, True, "Make the export stream."),
        (Genre.REMARK, False, "Let me read it first."),
        (Genre.READING, False, "Read\nfile_path: /srv/shop/export.py"),
        (Genre.READING, False, "def export(): return list(rows)"),
        (Genre.PLAN, True, "# Stream the export\nYield each row."),
        (Genre.ROUTINE, False, "Approved."),
        (Genre.EDIT, False, "Edit /srv/shop/export.py\nrows\nold_string: list(rows)"),
        (Genre.ROUTINE, False, "Done."),
        (Genre.REMARK, True, "The list was what used the memory."),
        (Genre.COMMAND, True, "Run the tests\npytest -x"),
        (Genre.FAILURE, True, "$ pytest -x\n1 failed"),
        (Genre.COMMAND, True, "pytest"),
        (Genre.OUTPUT, False, "$ pytest\n7 passed"),
        (Genre.OUTCOME, True, "It streams."),
        (Genre.MESSAGE, True, "Thanks."),
        (Genre.MESSAGE, True, "You are welcome."),
    ]


@pytest.mark.parametrize(
    "given", [None, 7, "canary", ["canary"], {"command": 7, "file_path": [], "plan": {"canary": 1}}]
)
@pytest.mark.parametrize("tool", ["Bash", "Edit", "ExitPlanMode", "apply_patch", None, {"name": 1}])
def test_a_call_of_any_shape_keeps_its_words(tool, given):
    texts = " ".join(each.text for each in split(used(tool, given, {"text": "heron"}, [])))
    assert "heron" in texts
    assert ("canary" in texts) == ("canary" in str(given))


def test_passages_are_the_same_however_the_records_were_batched_or_ordered(api, stack, corpus):
    ana, rng, records = api(), random.Random(0), [WORK[0] | {"automated": True}, *WORK[1:], *WORK]
    ana.ingest("whole", records)
    for name, size in (("singly", 1), ("in threes", 3), ("shuffled", 5)):
        starts = list(range(0, len(records), size))
        for start in rng.sample(starts, len(starts)) if name == "shuffled" else starts:
            ana.ingest(name, records[start : start + size], start=start + 1)
            ana.wait_for_queue("ingest") if name == "shuffled" else None
    ana.settle()
    expected = stack.sql(_PASSAGES, [corpus, "whole"])
    assert len(expected) == len(records)
    for name in ("singly", "in threes", "shuffled"):
        assert stack.sql(_PASSAGES, [corpus, name]) == expected


def test_what_has_no_vector_is_found_by_its_words_and_counts_as_embedded(api):
    ana = api()
    ana.ingest("s1", [*WORK, *used("Read", {"file_path": "a.sql"}, "CREATE TABLE refunds (cents bigint)", "6")])
    ana.settle()
    assert previews(ana.search("refunds table"))[0].startswith("CREATE TABLE")
    assert previews(ana.search("who invented the periodic table of chemical elements")) == []
    assert previews(ana.search("how did we run the tests"))[0] == "Run the tests\npytest -x"
    totals = ana.get("/v2/overview").json()["totals"]
    assert totals["embedded"] == totals["passages"] == len(WORK) + 2
