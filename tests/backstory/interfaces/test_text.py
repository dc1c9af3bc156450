import shlex
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backstory.cli.daily.matches import EXCERPT_CHARS, excerpt, matches
from backstory.cli.daily.terminal import plain, quoted
from backstory.presenting.citations import THE_END, format_citation, parse_citation

ids = st.text(st.sampled_from("@:%-~/ '$1") | st.characters(codec="utf-8"), min_size=1)


@given(ids, ids, st.integers(1, 10**6), st.sampled_from([0, 7, THE_END]))
def test_a_citation_is_one_shell_word_that_reads_back(session, generation, first, more):
    citation = {
        "session_uid": session,
        "source_generation": generation,
        "first_sequence": first,
        "last_sequence": min(first + more, THE_END),
    }
    word = format_citation(citation)
    assert parse_citation(word) == citation
    assert shlex.quote(word.replace("~", "x")) == word.replace("~", "x")
    assert word[0] not in "-~"


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\u202e\u2028")))
def test_stored_text_can_neither_drive_a_terminal_nor_pass_for_a_heading(text):
    assert all(unicodedata.category(each) != "Cc" or each in "\n\t" for each in plain(text))
    assert "\u202e" not in plain(text)
    assert all(line.startswith("    ") for line in quoted(text).splitlines() if line)


@pytest.mark.parametrize(
    ("text", "terms", "words"),
    [
        ("parseRetryAfter retries, in a country", ["retry", "parsed"], ["parse", "Retry", "retries"]),
        ("我们决定改用连接池", ["连接", "池"], ["连接", "池"]),
        ("HTTPServer in net_http.py", ["http"], ["HTTP", "http"]),
    ],
)
def test_matches_are_found_by_stem_and_inside_identifiers(text, terms, words):
    assert [text[start:end] for start, end in matches(text, terms)] == words


@given(st.integers(0, 300), st.sampled_from([" ", "\n"]))
@example(57, " ")  # the word begins just before the end of the opening
def test_an_excerpt_is_short_and_holds_the_match(before, gap):
    shown = excerpt(gap.join(["filler"] * before + ["needle"] + ["filler"] * 100), ["needle"])
    assert "needle" in shown
    assert len(shown) <= EXCERPT_CHARS + 2
