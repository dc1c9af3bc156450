"""A signal is a column of numbers of about unit size, with one number for each passage."""

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.floating]
Signals = dict[str, NDArray[np.floating] | NDArray[np.bool_]]


def share_of_best(scores: Column) -> Column:
    """Scale the scores so that the best is 1. A shortlist that holds the best then scales as the whole would."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9))


def best_in_group(groups: NDArray[np.intp], scores: Column) -> Column:
    """For each passage, the best score in its group, such as its session. Groups are numbered from 0."""
    best = np.zeros_like(scores)
    np.maximum.at(best, groups, scores)
    return best[groups]
