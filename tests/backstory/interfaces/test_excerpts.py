from hypothesis import given
from hypothesis import strategies as st

from backstory.presenting.excerpts import telling_sentences

FILLER = "Nothing of note was seen in that module. " * 10


def test_the_sentence_that_names_the_subject_is_shown_with_the_one_that_follows():
    text = f"{FILLER}The uploads timed out. The proxy buffered them. {FILLER}"
    assert telling_sentences(text, ["upload"], 60) == "… The uploads timed out. The proxy buffered them. …"


@given(st.lists(st.sampled_from(["heron ", "word. ", "\n\n", "x" * 150, "池。"]), min_size=1), st.integers(20, 300))
def test_an_excerpt_is_never_empty_and_keeps_to_its_room(parts, chars):
    text = f"heron {''.join(parts)}".strip()
    shown = telling_sentences(text, ["heron"], chars)
    assert "heron" in shown
    assert len("".join(shown.replace("…", "").split())) <= chars
