"""A classifier fitted on the whole table, which takes cases in the user's own units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lm3l.classifiers.registry import CLASSIFIERS, PLAINEST, ClassifierEntry
from lm3l.data.dataset import Dataset
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.linear import apply_map

if TYPE_CHECKING:
    from lm3l.classifiers.base import OrderedClassifier
    from lm3l.classifiers.monotonicity import MonotonicityCheck


@dataclass(frozen=True)
class ModelChoice:
    """All that a study stores of a model, which is fitted again on demand."""

    classifier: str = PLAINEST
    blend: float = 0.5
    n_trees: int = 150
    seed: int = 0

    @property
    def entry(self) -> ClassifierEntry:
        return CLASSIFIERS[self.classifier]


@dataclass(frozen=True, eq=False)
class Model:
    dataset: Dataset
    choice: ModelChoice
    estimator: "OrderedClassifier"
    components: Floats | None

    def points(self, values: Floats) -> Floats:
        X = self.dataset.encoder.encode(np.atleast_2d(values))
        return X if self.components is None else apply_map(X, self.components)

    def predict(self, values: Floats) -> Integers:
        return self.estimator.predict(self.points(values))

    def probabilities(self, values: Floats) -> Floats:
        return self.for_every_class(self.estimator.predict_proba(self.points(values)))

    def for_every_class(self, probabilities: Floats) -> Floats:
        """Label edits can leave a class with no rows, which the estimator never saw."""
        full = np.zeros((*probabilities.shape[:-1], len(self.dataset.class_names)))
        full[..., self.estimator.classes_] = probabilities
        return full

    def check_monotonicity(self) -> "MonotonicityCheck":
        from lm3l.classifiers.monotonicity import check_monotonicity

        directions = [feature.direction for feature in self.dataset.features]
        values = self.dataset.encoder.filled(self.dataset.values)
        return check_monotonicity(self.predict, values, directions)

    @property
    def notices(self) -> list[str]:
        sampled = getattr(self.estimator, "sampled_steps_", {})
        return [
            f"A sample of {rows:,} rows served for the {step}." for step, rows in sampled.items()
        ]


def fit_model(dataset: Dataset, choice: ModelChoice, components: Floats | None) -> Model:
    estimator = choice.entry.make(
        dataset.trends, choice.seed, blend=choice.blend, n_trees=choice.n_trees
    )
    model = Model(dataset, choice, estimator, components)
    estimator.fit(model.points(dataset.values), dataset.y)
    return model
