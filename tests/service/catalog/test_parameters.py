import psycopg
from hypothesis import given
from hypothesis import strategies as st

from service.catalog.parameters import text_array

TEXTS = st.lists(st.sampled_from(["NULL", "*", '"', "\\", ",", "{", "}", " ", "'", "\n", "池"])).map("".join)


def test_postgres_reads_a_literal_as_exactly_its_texts(stack):
    with psycopg.connect(stack.catalog_url) as connection:

        @given(st.lists(TEXTS))
        def check(texts):
            assert connection.execute("SELECT %s::text[]", [text_array(texts)]).fetchone() == (texts,)

        check()
