"""The model that takes a raw table and gives grades."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, apply_map
from lm3l._numerics.stored import Arrays, Stored, prefixed
from lm3l.classifiers.registry import CLASSIFIERS, PLAINEST, SCORECARD_SHARE, ClassifierEntry
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.encoding import Encoded, Encoder

if TYPE_CHECKING:
    from lm3l.classifiers.base import OrderedClassifier
    from lm3l.classifiers.monotonicity import MonotonicityCheck

Verdicts = Callable[[Floats], tuple[Integers, Floats]]  # Class ranks and probabilities, by case.

_FINGERPRINT_DIGITS = 16


@dataclass(frozen=True)
class ModelChoice:
    classifier: str = PLAINEST
    blend: float = 0.5
    n_trees: int = 150
    seed: int = 0
    scorecard: float = SCORECARD_SHARE

    @property
    def entry(self) -> ClassifierEntry:
        return CLASSIFIERS[self.classifier]

    def unfitted(self, trends: Integers) -> "OrderedClassifier":
        return self.entry.make(
            trends, self.seed, blend=self.blend, n_trees=self.n_trees, scorecard=self.scorecard
        )


@dataclass(frozen=True, eq=False)
class Model:
    dataset: Dataset
    choice: ModelChoice
    estimator: "OrderedClassifier"
    components: Floats | None
    notices: tuple[str, ...] = ()

    def points(self, values: Floats) -> Floats:
        X = self.dataset.encoder.encode(np.atleast_2d(values))
        return X if self.components is None else apply_map(X, self.components)

    def predict(self, values: Floats) -> Integers:
        return self.estimator.predict(self.points(values))

    def probabilities(self, values: Floats) -> Floats:
        return self.verdicts(values)[1]

    def mean_ranks(self, values: Floats) -> Floats:
        """The class rank averaged over the probabilities, which moves where the class does not."""
        return self.probabilities(values) @ np.arange(len(self.dataset.class_names))

    def verdicts(self, values: Floats) -> tuple[Integers, Floats]:
        """What `predict` and `probabilities` give, for the work of one."""
        return verdicts_of(self.estimator, self.points(values), len(self.dataset.class_names))

    def for_every_class(self, probabilities: Floats) -> Floats:
        """Label edits can leave a class with no rows, which the estimator never saw."""
        full = np.zeros((*probabilities.shape[:-1], len(self.dataset.class_names)))
        full[..., self.estimator.classes_] = probabilities
        return full

    def check_monotonicity(self) -> "MonotonicityCheck":
        from lm3l.classifiers.monotonicity import check_monotonicity

        directions = [feature.direction for feature in self.dataset.features]
        return check_monotonicity(self.predict, self.dataset.values, directions)

    def to_arrays(self) -> Arrays:
        arrays = prefixed("encoder", self.dataset.encoder.to_arrays())
        arrays |= prefixed("classifier", self.estimator.to_arrays())
        return arrays if self.components is None else arrays | {"map": self.components}

    @cached_property
    def is_storable(self) -> bool:
        """The other half of a study's room is for its table."""
        return sum(array.nbytes for array in self.to_arrays().values()) <= MAX_UNPACKED_BYTES / 2

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides a prediction, as docs/study-file.md defines it."""
        dataset, choice = self.dataset, self.choice
        words = [
            [choice.classifier, f"{choice.blend:.6f} {choice.scorecard:.6f}", *dataset.class_names],
            *([f.name, str(f.direction), *f.levels] for f in dataset.features),
            *([c.name, *map(str, (c.source, *c.levels))] for c in dataset.encoder.columns),
        ]
        digest = hashlib.sha256(json.dumps(words).encode())
        for name, array in sorted(self.to_arrays().items()):
            digest.update(f"{name}{list(array.shape)}".encode())
            digest.update(np.ascontiguousarray(array, "<f8").data)
        return digest.hexdigest()[:_FINGERPRINT_DIGITS]


def verdicts_of(
    estimator: "OrderedClassifier", points: Floats, n_classes: int
) -> tuple[Integers, Floats]:
    """With a probability for every class, though the estimator may never have seen some."""
    places, chances = estimator.verdicts(points)
    full = np.zeros((len(points), n_classes))
    full[:, estimator.classes_] = chances
    return estimator.classes_[places], full


def fit_model(dataset: Dataset, choice: ModelChoice, components: Floats | None) -> Model:
    model = Model(dataset, choice, choice.unfitted(dataset.trends), components)
    model.estimator.fit(model.points(dataset.values), dataset.y)
    sampled = getattr(model.estimator, "sampled_steps_", {})
    notices = (
        f"A sample of {rows:,} rows served for the {step}." for step, rows in sampled.items()
    )
    return replace(model, notices=tuple(notices))


def restore_model(
    dataset: Dataset, choice: ModelChoice, columns: tuple[Encoded, ...], stored: Stored
) -> Model:
    """It encodes cases as it did when it was fitted, whatever this release makes of the table."""
    encoder = Encoder.from_arrays(dataset.features, columns, stored.part("encoder"))
    width = len(columns)
    estimator = choice.unfitted(encoder.trends).from_arrays(stored.part("classifier"), width)
    stored.require(
        estimator.classes_.max() < len(dataset.class_names) and width == dataset.X.shape[1]
    )
    components = stored.floats("map", width, width) if choice.entry.uses_map else None
    return Model(replace(dataset, encoder=encoder), choice, estimator, components)
