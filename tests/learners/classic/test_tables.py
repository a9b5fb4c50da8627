"""What the learners make of plain, awkward and large tables."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from lm3l import LFDA, MLKR, FitWarning, InputError
from lm3l.core.errors import collecting_notices
from lm3l.core.progress import Cancelled, watching
from lm3l.learners.classic import nca
from tests.learners.classic.shared import NAMES, PAIR_LEARNERS, make, toy_table

pytestmark = pytest.mark.filterwarnings("error")
X, y = toy_table()
CLASS_LEARNERS = [name for name in NAMES if name != "MLKR"]


@pytest.mark.parametrize("name", NAMES)
def test_informative_direction_is_recovered(name):
    rows, classes = toy_table(rows=150, features=5)
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0]
    metric = make(name).fit(rows @ turn, classes).get_mahalanobis_matrix()
    values, vectors = np.linalg.eigh(metric)
    assert abs(vectors[:, -1] @ turn[0]) > 0.95
    assert values[-1] > 3 * values[-2]


def test_mlkr_follows_a_continuous_target():
    reach = np.linalg.norm(MLKR().fit(X, np.sin(X[:, 1]) - 5).components_, axis=0)
    assert reach[1] > 5 * max(reach[0], reach[2])


def test_mlkr_takes_words_only_with_an_order():
    words = np.array(["low", "middle", "high"])
    ordered = pd.Categorical(words[y], words, ordered=True)
    assert np.array_equal(MLKR().fit(X, ordered).components_, MLKR().fit(X, y).components_)
    with pytest.raises(InputError, match="numeric or an ordered"):
        MLKR().fit(X, words[y])


@pytest.mark.parametrize("name", CLASS_LEARNERS)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_string_labels(name, wrap):
    words = wrap([("cat", "dog", "eel")[label] for label in y])
    assert np.array_equal(make(name).fit(X, words).components_, make(name).fit(X, y).components_)


@pytest.mark.parametrize("name", PAIR_LEARNERS)
def test_rows_with_negative_labels_are_left_out(name):
    start = {"init" if name == "MMC" else "prior": "covariance"}
    padded = np.vstack([100 * X[:6], X]), np.r_[-1, -1, -1, -2, -2, -2, y]
    assert np.array_equal(
        make(name, **start).fit(*padded).components_, make(name, **start).fit(X, y).components_
    )


@pytest.mark.parametrize("kind", ["weighted", "orthonormalized", "plain"])
def test_lfda_signs_do_not_depend_on_the_order_of_rows(kind):
    forward, backward = (
        LFDA(embedding_type=kind).fit(X[::step], y[::step]).components_ for step in (1, -1)
    )
    assert np.allclose(forward, backward)
    assert (forward.max(axis=1) > -forward.min(axis=1)).all()


AWKWARD = {
    "classes of one and two rows": (X, np.r_[3, 4, 4, y[3:]]),
    "duplicate rows": (np.repeat(X[:6], 10, axis=0), np.repeat(y[:6], 10)),
    "each class a single point": (np.tile(X[:3], (20, 1)), y),
    "equal rows in different classes": (np.repeat(X[:5], 12, axis=0), y),
    "collinear columns": (np.c_[X, X[:, 0], X[:, 1] - 2 * X[:, 2]], y),
    "constant column": (np.c_[X, np.full(len(X), 0.1)], y),
    "single feature": (X[:, :1], y),
    "more features than rows": toy_table(rows=9, features=20),
    "three rows": (X[:3], np.array([0, 0, 1])),
    "mostly unique labels": (X, np.r_[np.arange(3, 43), y[40:]]),
    "mixed units": (X * [1e-6, 1, 1e6], y),
    "far from the origin": (X + 1e9, y),
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_table_gives_a_finite_map_that_parts_rows(name, case):
    rows, classes = AWKWARD[case]
    with collecting_notices():
        learner = make(name).fit(rows, classes)
    assert learner.components_.shape == (rows.shape[1], rows.shape[1])
    assert np.isfinite(learner.components_).all()
    if case != "equal rows in different classes":  # There the labels say nothing.
        assert np.ptp(learner.transform(rows), axis=0).max() > 0


@pytest.mark.parametrize("name", NAMES)
def test_equal_rows_only(name):
    rows = np.full_like(X, 0.1)
    if name in ("MMC", "ITML"):
        with pytest.raises(InputError, match=r"distance zero|all alike"):
            make(name).fit(rows, y)
    else:
        assert np.isfinite(make(name).fit(rows, y).components_).all()


@pytest.mark.parametrize("name", ["LFDA", "MMC"])
def test_constant_column_gets_no_weight(name):
    assert not make(name).fit(*AWKWARD["constant column"]).components_[:, -1].any()


def test_small_classes_are_told_of():
    with pytest.warns(FitWarning, match="fewer than 3 neighbours in 2 classes"):
        make("LMNN").fit(*AWKWARD["classes of one and two rows"])


@pytest.mark.parametrize("name", ["ITML", "LSML"])
def test_singular_covariance_is_no_prior(name):
    with pytest.raises(InputError, match="constant or collinear"):
        make(name, prior="covariance").fit(*AWKWARD["collinear columns"])


@pytest.mark.parametrize("name", CLASS_LEARNERS)
@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, np.zeros(len(X)), "only one class"),
        (X, X[:, 0] + 10, "use MLKR"),
        (X, np.r_[np.nan, y[1:]], "missing"),
        (X, np.c_[y, y], "one value for each row"),
        (X * 1e200, y, "too large"),
    ],
)
def test_refusals(name, rows, labels, message):
    with pytest.raises(InputError, match=message):
        make(name).fit(rows, labels)


def test_nca_refuses_above_its_stated_size():
    with pytest.raises(InputError, match="at most 5,000 rows"):
        make("NCA").fit(*toy_table(rows=nca.MOST_ROWS + 1))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "NCA"])
def test_no_array_of_all_pairs_is_held(name):
    rows, classes = toy_table(rows=5000)
    learner = make(name, **({} if name == "LFDA" else {"max_iter": 1}))
    learner.fit(X, y)  # Compiling allocates too.
    tracemalloc.start()
    try:
        learner.fit(rows, classes)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(rows) ** 2  # Less than even a byte a pair.


@pytest.mark.parametrize("name", NAMES)
def test_progress_rises_and_a_listener_can_stop_the_fit(name):
    fractions = []
    with watching(lambda label, fraction: fractions.append(fraction)):
        make(name).fit(X, y)
    assert np.diff(fractions).min() > -1e-12
    assert 0 < fractions[-1] < 1 + 1e-12

    def stop_once_under_way(label, fraction):
        if 0 < fraction < 1:
            raise Cancelled

    with pytest.raises(Cancelled), watching(stop_once_under_way):
        make(name).fit(X, y)
