import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.index.gist import gist


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("The build is not green, and Ana's fix didn't help.", "build not green Ana fix didn't help"),
        ("Why did we drop **Redis**?", "Why we drop Redis?"),
        ("call a.to_list() in src/the/is.py:12", "call a.to_list() in src/the/is.py:12"),
        ("東京の天気。", "東京の天気。"),
        ("so be it", "so be it"),
    ],
)
def test_only_filler_goes(text, kept):
    assert gist(text).split() == kept.split()


@given(st.text(st.sampled_from("a the.,*'s \n"), min_size=1))
def test_something_is_always_left_to_embed(text):
    assert 0 < len(gist(text)) <= len(text)
