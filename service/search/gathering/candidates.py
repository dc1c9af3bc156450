"""What gathering hands to ranking."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.search.gathering.matching import Matches
from service.search.gathering.nearness import Nearness
from service.search.haystack.table import PassageTable


@dataclass(frozen=True)
class Candidates:
    """Each part has a row for each passage, in the same order."""

    table: PassageTable
    matches: Matches  # by words
    nearness: Nearness  # by meaning
    may_be_hit: NDArray[np.bool_]  # the others are here only because they bear on their neighbours' scores
