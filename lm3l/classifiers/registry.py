"""The classifiers that the dashboard, the command line and the tests offer."""

from collections.abc import Callable
from dataclasses import dataclass

from lm3l.classifiers.base import OrderedClassifier
from lm3l.classifiers.knn import MajorityKNN, MedianKNN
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
}
