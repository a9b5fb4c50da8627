import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from lm3l.classifiers import boosting
from lm3l.classifiers.boosting import MonotoneBoosting
from lm3l.core.progress import watching
from tests.classifiers.tables import noisy_table

TABLE = noisy_table(0, 150, [1, -1, 0], 4)


def probabilities(rows=...):
    model = MonotoneBoosting(TABLE.directions, n_trees=20).fit(TABLE.X[rows], TABLE.y[rows])
    return model, model.predict_proba(TABLE.queries)


def test_is_one_constrained_model_a_threshold():
    trees = HistGradientBoostingClassifier(
        max_iter=20,
        learning_rate=0.05,
        max_leaf_nodes=8,
        min_samples_leaf=5,
        monotonic_cst=TABLE.directions,
    )
    with threadpool_limits(1):
        above = [trees.fit(TABLE.X, TABLE.y > c).predict_proba(TABLE.queries) for c in range(3)]
    expected = np.minimum.accumulate(np.array(above)[:, :, 1]).T
    model, found = probabilities()
    assert_allclose(1 - found.cumsum(axis=1)[:, :-1], expected, atol=1e-5)
    assert_array_equal(model.predict(TABLE.queries), (expected > 0.5).sum(axis=1))
    assert model.sampled_steps_ == {}


def test_growing_a_few_trees_at_a_time_gives_the_same_model(monkeypatch):
    at_once = probabilities()[1]
    monkeypatch.setattr(boosting, "_CELL_TREES_PER_STEP", 7 * TABLE.X.size)
    assert_allclose(probabilities()[1], at_once, atol=1e-9)


def test_a_large_table_is_sampled_the_same_in_any_row_order(monkeypatch):
    monkeypatch.setattr(boosting, "MAX_BOOSTED_ROWS", 60)
    model, found = probabilities()
    assert model.sampled_steps_ == {"trees": 60}
    assert_array_equal(probabilities(slice(None, None, -1))[1], found)


def test_openmp_has_one_thread_during_the_work_and_its_own_number_after():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}

    seen = []
    with threadpool_limits(3, "openmp"):
        with watching(lambda label, fraction: seen.append(threads())):
            MonotoneBoosting(n_trees=2).fit(TABLE.X, TABLE.y > 1)
        assert (seen[-1], threads()) == ({1}, {3})
