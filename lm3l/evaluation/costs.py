"""Rough running times of comparisons and sweeps."""

from dataclasses import replace

from lm3l._numerics.threads import core_count
from lm3l.classifiers.registry import CLASSIFIERS, PLAINEST
from lm3l.evaluation.comparison import DISTANCES, EUCLIDEAN, Comparison
from lm3l.evaluation.sweeps import Sweep
from lm3l.fitting.costs import CLASSIC_FIT_SECONDS, counting_seconds, validation_seconds
from lm3l.learners.settings import Settings
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.folds import FOLDS


def classifier_seconds(dataset: Dataset, classifier: str) -> float:
    cost, rows = CLASSIFIERS[classifier].cost, len(dataset)
    per_class = cost.seconds_per_class + cost.seconds_per_class_and_row * rows
    counting = cost.pair_counts * counting_seconds(dataset)
    return 5e-3 + 1e-5 * rows + per_class * len(dataset.class_names) + counting


def testing_seconds(dataset: Dataset, classifier: str, settings: Settings) -> float:
    mapping = validation_seconds(dataset, settings) if CLASSIFIERS[classifier].uses_map else 0
    return (mapping + FOLDS * (0.3 + 1.5 * classifier_seconds(dataset, classifier))) / core_count()


def comparison_seconds(plan: Comparison) -> float:
    seconds = 0.0
    for dataset in plan.datasets.values():
        scoring = sum(classifier_seconds(dataset, name) for name in plan.classifiers)
        seconds += FOLDS * scoring * (len(plan.distances) + 1)
        for name in plan.distances:
            if (changes := DISTANCES[name].changes) is not None:
                seconds += validation_seconds(dataset, replace(plan.settings, **changes))
            elif name != EUCLIDEAN:
                seconds += FOLDS * CLASSIC_FIT_SECONDS
    return seconds / core_count()


def sweep_seconds(plan: Sweep) -> float:
    scoring = classifier_seconds(plan.dataset, PLAINEST) + 4 * counting_seconds(plan.dataset)
    fits = [plan.settings_at(points[-1]) for points in plan.fits()]
    # The pairs to keep are searched for once, and serve the later fits too.
    fits[1:] = [replace(settings, keep=None) for settings in fits[1:]]
    fitting = sum(validation_seconds(plan.dataset, settings) for settings in fits)
    return (fitting + FOLDS * scoring * sum(map(len, plan.fits()))) / core_count()
