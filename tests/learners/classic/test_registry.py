from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lm3l
from lm3l._numerics.arrays import sample_rows
from lm3l.learners.registry import CLASSIC_LEARNERS
from lm3l.model.training import classic_map
from tests.learners.classic.shared import NAMES, make, toy_table

pytestmark = pytest.mark.filterwarnings("error")
X, y = toy_table()


@given(st.lists(st.integers(1, 80), min_size=1, max_size=6), st.integers(1, 200))
def test_sample_is_sorted_stratified_and_keeps_rare_classes(sizes, most_rows):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = sample_rows(labels, most_rows, seed=0)
    counts = np.bincount(labels[rows], minlength=len(sizes))
    assert len(rows) == min(most_rows, len(labels))
    assert (np.diff(rows) > 0).all()
    assert np.abs(counts - np.multiply(sizes, len(rows) / len(labels))).max() <= 2 * len(sizes)
    if most_rows >= 2 * len(sizes):
        assert (counts >= np.minimum(sizes, 2)).all()


def test_seed_decides_the_sample():
    first, again, other = (sample_rows(y, 20, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", NAMES)
def test_repr_rebuilds_the_learner(name):
    learner = CLASSIC_LEARNERS[name].make(7)
    kind = type(learner).__name__
    assert eval(repr(learner), {kind: getattr(lm3l, kind)}).get_params() == learner.get_params()


@pytest.mark.parametrize("name", NAMES)
def test_threads_get_the_map_of_a_plain_fit(name):
    with ThreadPoolExecutor(2) as pool:
        maps = list(pool.map(lambda _: classic_map(name, X, y, 0), range(2)))
    for components, notices in maps:
        assert np.array_equal(components, make(name).fit(X, y).components_)
        assert notices == ()


@pytest.mark.parametrize("name", NAMES)
def test_large_table_is_sampled_with_a_notice(name, monkeypatch):
    monkeypatch.setitem(CLASSIC_LEARNERS, name, replace(CLASSIC_LEARNERS[name], most_rows=30))
    (components, notices), rows = classic_map(name, X, y, 0), sample_rows(y, 30, 0)
    assert np.array_equal(components, make(name).fit(X[rows], y[rows]).components_)
    assert notices == (f"{name} was fitted on a sample of 30 of the 60 rows.",)


def test_notices_come_back_instead_of_warnings():
    mostly_unique = np.r_[np.arange(3, 43), y[40:]]
    assert "in 40 classes" in classic_map("LMNN", X, mostly_unique, 0)[1][0]
    assert "left out 40 rows" in classic_map("NCA", X, mostly_unique, 0)[1][0]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("table", [(X[:1], y[:1]), (X * np.nan, y), (X[:, :0], y)])
def test_unusable_table_raises_input_error(name, table):
    with pytest.raises(lm3l.InputError, match=f"{name} could not be fitted"):
        classic_map(name, *table, 0)
