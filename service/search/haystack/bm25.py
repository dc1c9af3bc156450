"""BM25, the usual score for keywords: a term's rarity, times what its occurrences in a passage are worth."""

import numpy as np
from numpy.typing import NDArray

SATURATION, LENGTH_PENALTY = 1.2, 0.5  # k1 and b


def rarity(frequencies: NDArray[np.integer], passages: int) -> NDArray[np.float64]:
    """Each term's inverse document frequency."""
    return np.log1p((np.maximum(passages - frequencies, 0) + 0.5) / (frequencies + 0.5))


def saturated(counts: NDArray[np.number], length: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each further occurrence adds less, and all count for less in a long passage. A `length` of 1 is the mean."""
    return np.asarray(
        counts * (SATURATION + 1) / (counts + SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * length))
    )
