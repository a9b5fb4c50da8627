"""A model fitted again on one fold's training rows, with its map and all that precedes it."""

from dataclasses import dataclass

from lm3l._numerics.arrays import Floats, apply_map
from lm3l.core.progress import stage
from lm3l.evaluation.error_rate import fold_map
from lm3l.evaluation.folds import Fold, Split, make_fold
from lm3l.learners.settings import Settings
from lm3l.model.model import ModelChoice, Verdicts, verdicts_of
from lm3l.preprocessing.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a model is made from."""

    dataset: Dataset
    choice: ModelChoice
    settings: Settings  # With `epoch`, for the map, if the classifier uses one.
    epoch: int | None = None

    def fit_on(self, split: Split) -> tuple[Fold, Verdicts]:
        """The fold, and the classes and probabilities that its model gives to encoded rows."""
        fold, uses_map = make_fold(self.dataset, *split), self.choice.entry.uses_map
        with stage(0, 0.7 * uses_map):
            components = fold_map(fold, self.settings, self.epoch) if uses_map else None

        def points(X: Floats) -> Floats:
            return X if components is None else apply_map(X, components)

        with stage(0.7 * uses_map, 1):
            estimator = self.choice.unfitted(fold.trends).fit(points(fold.X_train), fold.y_train)
        return fold, lambda X: verdicts_of(estimator, points(X), len(self.dataset.class_names))
