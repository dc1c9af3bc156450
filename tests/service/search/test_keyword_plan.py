import math
import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from service.search.analysis import Term
from service.search.keyword_plan import MOST_CLAUSES, plan_keywords
from service.search.scope import Scope

PASSAGES, ROWS, ENTRIES = 200_000, 1000, 15_000


def clauses(frequencies):
    terms = [Term(index, "word", False) for index in range(len(frequencies))]
    planned = plan_keywords(Scope([1], "", PASSAGES, 10, terms, np.array(frequencies, np.int64), None), ROWS, ENTRIES)
    return [set(map(int, clause.split(" & "))) for clause in re.findall(r"\(([^()]+)\)", planned)]


def test_a_rare_term_stands_alone_and_common_ones_only_together():
    assert clauses([5000, 3, 0, 6000]) == [{1}, {0, 3}]


@given(st.lists(st.integers(0, 20) | st.integers(0, PASSAGES), max_size=32).filter(any))
def test_a_plan_is_small_but_never_empty(frequencies):
    planned = clauses(frequencies)
    expected = sum(PASSAGES * math.prod(frequencies[term] / PASSAGES for term in clause) for clause in planned)
    assert 0 < len(planned) <= MOST_CLAUSES
    assert len(planned) <= 1 or expected <= ROWS * 1.001
