"""Turning a tally of votes, one column per class rank, into a class."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers

_ROUNDING = 1e-12


def median_vote(tally: Floats) -> Integers:
    """The lower median."""
    running = tally.cumsum(axis=1)
    reached: np.ndarray = running >= running[:, -1:] * (0.5 - _ROUNDING)
    return reached.argmax(axis=1)


def majority_vote(tally: Floats) -> Integers:
    """The most voted class. A tie goes to the one nearest the median, then to the lower."""
    leads = tally == tally.max(axis=1, keepdims=True)
    from_median = np.abs(np.arange(tally.shape[1]) - median_vote(tally)[:, None])
    return np.where(leads, from_median, tally.shape[1]).argmin(axis=1)
