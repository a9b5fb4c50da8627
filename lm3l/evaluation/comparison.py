"""The paper's protocol: distances by classifiers, on shared folds."""

from __future__ import annotations

import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.errors import InputError
from lm3l.core.progress import stage
from lm3l.evaluation.experiment import Record, Task
from lm3l.evaluation.scores import c_index
from lm3l.fitting.training import Fitted, classic_map, train
from lm3l.learners.registry import CLASSIC_LEARNERS
from lm3l.learners.settings import USUAL_KEEP, Settings
from lm3l.model.grader import ModelChoice, fit_model
from lm3l.order.fate import Fate, control_map, trace_pairs
from lm3l.order.pairs import PairCounts, count_ranked
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.folds import (
    Fold,
    Split,
    count_test_pairs,
    make_fold,
    split_dataset,
)

if TYPE_CHECKING:
    from lm3l.classifiers.monotonicity import MonotonicityCheck


@dataclass(frozen=True)
class DistanceEntry:
    title: str
    about: str
    changes: Mapping[str, Any] | None = None  # For a form of LM3L: how its settings differ.


# The keys are stored in studies and result files, so they never change. Pages show the titles.
EUCLIDEAN, LEARNED, CONTROL = "Euclidean", "LM3L", "Control"
DISTANCES: dict[str, DistanceEntry] = {
    EUCLIDEAN: DistanceEntry("Euclidean", "The plain distance between scaled rows."),
    LEARNED: DistanceEntry("LM3L", "LM3L with the settings from Learn.", {}),
    "LM3L (L-BFGS)": DistanceEntry(
        "LM3L (L-BFGS)", "The same, with the solver that needs no rate.", {"solver": "lbfgs"}
    ),
    "LM3L (keep 75%)": DistanceEntry(
        f"LM3L (keep {USUAL_KEEP:.0%})",
        "The same, with a promise to keep most of the consistent pairs.",
        {"keep": USUAL_KEEP},
    ),
    "Blocks (LM3L + NCA)": DistanceEntry(
        "Blocks (LM3L + NCA)",
        "LM3L on the criteria, and NCA on any other features.",
        {"free_learner": "NCA"},
    ),
    **{name: DistanceEntry(name, entry.about) for name, entry in CLASSIC_LEARNERS.items()},
    CONTROL: DistanceEntry("Control", "A map that learns nothing."),
}


def fit_distance(
    name: str,
    X: Floats,
    y: Integers,
    directions: Integers,
    settings: Settings,
    gaps: Flags | None = None,
) -> Fitted:
    if name == CONTROL:
        return control_map(directions), ()
    if name == EUCLIDEAN or np.ptp(y) == 0:  # A fold with a single class teaches nothing.
        return np.eye(X.shape[1]), ()
    if (changes := DISTANCES[name].changes) is None:
        return classic_map(name, X, y, settings.seed)
    training = train(X, y, directions, replace(settings, **changes), gaps)
    return training.maps[training.best_epoch], training.notices


PAPER_CLASSIFIERS = tuple(name for name, entry in CLASSIFIERS.items() if entry.in_paper)
MEASURES = (
    *("mae", "c_index", "fit_seconds", "false_pairs", "consistent_before", "consistent_kept"),
    *("cp_train", "clashes_train", "nmi_train", "cp_test", "clashes_test", "nmi_test"),
    *("coverage_train", "agreement_train", "agreement_held_out"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The control always runs too, since an NMI means little without it."""

    datasets: Mapping[str, Dataset]
    distances: tuple[str, ...] = (EUCLIDEAN, LEARNED)
    classifiers: tuple[str, ...] = PAPER_CLASSIFIERS
    settings: Settings = Settings()

    @property
    def key(self) -> Hashable:
        tables = tuple((name, dataset.digest) for name, dataset in self.datasets.items())
        return tables, self.distances, self.classifiers, self.settings

    def groups(self) -> list[list[Task]]:
        splits = {table: split_dataset(dataset) for table, dataset in self.datasets.items()}
        return [
            [
                partial(_evaluate, table, dataset, split, distance, self.classifiers, self.settings)
                for split in splits[table]
            ]
            for table, dataset in self.datasets.items()
            for distance in (*self.distances, CONTROL)
        ]


def _evaluate(
    table: str,
    dataset: Dataset,
    split: Split,
    distance: str,
    classifiers: tuple[str, ...],
    settings: Settings,
) -> list[Record]:
    """One fit of the distance serves every classifier. A refusal is noted, and spares the rest."""
    fold = make_fold(dataset, *split)
    blank = dict.fromkeys(MEASURES, np.nan)
    records: list[Record] = [
        {"table": table, "distance": distance, "classifier": c} | blank for c in classifiers
    ]
    started = time.perf_counter()
    try:
        with stage(0, 0.6):
            components, notices = fit_distance(
                distance, fold.X_train, fold.y_train, fold.directions, settings, fold.gaps_train
            )
    except InputError as refusal:
        return [record | {"notes": str(refusal)} for record in records]
    seconds = time.perf_counter() - started

    with stage(0.6, 0.6):
        mapped = fold.mapped(components)
        fate, held_out = training_fate(fold, mapped), count_test_pairs(mapped)
    on_training: Record = {
        "fit_seconds": seconds,
        "false_pairs": fate.new_pairs,
        "consistent_before": fate.before.consistent,
        "consistent_kept": fate.consistent_kept,
        "cp_train": fate.after.comparable,
        "clashes_train": fate.after.clashing,
        "nmi_train": fate.after.nmi,
        "coverage_train": _or_nan(fate.after.coverage),
        "agreement_train": _or_nan(fate.after.agreement),
        "agreement_held_out": _or_nan(held_out.agreement),
        "notes": "\n".join(notices),
    }
    for done, (record, classifier) in enumerate(zip(records, classifiers, strict=True)):
        record |= on_training
        position = 0.6 + 0.4 * done / len(classifiers)
        try:
            with stage(position, position):
                record |= _on_test_rows(mapped, fate.after, classifier, settings.seed)
        except InputError as refusal:
            record["notes"] = f"{CLASSIFIERS[classifier].title}: {refusal}"
    return records


def _or_nan(share: float | None) -> float:
    return np.nan if share is None else share


def training_fate(fold: Fold, mapped: Fold) -> Fate:
    recorded = fold.recorded_train
    before = count_ranked(recorded, fold.y_train, fold.directions)
    return trace_pairs(recorded, mapped.X_train, fold.y_train, fold.directions, before)


def predict_test_rows(fold: Fold, classifier: str, seed: int) -> Integers:
    estimator = CLASSIFIERS[classifier].make(fold.trends, seed)
    predicted: Integers = estimator.fit(fold.X_train, fold.y_train).predict(fold.X_test)
    return predicted


def prediction_scores(fold: Fold, predicted: Integers) -> Record:
    mae = float(np.abs(predicted - fold.y_test).mean())
    return {"mae": mae, "c_index": c_index(fold.y_test, predicted)}


def _on_test_rows(fold: Fold, in_training: PairCounts, classifier: str, seed: int) -> Record:
    predicted = predict_test_rows(fold, classifier, seed)
    # The pairs of a training row and a test row are those in neither part alone.
    rows = np.vstack([fold.recorded_train, fold.recorded_test])
    classes = np.append(fold.y_train, predicted)
    in_all = count_ranked(rows, classes, fold.directions)
    in_test = count_ranked(fold.recorded_test, predicted, fold.directions)
    clashes = in_all.clashing - in_training.clashing - in_test.clashing
    return prediction_scores(fold, predicted) | {
        "cp_test": in_all.comparable - in_training.comparable - in_test.comparable,
        "clashes_test": clashes,
        "nmi_test": clashes / (in_training.rows * in_test.rows),
    }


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
