"""The classifiers that the dashboard, the command line and the tests offer."""

from collections.abc import Callable
from dataclasses import dataclass

from lm3l.classifiers.base import OrderedClassifier
from lm3l.classifiers.boosting import MonotoneBoosting
from lm3l.classifiers.fuzzy import MonotonicFuzzyKNN
from lm3l.classifiers.knn import MajorityKNN, MedianKNN
from lm3l.classifiers.monotonic import MonotonicKNN
from lm3l.classifiers.precedents import PrecedentClassifier
from lm3l.order.directions import Directions


@dataclass(frozen=True)
class ClassifierEntry:
    """`make(directions, seed)` gives an unfitted estimator.

    `always_monotone` means that improving a monotone feature never lowers its prediction.
    """

    title: str
    about: str
    in_paper: bool
    always_monotone: bool
    make: Callable[[Directions, int | None], OrderedClassifier]


CLASSIFIERS: dict[str, ClassifierEntry] = {
    "median": ClassifierEntry(
        title="Median vote",
        about="Takes the middle class of the nine most similar rows.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MedianKNN(),
    ),
    "majority": ClassifierEntry(
        title="Majority vote",
        about="Takes the commonest class of the nine most similar rows.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MajorityKNN(),
    ),
    "monotonic-in": ClassifierEntry(
        title="Monotonic vote, in range",
        about="Relabels the rows that break the order, then takes the commonest class of the "
        "nine most similar rows whose class the order allows.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MonotonicKNN(directions, random_state=seed),
    ),
    "monotonic-out": ClassifierEntry(
        title="Monotonic vote, out of range",
        about="Relabels the rows that break the order, then takes the nine most similar rows "
        "and counts only the votes for a class that the order allows.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MonotonicKNN(
            directions, variant="out-range", random_state=seed
        ),
    ),
    "fuzzy-in": ClassifierEntry(
        title="Fuzzy vote, in range",
        about="Softens each row's class with its neighbours', then weighs by nearness the nine "
        "most similar rows whose class the order allows.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MonotonicFuzzyKNN(directions),
    ),
    "fuzzy-out": ClassifierEntry(
        title="Fuzzy vote, out of range",
        about="Softens each row's class with its neighbours', then weighs the nine most similar "
        "rows by nearness, at half weight if the order does not allow their class.",
        in_paper=True,
        always_monotone=False,
        make=lambda directions, seed: MonotonicFuzzyKNN(directions, variant="out-range"),
    ),
    "precedents": ClassifierEntry(
        title="Precedents",
        about="Weighs the rows that argue for a higher class against those that argue for a "
        "lower one, blended with boosted trees, and never gives a better case a lower class.",
        in_paper=False,
        always_monotone=True,
        make=lambda directions, seed: PrecedentClassifier(directions, random_state=seed),
    ),
    "boosting": ClassifierEntry(
        title="Monotone boosting",
        about="Adds up many small decision trees that follow the features' directions, and "
        "never gives a better case a lower class.",
        in_paper=False,
        always_monotone=True,
        make=lambda directions, seed: MonotoneBoosting(directions, random_state=seed),
    ),
}
