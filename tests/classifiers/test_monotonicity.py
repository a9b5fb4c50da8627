import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from lm3l.classifiers.knn import MedianKNN
from lm3l.classifiers.monotonicity import MonotonicityCheck, check_monotonicity
from lm3l.core.errors import InputError
from tests.classifiers.tables import noisy_table, tables


class Recorder:
    def __init__(self, predict=lambda rows: np.zeros(len(rows))):
        self.predict = predict

    def __call__(self, rows):
        self.before, self.after = np.split(np.asarray(rows), 2)
        return self.predict(rows)


@given(tables().filter(lambda table: np.ptp(table.X[:, table.directions != 0], axis=0).any()))
def test_each_trial_improves_one_monotone_feature_to_a_value_of_its_column(table):
    seen = Recorder()
    check = check_monotonicity(seen, table.X, table.directions, n_cases=50, random_state=0)
    moves = seen.after - seen.before
    assert (check.real_trials, check.trials) == (50, len(moves))
    assert ((moves != 0).sum(axis=1) == 1).all()
    assert (moves @ table.directions > 0).all()
    assert all(np.isin(new, old).all() for new, old in zip(seen.after.T, table.X.T, strict=True))
    assert {tuple(row) for row in seen.before[:50]} <= {tuple(row) for row in table.X}


def test_counts_and_example_match_what_the_classifier_says():
    table = noisy_table(0, 200, [1, -1, 0], 5, noise=1)
    predict = MedianKNN(3).fit(table.X, table.y).predict
    seen = Recorder(predict)
    check = check_monotonicity(seen, table.X, table.directions, n_cases=300, random_state=1)
    drops = predict(seen.before) - predict(seen.after)
    assert check.real_falls == (drops[:300] > 0).sum() > 0
    assert check.random_falls == (drops[300:] > 0).sum() > 0

    fall, case = check.example, list(check.example.case)
    assert (case, case[fall.feature]) == (table.X[fall.row].tolist(), fall.value_before)
    assert predict([case]) == [fall.class_before]
    case[fall.feature] = fall.value_after
    assert predict([case]) == [fall.class_after] == [fall.class_before - drops[:300].max()]
    assert check == check_monotonicity(
        predict, table.X, table.directions, n_cases=300, random_state=1
    )


def test_a_monotone_rule_never_falls_and_its_opposite_always_does():
    X = pd.DataFrame({"age": [1, 2, 3, 4], "debt": [9, 3, 5, 1], "town": [0, 1, 0, 1]})
    directions = {"age": 1, "debt": -1}
    good = check_monotonicity(lambda rows: rows.age - rows.debt, X, directions)
    bad = check_monotonicity(lambda rows: rows.debt - rows.age, X, directions)
    assert (good.falls, good.example) == (0, None)
    assert bad.falls == bad.trials > 1000


def test_random_cases_find_a_dip_away_from_the_rows():
    def dips_off_the_diagonal(rows):
        return np.where((rows[:, 0] == 0) & (rows[:, 1] == 2), 1, 0)

    check = check_monotonicity(dips_off_the_diagonal, [[0, 0], [1, 1], [2, 2]])
    assert (check.real_falls, check.example.row, check.example.case) == (0, None, (0, 2))


def test_allowed_values_replace_a_columns_own_and_gaps_stay():
    seen = Recorder()
    X = [[1, np.nan], [1, 7], [np.nan, 8]]
    check_monotonicity(seen, X, [1, -1], allowed_values=[[0, 5, 9], None])
    assert set(seen.after[1000:, 0]) == {0, 5, 9}
    assert (np.isnan(seen.before) == np.isnan(seen.after)).all()


def test_constant_features_leave_nothing_to_try():
    check = check_monotonicity(Recorder(), [[1, 2], [1, 3]], [1, 0])
    assert check == MonotonicityCheck(0, 0, 0, 0, None)


@pytest.mark.parametrize("labels", [["low", "medium", "high"], [3, 2, 1], [0.5, 1.0, 1.5]])
def test_a_classifier_is_judged_by_the_order_of_its_classes(labels):
    table = noisy_table(0, 80, [1, -1], 3)
    X, ranks = table.X, np.unique(table.y, return_inverse=True)[1]
    expected = check_monotonicity(MedianKNN(3).fit(X, ranks).predict, X, table.directions)
    assert expected.falls > 0
    y = pd.Categorical.from_codes(ranks, labels, ordered=True)
    piped = make_pipeline(MedianKNN(3))
    for model in (MedianKNN(3), piped, GridSearchCV(piped, {}, cv=2)):
        assert check_monotonicity(model.fit(X, y), X, table.directions) == expected


def test_another_librarys_classifier_needs_numbers_for_labels():
    X, model = [[0], [1]], KNeighborsClassifier(1)
    with pytest.raises(InputError, match="fitted classifier"):
        check_monotonicity(model, X)
    with pytest.raises(InputError, match="alphabetical"):
        check_monotonicity(model.fit(X, ["low", "high"]), X)
    check = check_monotonicity(model.fit(X, [7, 3]), X)
    assert check.falls == check.trials > 0


def test_bad_arguments_get_a_sentence():
    with pytest.raises(InputError, match="class rank"):
        check_monotonicity(lambda rows: ["low"] * len(rows), [[0], [1]])
    with pytest.raises(InputError, match="one entry for each"):
        check_monotonicity(Recorder(), [[0], [1]], allowed_values=[[0], [1]])
    with pytest.raises(InputError, match="no value to try"):
        check_monotonicity(Recorder(), [[0, np.nan], [1, np.nan]])
