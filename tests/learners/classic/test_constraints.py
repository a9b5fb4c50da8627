from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lm3l import Constraints, FitWarning, positive_negative_pairs


def unordered(first, second):
    return sorted(map(tuple, np.sort([first, second], axis=0).T.tolist()))


@pytest.mark.filterwarnings("ignore::lm3l.FitWarning")
@given(st.lists(st.integers(-2, 3), max_size=14), st.integers(1, 60), st.booleans())
def test_pairs_are_distinct_true_and_as_many_as_can_be(y, wanted, same_length):
    known = [row for row, label in enumerate(y) if label >= 0]
    similar = {(i, j) for i, j in combinations(known, 2) if y[i] == y[j]}
    dissimilar = set(combinations(known, 2)) - similar
    most = min(wanted, len(similar), len(dissimilar)) if same_length else wanted

    a, b, c, d = positive_negative_pairs(y, wanted, same_length, random_state=0)
    for drawn, possible in ((unordered(a, b), similar), (unordered(c, d), dissimilar)):
        assert set(drawn) <= possible
        assert len(set(drawn)) == len(drawn) == min(most, len(possible))


def test_every_pair_is_as_likely():
    random, y = np.random.RandomState(0), [0, 1, 0, 0, 1, 2]
    draws = [positive_negative_pairs(y, 2, random_state=random) for _ in range(1000)]
    for side, possible in ((slice(0, 2), 4), (slice(2, 4), 11)):
        counts = Counter(pair for pairs in draws for pair in unordered(*pairs[side]))
        assert list(counts.values()) == pytest.approx([2000 / possible] * possible, rel=0.2)


def test_seed_decides_the_draw():
    y = np.arange(50) % 4
    first, again, other = (positive_negative_pairs(y, 20, random_state=s) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(Constraints(y).positive_negative_pairs(20, random_state=1), first)


def test_shortfall_is_told_and_a_word_is_never_unknown():
    with pytest.warns(FitWarning, match="1 pair within classes and 2 across"):
        pairs = positive_negative_pairs(["-1", "dog", "-1"], 5)
    assert unordered(pairs.a, pairs.b) == [(0, 2)]


def test_rare_pairs_are_found_among_billions():
    y = np.r_[np.zeros(200_000), 1]
    pairs = positive_negative_pairs(y, 100, random_state=0)
    assert len(pairs.c) == 100
    assert (np.maximum(pairs.c, pairs.d) == len(y) - 1).all()
