"""Each objective against its formula, written out as slowly as it reads."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from lm3l import positive_negative_pairs
from lm3l.core.errors import collecting_notices
from lm3l.learners.classic import matrices
from lm3l.learners.classic.lfda import local_scatters
from lm3l.learners.classic.lmnn import NO_TARGET, lmnn_loss, target_neighbours
from lm3l.learners.classic.lsml import lsml_loss, triangular_map
from lm3l.learners.classic.mlkr import mlkr_loss
from lm3l.learners.classic.mmc import correlation_shrinkage, mmc_spread
from tests.learners.classic.shared import make, squared, toy_table

X, y = toy_table(rows=30)
y[:2] = 3  # A class too small for three neighbours.
ROWS = range(len(X))
IDENTITY = np.eye(3)
MAP = np.random.default_rng(1).normal(size=(3, 3)) / 2
N_PAIRS = 25
a, b, c, d = positive_negative_pairs(y, N_PAIRS, random_state=0)
SIMILAR, DISSIMILAR = X[a] - X[b], X[c] - X[d]
WEIGHTS = np.linspace(0.5, 1.5, N_PAIRS)


@pytest.fixture(autouse=True)
def several_uneven_blocks(monkeypatch):
    monkeypatch.setattr(matrices, "PAIRS_PER_BLOCK", 1)


def classmates(i):
    others = [j for j in ROWS if j != i and y[j] == y[i]]
    return sorted(others, key=lambda j: squared(IDENTITY, X[i] - X[j]))


def literal_lmnn(L, pull=0.3):
    loss = 0
    for i in ROWS:
        for j in classmates(i)[:3]:
            near = squared(L, X[i] - X[j])
            hinges = [max(0, 1 + near - squared(L, X[i] - other)) for other in X[y != y[i]]]
            loss += pull * near + (1 - pull) * sum(hinges)
    return loss


def neighbour_chances(L, i):
    kernel = np.array([np.exp(-squared(L, X[i] - X[j])) * (j != i) for j in ROWS])
    return kernel / kernel.sum()


def literal_nca(L):
    return -sum(neighbour_chances(L, i)[y == y[i]].sum() for i in ROWS)


def literal_mlkr(L):
    return sum((y[i] - neighbour_chances(L, i) @ y) ** 2 for i in ROWS)


def literal_spread(L):
    return sum(squared(L, pair) ** 0.5 for pair in DISSIMILAR)


def literal_budget(L):
    whole = sum(squared(L, pair) for pair in SIMILAR)
    by_feature = sum(squared(L, part) for pair in SIMILAR for part in np.diag(pair))
    share = correlation_shrinkage(SIMILAR)
    return (1 - share) * whole + share * by_feature


def literal_mmc(L):
    return -literal_spread(L) / literal_budget(L) ** 0.5


def log_det_divergence(L):
    return np.trace(L.T @ L) - np.log(np.linalg.det(L.T @ L)) - len(L)


def literal_lsml(L):
    return log_det_divergence(L) + sum(
        weight * max(0, squared(L, near) ** 0.5 - squared(L, far) ** 0.5) ** 2
        for weight, near, far in zip(WEIGHTS, SIMILAR, DISSIMILAR, strict=True)
    )


def literal_itml(L, bounds=(1, 5), gamma=2):
    """With each slack at its best: at the bound if that is met, else at the distance."""
    ratios = [max(squared(L, pair) / bounds[0], 1) for pair in SIMILAR]
    ratios += [min(squared(L, pair) / bounds[1], 1) for pair in DISSIMILAR]
    return log_det_divergence(L) + gamma * sum(ratio - np.log(ratio) - 1 for ratio in ratios)


def lmnn_objective(L):
    return lmnn_loss(L, X, y, target_neighbours(X, y, 3), pull=0.3)


OBJECTIVES = {
    "LMNN": (lmnn_objective, literal_lmnn, MAP),
    "LMNN, reduced": (lmnn_objective, literal_lmnn, MAP[:2]),
    "MLKR": (partial(mlkr_loss, X=X, y=y.astype(float)), literal_mlkr, MAP),
    "MLKR, reduced": (partial(mlkr_loss, X=X, y=y.astype(float)), literal_mlkr, MAP[:1]),
    "MMC": (partial(mmc_spread, dissimilar=DISSIMILAR), literal_spread, MAP),
    "LSML": (
        partial(lsml_loss, similar=SIMILAR, dissimilar=DISSIMILAR, weights=WEIGHTS),
        lambda parameters: literal_lsml(triangular_map(parameters)),
        MAP,
    ),
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_objective_is_its_formula(name):
    objective, literal, point = OBJECTIVES[name]
    assert objective(point)[0] == pytest.approx(literal(point), rel=1e-10)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_gradient_agrees_with_finite_differences(name):
    objective, _, point = OBJECTIVES[name]
    slopes = approx_fprime(point.ravel(), lambda flat: objective(flat.reshape(point.shape))[0])
    assert objective(point)[1].ravel() == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def fitted(name, **arguments):
    usual = {
        "LMNN": {"init": "identity", "regularization": 0.3},
        "NCA": {"init": "identity"},
        "MMC": {"n_constraints": N_PAIRS},
        "ITML": {"n_constraints": N_PAIRS, "gamma": 2},
        "LSML": {"n_constraints": N_PAIRS, "weights": WEIGHTS},
    }
    options = {"bounds": (1, 5)} if name == "ITML" else {}
    with collecting_notices():
        return make(name, **usual.get(name, {}) | arguments).fit(X, y, **options)


LOSSES = {
    "LMNN": literal_lmnn,
    "NCA": literal_nca,
    "MLKR": literal_mlkr,
    "MMC": literal_mmc,
    "ITML": literal_itml,
    "LSML": literal_lsml,
}


@pytest.mark.parametrize("name", LOSSES)
def test_iterations_improve_the_objective(name):
    start, early, end = (LOSSES[name](fitted(name, max_iter=n).components_) for n in (0, 2, 100))
    assert start == pytest.approx(LOSSES[name](IDENTITY))
    assert end < early < start


@pytest.mark.parametrize("name", ["MMC", "ITML", "LSML"])
def test_convex_problem_ends_where_a_general_solver_does(name):
    best = minimize(lambda flat: LOSSES[name](flat.reshape(3, 3)), IDENTITY.ravel()).fun
    found = fitted(name, tol=1e-9, max_iter=5000).components_
    assert LOSSES[name](found) == pytest.approx(best, rel=1e-5)


def test_diagonal_mmc_minimises_its_penalised_objective():
    def loss(scales):
        L = np.diag(scales)
        return sum(squared(L, pair) for pair in SIMILAR) - 3 * np.log(literal_spread(L))

    found = fitted("MMC", diagonal=True, diagonal_c=3, tol=1e-10).components_
    assert np.array_equal(found, np.diag(np.diag(found)))
    assert loss(np.diag(found)) == pytest.approx(minimize(loss, np.ones(3)).fun, rel=1e-6)


def test_mmc_spends_its_budget_exactly():
    learner = fitted("MMC")
    assert literal_budget(learner.components_) == pytest.approx(1)
    assert np.array_equal(learner.A_, learner.get_mahalanobis_matrix())


def test_chance_correlations_are_shrunk_and_real_ones_kept():
    noise = np.random.default_rng(0).normal(size=(200, 20))
    related = noise + noise[:, :1]
    assert correlation_shrinkage(noise) > 0.8
    assert correlation_shrinkage(related) < 0.05
    assert correlation_shrinkage(related * np.arange(1, 21)) == pytest.approx(
        correlation_shrinkage(related)
    )


def test_nca_is_scikit_learns():
    theirs = NeighborhoodComponentsAnalysis(init="identity", max_iter=5).fit(X, y)
    assert np.allclose(fitted("NCA", max_iter=5).components_, theirs.components_)


def test_target_neighbours_are_the_nearest_classmates():
    for i, targets in enumerate(target_neighbours(X, y, 3)):
        assert sorted(targets[targets != NO_TARGET]) == sorted(classmates(i)[:3])


def literal_scatters(k):
    scales = [np.linalg.norm(X[i] - X[classmates(i)[:k][-1]]) for i in ROWS]
    between, within = np.zeros((2, 3, 3))
    for i, j in product(ROWS, ROWS):
        outer, size = np.outer(X[i] - X[j], X[i] - X[j]) / 2, np.sum(y == y[i])
        if y[i] == y[j]:
            affinity = np.exp(-squared(IDENTITY, X[i] - X[j]) / (scales[i] * scales[j]))
            within += outer * affinity / size
            between += outer * affinity * (1 / len(X) - 1 / size)
        else:
            between += outer / len(X)
    return between, within


def test_local_scatters_are_their_formula():
    assert np.allclose(local_scatters(X - X.mean(axis=0), y, 4), literal_scatters(4))


def test_lfda_embeddings_come_from_the_generalised_eigenvectors():
    between, within = literal_scatters(4)
    ratios = np.sort(np.linalg.eigvals(np.linalg.solve(within, between)).real)[::-1]
    plain, weighted, orthonormal = (
        fitted("LFDA", k=4, embedding_type=kind).components_
        for kind in ("plain", "weighted", "orthonormalized")
    )
    assert np.allclose(plain @ within @ plain.T, IDENTITY, atol=1e-6)
    assert np.allclose(plain @ between @ plain.T, np.diag(ratios), atol=1e-6)
    assert np.allclose(weighted, plain * np.sqrt(ratios)[:, None])
    assert np.allclose(orthonormal @ orthonormal.T, IDENTITY)
    assert np.allclose(orthonormal[0], plain[0] / np.linalg.norm(plain[0]))
