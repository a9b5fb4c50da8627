import numpy as np
import pandas as pd
import pytest

from lm3l import LM3L, BlockLearner, InputError, clashes_per_row, count_pairs, relabel, suspects
from lm3l.learners.lm3l.keep import keep_curve

SMALL = np.random.default_rng(0).integers(0, 6, (80, 2))
y = np.arange(80) % 3
HUGE = {
    "array": SMALL + np.array([2**53, 0]),
    "negative": SMALL - np.array([2**62, 0]),
    "lists": [[int(first) + 10**30, float(second)] for first, second in SMALL],
    "frame": pd.DataFrame({"a": SMALL[:, 0].astype(np.uint64) + 2**63, "b": SMALL[:, 1] / 2}),
}


@pytest.mark.parametrize("X", HUGE.values(), ids=HUGE)
def test_work_that_needs_only_the_order_is_exact(X):
    assert count_pairs(X, y) == count_pairs(SMALL, y)
    assert count_pairs(X, y, [0, 1]) == count_pairs(SMALL, y, [0, 1])
    assert np.array_equal(clashes_per_row(X, y), clashes_per_row(SMALL, y))
    assert np.array_equal(relabel(X, y), relabel(SMALL, y))


def test_a_gap_among_huge_integers_stays_a_gap():
    X = pd.DataFrame({"a": pd.array([2**60 + 1, None, 2**60], "Int64")})
    assert clashes_per_row(X, [0, 1, 1]).tolist() == [1, 0, 1]


@pytest.mark.filterwarnings("ignore::lm3l.FitWarning")
@pytest.mark.parametrize("X", HUGE.values(), ids=HUGE)
def test_work_that_needs_distances_refuses(X):
    small = pd.DataFrame(SMALL, columns=["a", "b"]) if hasattr(X, "columns") else SMALL
    for learner in (LM3L(max_iter=1), BlockLearner(monotone=LM3L(max_iter=1))):
        with pytest.raises(InputError, match=r"past 2\*\*53"):
            learner.fit(X, y)
        with pytest.raises(InputError, match=r"past 2\*\*53"):
            learner.fit(small, y).transform(X)
    for function in (suspects, keep_curve):
        with pytest.raises(InputError, match=r"past 2\*\*53"):
            function(X, y)


@pytest.mark.filterwarnings("ignore::lm3l.FitWarning")
def test_huge_floats_and_free_columns_are_taken_as_before():
    assert LM3L(max_iter=1).fit_transform(SMALL * 1e17, y).shape == SMALL.shape
    assert LM3L([0, 1], max_iter=1).fit_transform(HUGE["array"], y).shape == SMALL.shape
