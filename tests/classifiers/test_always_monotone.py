"""No order violation, however noisy the labels and however small or large the step."""

import numpy as np
import pytest
from hypothesis import example, given, settings

from lm3l.classifiers.boosting import MonotoneBoosting
from lm3l.classifiers.monotonicity import check_monotonicity
from lm3l.classifiers.precedents import PrecedentClassifier
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.classifiers.scorecard import Scorecard
from tests.classifiers.tables import noisy_table, tables

MODELS = {
    "precedents alone": lambda directions: PrecedentClassifier(directions, blend=0),
    "blend": lambda directions: PrecedentClassifier(directions, blend=0.3, n_trees=8),
    "scorecard": lambda directions: PrecedentClassifier(directions, blend=0, scorecard=0.4),
    "card": Scorecard,
    "trees": lambda directions: MonotoneBoosting(directions, n_trees=8, learning_rate=0.5),
}


def assert_no_fall(model, worse, better):
    assert (model.predict(better) >= model.predict(worse)).all()
    at_most = [model.predict_proba(rows).cumsum(axis=1) for rows in (worse, better)]
    assert (at_most[1] <= at_most[0]).all()


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=25)
@given(tables(most_rows=200, most_classes=9))
@example(noisy_table(0, 300, [1, -1, 0, 1], 9, noise=1))
def test_a_better_row_never_gets_a_lower_class_or_probability(name, table):
    model = MODELS[name](table.directions).fit(table.X, table.y)
    random = np.random.default_rng(0)
    outside = random.uniform(-2, 3, (200, table.X.shape[1]))
    worse = np.vstack([table.X, table.queries, outside, outside * 1e300] * 2)
    sizes = 10.0 ** random.uniform(-17, 2, worse.shape) * random.integers(0, 2, worse.shape)
    assert_no_fall(model, worse, worse + sizes * table.directions)
    next_float = np.nextafter(worse, np.where(table.directions > 0, np.inf, -np.inf))
    assert_no_fall(model, worse, np.where(table.directions == 0, worse, next_float))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_registry_says_truly_which_classifiers_can_fall(name):
    table = noisy_table(0, 200, [1, -1, 1, 0], 4, noise=0.5)
    model = CLASSIFIERS[name].make(table.directions, 0).fit(table.X, table.y)
    check = check_monotonicity(model.predict, table.X, table.directions)
    assert (check.falls == 0) == CLASSIFIERS[name].always_monotone
