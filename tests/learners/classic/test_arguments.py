"""Calls that are written for metric-learn 0.7.0."""

import inspect
import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning

from lm3l import InputError, positive_negative_pairs
from tests.learners.classic.shared import NAMES, PAIR_LEARNERS, make, toy_table

X, y = toy_table()
METRIC = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 3]])
SIGNATURES = {
    "LMNN": "init='auto' n_neighbors=3 min_iter=50 max_iter=1000 learn_rate=1e-07 "
    "regularization=0.5 convergence_tol=0.001 verbose=False preprocessor=None "
    "n_components=None random_state=None k='deprecated'",
    "NCA": "init='auto' n_components=None max_iter=100 tol=None verbose=False "
    "preprocessor=None random_state=None",
    "LFDA": "n_components=None k=None embedding_type='weighted' preprocessor=None",
    "MLKR": "n_components=None init='auto' tol=None max_iter=1000 verbose=False "
    "preprocessor=None random_state=None",
    "MMC": "max_iter=100 max_proj=10000 tol=1e-06 n_constraints=None init='identity' "
    "diagonal=False diagonal_c=1.0 verbose=False preprocessor=None random_state=None "
    "num_constraints='deprecated' convergence_threshold='deprecated'",
    "ITML": "gamma=1.0 max_iter=1000 tol=0.001 n_constraints=None prior='identity' "
    "verbose=False preprocessor=None random_state=None num_constraints='deprecated' "
    "convergence_threshold='deprecated'",
    "LSML": "tol=0.001 max_iter=1000 prior='identity' n_constraints=None weights=None "
    "verbose=False preprocessor=None random_state=None num_constraints='deprecated'",
}
ATTRIBUTES = {
    "LMNN": {"n_iter_", "labels_"},
    "NCA": {"n_iter_"},
    "LFDA": set(),
    "MLKR": {"n_iter_"},
    "MMC": {"n_iter_", "A_", "converged_"},
    "ITML": {"n_iter_", "bounds_"},
    "LSML": {"n_iter_", "w_"},
}


@pytest.mark.parametrize("name", NAMES)
def test_arguments_and_fitted_attributes_are_metric_learns(name):
    learner = make(name).fit(X, y)
    arguments = inspect.signature(type(learner)).parameters.values()
    assert " ".join(f"{each.name}={each.default!r}" for each in arguments) == SIGNATURES[name]
    assert ATTRIBUTES[name] <= set(vars(learner))


@pytest.mark.parametrize(
    ("name", "old", "new", "value"),
    [
        ("LMNN", "k", "n_neighbors", 5),
        ("MMC", "convergence_threshold", "tol", 0.1),
        ("ITML", "convergence_threshold", "tol", 0.1),
        *((name, "num_constraints", "n_constraints", 30) for name in PAIR_LEARNERS),
    ],
)
def test_old_name_works_with_a_warning(name, old, new, value):
    with pytest.warns(FutureWarning, match=f"{old} has been renamed to {new}"):
        found = clone(make(name, **{old: value})).fit(X, y).components_
    assert np.array_equal(found, make(name, **{new: value}).fit(X, y).components_)
    assert not np.array_equal(found, make(name).fit(X, y).components_)


@pytest.mark.parametrize("name", ["LMNN", "NCA", "LFDA", "MLKR"])
def test_n_components(name):
    learner = make(name, n_components=2).set_output(transform="pandas")
    assert list(learner.fit_transform(X, y)) == [f"{name.lower()}0", f"{name.lower()}1"]


def start_of(name, **arguments):
    return make(name, max_iter=0, **arguments).fit(X, y).components_


def are_parallel(first, second):
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.allclose(np.abs(np.sum(first * second, axis=1)), lengths)


@pytest.mark.parametrize("name", ["LMNN", "NCA", "MLKR"])
def test_initial_maps(name):
    principal = PCA(2).fit(X).components_
    discriminant = LinearDiscriminantAnalysis().fit(X, y).scalings_.T
    assert np.array_equal(start_of(name), np.eye(3))
    assert np.array_equal(start_of(name, init="identity", n_components=2), np.eye(2, 3))
    assert np.array_equal(start_of(name, init=METRIC[:2]), METRIC[:2])
    assert np.array_equal(start_of(name, init="random"), np.random.RandomState(0).randn(3, 3))
    assert are_parallel(start_of(name, init="pca", n_components=2), principal)
    assert are_parallel(
        start_of(name, n_components=2), principal if name == "MLKR" else discriminant
    )


@pytest.mark.parametrize("name", PAIR_LEARNERS)
@pytest.mark.parametrize(
    ("choice", "expected"),
    [("identity", np.eye(3)), ("covariance", np.linalg.inv(np.cov(X.T))), (METRIC, METRIC)],
)
def test_initial_metrics(name, choice, expected):
    L = start_of(name, **{"init" if name == "MMC" else "prior": choice})
    scale = np.trace(expected) / np.sum(L**2) if name == "MMC" else 1  # MMC has a budget.
    assert np.allclose(L.T @ L * scale, expected)


@pytest.mark.parametrize(
    ("name", "argument"),
    [("LMNN", "init"), ("NCA", "init"), ("MMC", "init"), ("ITML", "prior"), ("LSML", "prior")],
)
def test_start_may_be_random_and_a_given_one_is_left_alone(name, argument):
    given = METRIC.copy()
    drawn, chosen = (make(name, **{argument: start}).fit(X, y) for start in ("random", given))
    assert np.array_equal(given, METRIC)
    assert np.array_equal(drawn.components_, clone(drawn).fit(X, y).components_)
    assert not np.array_equal(drawn.components_, chosen.components_)


def test_itml_bounds():
    assert np.allclose(make("ITML").fit(X, y).bounds_, np.percentile(pdist(X), [5, 95]))
    assert np.isfinite(make("ITML").fit(X, y, bounds=[0, 3]).components_).all()
    for bounds in ([1], [-1, 2], [0, 0], [1, np.nan], "wide"):
        with pytest.raises(InputError, match="bounds"):
            make("ITML").fit(X, y, bounds=bounds)


def test_itml_meets_its_bounds_when_slack_is_forbidden():
    learner = make("ITML", gamma=np.inf, n_constraints=2, tol=1e-12).fit(X, y, bounds=(2, 9))
    a, b, c, d = positive_negative_pairs(y, 2, random_state=0)
    assert learner.pair_distance(np.stack([X[a], X[b]], axis=1)).max() ** 2 < 2 + 1e-6
    assert learner.pair_distance(np.stack([X[c], X[d]], axis=1)).min() ** 2 > 9 - 1e-6


def test_lmnn_runs_min_iter_before_it_may_settle():
    assert make("LMNN", min_iter=7, convergence_tol=1e9).fit(X, y).n_iter_ == 7


@pytest.mark.parametrize("name", [name for name in NAMES if name != "LFDA"])
def test_only_verbose_fits_print(name, capsys):
    make(name).fit(X, y)
    assert capsys.readouterr().out == ""
    make(name, verbose=True).fit(X, y)
    assert "iteration" in capsys.readouterr().out.lower()


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("LMNN", "n_neighbors", 0),
        ("LMNN", "regularization", 1.5),
        ("LMNN", "init", np.eye(2)),
        ("LMNN", "init", np.ones((4, 3))),
        ("NCA", "n_components", 4),
        ("NCA", "max_iter", 2.5),
        ("MLKR", "init", "lda"),
        ("MLKR", "tol", np.nan),
        ("LFDA", "embedding_type", "raw"),
        ("LFDA", "k", 0),
        ("MMC", "init", -METRIC),
        ("MMC", "init", np.triu(METRIC)),
        ("MMC", "n_constraints", 0),
        ("ITML", "gamma", 0),
        ("ITML", "prior", np.ones((3, 3))),
        ("ITML", "prior", "pca"),
        ("LSML", "prior", None),
        ("LSML", "weights", [1, 2]),
        ("LSML", "weights", np.zeros(180)),
    ],
)
def test_bad_argument_is_named(name, argument, value):
    with pytest.raises(InputError, match=argument):
        make(name, **{argument: value}).fit(X, y)


@pytest.mark.parametrize("name", NAMES)
def test_score_pairs_gives_distances(name):
    learner = make(name).fit(X, y)
    with pytest.warns(FutureWarning, match="pair_distance"):
        assert learner.score_pairs([X[:2]]) == pytest.approx(pdist(learner.transform(X[:2])))


@pytest.mark.parametrize("name", ["MLKR", "NCA", "LMNN", "LSML"])
def test_a_verbose_fit_warns_when_it_runs_out_of_iterations(name):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        make(name, verbose=True, max_iter=2).fit(X, y)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        make(name, max_iter=2).fit(X, y)
        make(name, verbose=True).fit(X, y)


def test_lfda_parts_iris_as_documented_whatever_the_order_of_the_rows():
    rows, classes = load_iris(return_X_y=True)
    for order in (np.arange(150), np.random.default_rng(0).permutation(150)):
        mapped = make("LFDA", k=2, n_components=2).fit(rows[order], classes[order]).transform(rows)
        parts = [(mapped[classes == one], mapped[classes != one]) for one in range(3)]
        ratios = [cdist(own, own).mean() / cdist(own, others).mean() for own, others in parts]
        assert np.mean(ratios) == pytest.approx(0.183, abs=5e-4)
