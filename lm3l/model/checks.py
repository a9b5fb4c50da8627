"""The monotonicity check for every method of a comparison."""

from itertools import product

from lm3l.classifiers.monotonicity import MonotonicityCheck
from lm3l.core.errors import InputError
from lm3l.core.progress import stage
from lm3l.evaluation.comparison import Comparison
from lm3l.evaluation.distances import fit_distance
from lm3l.model.model import ModelChoice, fit_model
from lm3l.preprocessing.dataset import Dataset


def check_methods(plan: Comparison, dataset: Dataset) -> dict[tuple[str, str], MonotonicityCheck]:
    """Each is fitted on the whole table. A method that refuses the table is left out."""
    checks, maps = {}, {}
    methods = list(product(plan.distances, plan.classifiers))
    for done, (distance, classifier) in enumerate(methods):
        try:
            with stage(done / len(methods), done / len(methods)):
                if distance not in maps:
                    rows = (dataset.X, dataset.y, dataset.directions)
                    maps[distance] = fit_distance(distance, *rows, plan.settings, dataset.gaps)[0]
                choice = ModelChoice(classifier, seed=plan.settings.seed)
                model = fit_model(dataset, choice, maps[distance])
                checks[distance, classifier] = model.check_monotonicity()
        except InputError:  # The comparison's notes give the reason.
            continue
    return checks
