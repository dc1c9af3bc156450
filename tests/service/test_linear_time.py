"""Whatever reads a user's text takes any text, in a time that grows no faster than the text does."""

import unicodedata
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.foundation.normal_forms import normalise
from service.memories.entities import entities_of
from service.memories.sameness import keys_of
from service.passages.analysis import analyse, fold
from service.search.understanding.query import Query
from tests.support.timing import takes_linear_time

READERS = [analyse, fold, Query.parse, entities_of, keys_of]
# Repeated, each is hard for some pattern. The last two are marks that normalisation has to sort.
UNITS = ["a", "aB", "A", "a_", "_", "a/", "a.", "-", '"', "` ", "1,", "\n ", "连", "\u0301\u0323", "\u0f73"]


@pytest.mark.parametrize("read", READERS)
def test_repetitive_text_takes_linear_time(read):
    for unit in UNITS:
        assert takes_linear_time(lambda count, unit=unit: partial(read, f"a{unit * count}!"), 500, 16), ascii(unit)


@given(st.lists(st.sampled_from(UNITS) | st.text(max_size=5), max_size=40).map("".join))
def test_any_text_is_read(text):
    assert all(entity in text for entity in entities_of(text))
    assert all(word and word[0].word for word in analyse(text))
    assert keys_of(text) == keys_of(f" {text} ")


@given(st.text(max_size=29), st.sampled_from(["NFC", "NFKD"]))
def test_ordinary_text_is_normalised_as_unicode_says(text, form):
    assert normalise(form, text) == unicodedata.normalize(form, text)
