import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.passages.cutting import LEAST_OVERLAP, PIECE_CHARS, cut, pieces_to_index
from service.passages.voices import Voice
from tests.support.answers import previews

PARTS = ["word ", "a sentence. ", "\n\n", "x" * 700, " " * 900, "池"]


def passing(count):
    return "".join(f"tests/test_{number}.py::test_it PASSED\n" for number in range(count))


@given(st.lists(st.sampled_from(PARTS), max_size=60))
def test_every_short_stretch_of_a_text_lies_whole_in_some_piece(parts):
    text = "".join(part.replace("word", f"word{number}") for number, part in enumerate(parts))
    pieces = list(cut(text))
    assert all(0 < len(piece) <= PIECE_CHARS for piece in pieces)
    for stretch in {text[start : start + LEAST_OVERLAP].strip() for start in range(len(text))} - {""}:
        assert any(stretch in piece for piece in pieces)


@pytest.mark.parametrize(
    "failure",
    [
        "FAILED test_x",
        "--- FAIL: TestX",
        "KeyError: 'x'",
        "error[E0308]: types",
        "a.ts(1,2): error TS2322: no",
        "✕ adds",
    ],
)
def test_a_long_log_keeps_its_ends_and_its_failures(failure):
    log = f"began\n{passing(900)}{failure}\n{passing(900)}ended"
    pieces = [piece.text for piece in pieces_to_index(log, Voice.TOOL_RESULT)]
    assert pieces[0].startswith("began")
    assert pieces[-1].endswith("ended")
    assert any(failure in piece for piece in pieces)
    assert len(pieces) <= 6


def test_the_middle_of_a_plan_or_an_output_and_a_phrase_across_a_cut_are_found(api):
    ana = api()
    steps = "Update the module and run its tests. " * 200
    plan = {"plan": f"{steps}We chose Memcached. {steps}"}
    ana.ingest("plan", [{"kind": "tool_call", "tool_name": "ExitPlanMode", "tool_input": plan}])
    ana.ingest("output", [{"kind": "tool_result", "tool_result": f"{passing(100)}skipped test_refund\n{passing(50)}"}])
    ana.ingest("prose", [" ".join(f"Sentence {number} ends here." for number in range(90))])
    ana.settle()
    assert "Memcached" in previews(ana.search("Memcached"))[0]
    assert "test_refund" in previews(ana.search("test_refund"))[0]
    for number in range(30, 50):
        phrase = f"{number} ends here. Sentence {number + 1}"
        assert phrase in previews(ana.search(f'"{phrase}"'))[0]
