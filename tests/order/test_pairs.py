from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lm3l import InputError, clashes_per_row, count_pairs
from lm3l._numerics.arrays import apply_map
from lm3l.order.fate import control_map, trace_pairs
from lm3l.order.order import Order
from tests import literal
from tests.conftest import sample_dataset

# Comparable, clashing, identical and conflicting; then the first two under the control.
REFERENCE = {
    "era": (72_608, 7_824, 11_163, 8_906, 42_305, 3_252),
    "esl": (83_079, 818, 871, 307, 34_576, 7),
    "lev": (114_512, 3_831, 5_785, 2_817, 18_183, 112),
    "swd": (58_850, 2_586, 4_187, 2_155, 720, 1),
    "balance": (50_000, 0, 0, 0, 10_000, 0),
    "auto_mpg": (30_727, 141, 0, 0, 11_673, 4),
    "boston_housing": (27_968, 442, 0, 0, 1_093, 0),
    "machine_cpu": (10_739, 158, 26, 3, 6_260, 40),
    "windsor_housing": (40_702, 1_278, 20, 10, 0, 0),
    "wisconsin": (133_620, 18, 1_547, 0, 28_244, 5),
    "sacramento": (377_086, 49_247, 159, 93),
}


@pytest.fixture(scope="module", params=["NumPy", "bitsets", "sweep"], autouse=True)
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        most_rows = 2_500 if request.param == "NumPy" else 0
        patch.setattr("lm3l.order.order.MOST_ROWS_UNCOMPILED", most_rows)
        if request.param == "sweep":
            patch.setattr("lm3l.order.order.FEWEST_ROWS_SWEPT", 0)
            patch.setattr("lm3l.order.fate.FEWEST_ROWS_PROVED", 0)
        yield


@pytest.mark.parametrize("name", REFERENCE)
def test_samples_have_the_reference_counts(name):
    data = sample_dataset(name)
    plain = count_pairs(data.X, data.y, data.directions)
    nudged = count_pairs(apply_map(data.X, control_map(data.directions)), data.y, data.directions)
    found = (plain.comparable, plain.clashing, plain.identical, plain.conflicting)
    assert (*found, nudged.comparable, nudged.clashing)[: len(REFERENCE[name])] == REFERENCE[name]


@given(literal.graded_tables() | literal.tables_with_gaps())
def test_counts_agree_with_brute_force(table):
    X, y, directions = table
    assert asdict(count_pairs(X, y, directions)) == literal.pair_counts(X, y, directions)
    clashes = {(a, b) for a, b in literal.ordered_pairs(X, directions) if y[a] < y[b]}
    assert set(map(tuple, Order.of(X, directions).list_clashes(y))) == clashes
    per_row = [sum(row in pair for pair in clashes) for row in range(len(X))]
    assert clashes_per_row(X, y, directions).tolist() == per_row


@pytest.mark.parametrize("n_rows", [63, 64, 65, 511, 512, 513, 1024, 1700, 2300])
@pytest.mark.parametrize("levels", [2, 7, 10**6])
def test_counts_hold_across_word_and_block_edges(n_rows, levels):
    random = np.random.default_rng(n_rows)
    X, y = random.integers(0, levels, (n_rows, 3)), random.integers(0, 4, n_rows)
    at_least = np.all([column[:, None] >= column for column in X.T], axis=0)
    above = at_least & ~at_least.T
    clash = above & (y[:, None] < y)
    counts = count_pairs(X, y)
    assert (counts.comparable, counts.clashing) == (above.sum(), clash.sum())
    assert np.array_equal(clashes_per_row(X, y), clash.sum(axis=0) + clash.sum(axis=1))


@given(literal.graded_tables(), st.integers(0, 99))
def test_fate_under_any_change_agrees_with_brute_force(table, seed):
    X, y, directions = table
    mapped = np.random.default_rng(seed).integers(0, 2, X.shape) + X.round(1)
    before, after = (literal.ordered_pairs(part, directions) for part in (X, mapped))
    fate = trace_pairs(X, mapped, y, directions, count_pairs(X, y, directions))
    assert fate.new_pairs == len(after - before)
    assert fate.clashes_kept == sum(y[a] < y[b] for a, b in before & after)
    assert fate.consistent_lost == sum(y[a] >= y[b] for a, b in before - after)


def test_shares():
    chain = count_pairs([[1], [2], [3], [3]], [0, 2, 1, 2])
    assert (chain.nmi, chain.clash_share) == (1 / 6, 1 / 5)
    apart = count_pairs([[0, 1], [1, 0]], [0, 1])
    assert (apart.nmi, apart.clash_share) == (0, None)
    assert count_pairs([[1]], [0]).nmi == 0


def test_zero_equals_minus_zero():
    counts = count_pairs([[0.0, 0.0], [-0.0, -0.0]], [0, 1], [-1, 0])
    assert (counts.comparable, counts.identical, counts.inseparable) == (0, 1, 1)


def test_names_and_ordered_categories():
    X = pd.DataFrame({"debt": [3, 2, 1], "age": [1, 3, 2]})
    y = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)
    assert count_pairs(X, y, {"debt": -1}).clashing == 0
    assert count_pairs(X, pd.Series(y), {"debt": 1}).clashing == 3


@pytest.mark.parametrize(
    ("y", "directions", "cause"),
    [
        (["a", "b"], None, "ordered=True"),
        (pd.Categorical(["a", "b"]), None, "ordered=True"),
        ([0, np.nan], None, "NaN"),
        ([0, 1], [0, 0], "No feature is monotone"),
        ([0, 1], [1], "one entry for each"),
        ([0, 1], [1, 2], "not `2`"),
        ([0, 1], {"a": 1}, "no column names"),
    ],
)
def test_bad_arguments_name_their_cause(y, directions, cause):
    with pytest.raises(InputError, match=cause):
        count_pairs([[0, 1], [1, 2]], y, directions)


def test_unknown_name_and_infinity_are_refused():
    with pytest.raises(InputError, match="`dept`"):
        count_pairs(pd.DataFrame({"debt": [1, 2]}), [0, 1], {"dept": 1})
    with pytest.raises(ValueError, match="infinity"):
        count_pairs([[np.inf], [0]], [0, 1])


def test_counts_that_differ_only_in_agreement_are_unequal():
    X = [[1, 1], [2, 2], [3, 0]]
    assert count_pairs(X, [0, 1, 1]) != count_pairs(X, [0, 0, 1])
