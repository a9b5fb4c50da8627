"""The classifiers on offer, and what each can do. Their names are stored in studies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lm3l.core.estimators import build_estimator
from lm3l.order.inputs import Directions

if TYPE_CHECKING:
    from lm3l.classifiers.base import OrderedClassifier

PLAINEST, RECOMMENDED = "median", "precedents"
SCORECARD_SHARE = 1 / 3  # As much as the precedents, and as the trees.


@dataclass(frozen=True)
class Cost:
    """Roughly, to fit on most of a table's rows and predict the rest."""

    seconds_per_class: float = 0.0
    seconds_per_class_and_row: float = 0.0
    pair_counts: int = 0  # It takes as long as this many counts of the table's pairs.


_SEARCHING_THE_ORDER, _GROWING_TREES = Cost(pair_counts=20), Cost(0.15, 3e-5)


@dataclass(frozen=True)
class ClassifierEntry:
    estimator: str  # "file:Class", in this package.
    title: str
    about: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    cost: Cost = Cost()
    in_paper: bool = False
    always_monotone: bool = False  # Improving a monotone feature never lowers its prediction.
    uses_map: bool = True  # A map drops pairs, so behind one no classifier stays monotone.
    relabels: bool = False  # It votes with classes that were adjusted to fit the order.

    def make(self, directions: Directions, seed: int | None, **more: Any) -> "OrderedClassifier":
        """Unfitted. Of `more`, it takes the parameters that it has."""
        offered = {"directions": directions, "random_state": seed, **self.parameters, **more}
        return build_estimator(f"lm3l.classifiers.{self.estimator}", **offered)


CLASSIFIERS: dict[str, ClassifierEntry] = {
    "median": ClassifierEntry(
        "knn:MedianKNN",
        title="Median vote",
        about="Takes the middle class of the nine most similar rows.",
        in_paper=True,
    ),
    "majority": ClassifierEntry(
        "knn:MajorityKNN",
        title="Majority vote",
        about="Takes the commonest class of the nine most similar rows.",
        in_paper=True,
    ),
    "monotonic-in": ClassifierEntry(
        "monotonic:MonotonicKNN",
        title="Monotonic vote, in range",
        about="Relabels the rows that break the order, then takes the commonest class of the "
        "nine most similar rows whose class the order allows.",
        in_paper=True,
        cost=_SEARCHING_THE_ORDER,
        relabels=True,
    ),
    "monotonic-out": ClassifierEntry(
        "monotonic:MonotonicKNN",
        title="Monotonic vote, out of range",
        about="Relabels the rows that break the order, then takes the nine most similar rows "
        "and counts only the votes for a class that the order allows.",
        in_paper=True,
        parameters={"variant": "out-range"},
        cost=_SEARCHING_THE_ORDER,
        relabels=True,
    ),
    "fuzzy-in": ClassifierEntry(
        "fuzzy:MonotonicFuzzyKNN",
        title="Fuzzy vote, in range",
        about="Softens each row's class with its neighbours', then weighs by nearness the nine "
        "most similar rows whose class the order allows.",
        in_paper=True,
        cost=_SEARCHING_THE_ORDER,
        relabels=True,
    ),
    "fuzzy-out": ClassifierEntry(
        "fuzzy:MonotonicFuzzyKNN",
        title="Fuzzy vote, out of range",
        about="Softens each row's class with its neighbours', then weighs the nine most similar "
        "rows by nearness, at half weight if the order does not allow their class.",
        in_paper=True,
        parameters={"variant": "out-range"},
        cost=_SEARCHING_THE_ORDER,
        relabels=True,
    ),
    "precedents": ClassifierEntry(
        "precedents:PrecedentClassifier",
        title="Precedents",
        about="Weighs the rows that argue for a higher class against those that argue for a "
        "lower one, blended with a scorecard and boosted trees, and never gives a better case a "
        "lower class.",
        parameters={"scorecard": SCORECARD_SHARE},
        always_monotone=True,
        cost=_GROWING_TREES,
        uses_map=False,
    ),
    "boosting": ClassifierEntry(
        "boosting:MonotoneBoosting",
        title="Monotone boosting",
        about="Adds up many small decision trees that follow the features' directions, and "
        "never gives a better case a lower class.",
        always_monotone=True,
        cost=_GROWING_TREES,
        uses_map=False,
    ),
}
