import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.passages.analysis import analyse, fold, term_ids
from service.passages.packing import TERM_ID, pack
from service.passages.traits import Trait, traits_of
from service.search.gathering.phrases import Phrases
from service.search.understanding.query import Query
from service.search.understanding.thesaurus import related_terms


@pytest.mark.parametrize(
    ("asked", "said"),
    [("choose", "We chose it"), ("retry", "parseRetryAfter"), ("CAFES", "des Cafés"), ("连接池", "改用连接池来解决")],
)
def test_other_forms_of_a_word_share_its_terms(asked, said):
    assert term_ids(asked)[0] in term_ids(said)


@given(st.text())
def test_any_text_becomes_terms_that_fit_their_column(text):
    assert all(-(2**31) <= term.id < 2**31 for word in analyse(text) for term in word)


@given(st.text(st.characters(codec="utf-8", exclude_characters='"“”'), min_size=1).filter(str.strip))
def test_a_text_satisfies_its_own_quotation(text):
    assert Phrases(Query.parse(f'"{text}"')).start_in(f"before {text} after")
    assert fold(f" {text}\n") == fold(text)


def test_the_thesaurus_is_in_step_with_the_analysis():
    terms = np.array(term_ids("zxqv dogs"), np.int32)
    relatives, stands_for, credits = related_terms(terms)
    assert term_ids("puppy")[0] in relatives
    assert set(stands_for) == {1}
    assert ((credits > 0) & (credits < 1)).all()


@pytest.mark.parametrize(
    ("text", "traits"),
    [
        ("Which one? Tell me.", Trait.QUESTION),
        ("Always use pnpm.", Trait.RULE),
        ("it always fails at /a?b=c", Trait(0)),
        ("we met last week in Oslo", Trait.TIME | Trait.NAME | Trait.EVENT),
    ],
)
def test_traits(text, traits):
    assert traits_of(text) == traits


@given(st.text() | st.text("aB_ .-é\u0338\u0301<连接\u00a0"))
def test_packing_agrees_with_the_analysis(text):
    terms, words = pack(text)
    assert np.frombuffer(terms, TERM_ID).tolist() == term_ids(text)
    assert list(words) == [word[0].id & 0xFF for word in analyse(text)]
