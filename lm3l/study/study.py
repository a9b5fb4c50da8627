"""The study object."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers, apply_map
from lm3l.core.progress import stage
from lm3l.evaluation.error_rate import MeanErrors
from lm3l.evaluation.experiment import Experiment
from lm3l.evaluation.runs import Run, make_run
from lm3l.io.table import Table
from lm3l.io.writing import unused_name
from lm3l.learners.settings import Settings
from lm3l.model.advice import Limit
from lm3l.model.grader import Model, ModelChoice, fit_model
from lm3l.model.held_out import USUAL_RATE, Ranges, Recipe, calibrate_ranges
from lm3l.order.fate import Fate
from lm3l.preprocessing.dataset import Dataset, prepare
from lm3l.preprocessing.folds import split_dataset
from lm3l.preprocessing.schema import Action, Folding, LabelEdit, Schema, edits_back_to, now
from lm3l.preprocessing.sources import Source, load_sample, samples

MOST_RUNS = 100


@dataclass(frozen=True)
class Trial:
    """An experiment, with the schema that it ran under, or None for the benchmark sets."""

    experiment: Experiment[Any]
    schema: Schema | None
    was_asked_for: bool = True  # One that a page began by itself is not saved.


class Study:
    """Always usable: a schema that does not fit the table is refused and changes nothing."""

    def __init__(self, source: Source, table: Table, schema: Schema) -> None:
        self.source, self.table = source, table
        self.schema, self.dataset = schema, prepare(table, schema)
        self.settings = Settings()
        self.chosen_epoch: int | None = None
        self.runs: list[Run] = []
        self.model_choice = ModelChoice()
        self.model: Model | None = None  # The last one fitted, which may be for earlier choices.
        self.ranges: Ranges | None = None  # Likewise.
        self.range_rate = USUAL_RATE
        self.limits: Mapping[str, Limit] = {}  # On advice, by feature.
        self.experiments: dict[str, Trial] = {}

    @classmethod
    def of_sample(cls, name: str) -> "Study":
        return cls(Source(name, samples()[name].file_bytes()), *load_sample(name))

    def set_schema(self, schema: Schema) -> None:
        if schema != self.schema:
            self.schema, self.dataset = schema, prepare(self.table, schema)
            self.chosen_epoch = None

    def set_folding(self, folding: Folding | None) -> None:
        """No fit depends on the folds, so the stored model and the current map stay."""
        if folding:
            split_dataset(self.dataset, folding)
        model, run = self.current_model, self.current_run
        self.set_schema(replace(self.schema, folding=folding))
        if run:
            self.chosen_epoch = run.chosen_epoch
            if self.current_run is None:
                self.record(
                    replace(run, schema=self.schema, digest=self.dataset.digest, errors=None)
                )
        if model and model is not self.current_model:
            self.model = replace(
                model, dataset=replace(self.dataset, encoder=model.dataset.encoder)
            )

    def set_settings(self, settings: Settings) -> None:
        if settings != self.settings:
            self.settings, self.chosen_epoch = settings, None

    def decided(
        self, positions: Integers, action: Action, ranks: Integers | None = None, note: str = ""
    ) -> Schema:
        """The schema with one more decision on these rows of the table. A change needs `ranks`."""
        donors = positions if ranks is None else self.dataset.donors[ranks]
        rows = tuple(positions.tolist())
        edit = LabelEdit(self.schema.target, rows, tuple(donors.tolist()), action, note, now())
        # The second of a double click brings no rows, or the same ones without their note.
        said = [(e.target, e.rows, e.donors, e.action) for e in (*self.schema.edits[-1:], edit)]
        if not rows or (said[:-1] == said[-1:] and not note):
            return self.schema
        return replace(self.schema, edits=(*self.schema.edits, edit))

    def relabelled(self, ranks: Integers) -> Schema:
        """The schema under which the rows have these class ranks."""
        changed = ranks != self.dataset.y
        note = "Suggested as one of the fewest changes"
        return self.decided(self.dataset.rows[changed], Action.CHANGE, ranks[changed], note)

    def restore(self, run: Run) -> None:
        edits, note = self.schema.edits, f"Restored run {run.number}"
        back = edits_back_to(run.schema.edits, edits, run.schema.target, note)
        self.set_schema(replace(run.schema, edits=(*edits, *back)))
        self.settings, self.chosen_epoch = run.settings, run.chosen_epoch

    def runs_with_current_settings(self) -> list[Run]:
        """These share one training, and differ in the epoch."""
        return [run for run in self.runs_on_dataset() if self._alike(run, self.settings)]

    @property
    def current_run(self) -> Run | None:
        return self.find_run(self.settings, self.chosen_epoch)

    def find_run(self, settings: Settings, chosen_epoch: int | None = None) -> Run | None:
        runs = (run for run in self.runs_on_dataset() if self._alike(run, settings))
        return next((run for run in runs if run.chosen_epoch == chosen_epoch), None)

    @property
    def known_control(self) -> Fate | None:
        return next((run.control for run in self.runs_on_dataset()), None)

    @property
    def current_model(self) -> Model | None:
        model, run = self.model, self.current_run
        if not model or (model.choice, model.dataset.key) != (self.model_choice, self.dataset.key):
            return None
        if model.components is None or (run and np.array_equal(model.components, run.components)):
            return model
        return None

    @property
    def current_ranges(self) -> Ranges | None:
        return self.ranges if self.ranges and self.ranges.model is self.current_model else None

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.dataset, self.model_choice, self.settings, self.chosen_epoch)

    def ready_to_score(self) -> Ranges:
        """The model with its ranges. Only what the study lacks is fitted."""
        with stage(0, 0.3):
            model = self.current_model or self.fit_model()
        with stage(0.3, 1, "calibrating the ranges"):
            self.ranges = self.current_ranges or calibrate_ranges(model, self.recipe)
        return self.ranges

    def fit_model(self) -> Model:
        """And first the map, if the classifier needs one."""
        with stage(0, 0.6):
            run = (self.current_run or self.fit()) if self.model_choice.entry.uses_map else None
        with stage(0.6, 1, "fitting the classifier"):
            self.model = fit_model(self.dataset, self.model_choice, run.components if run else None)
        return self.model

    def snapshot(self) -> "Study":
        """For another thread to save. Only a running experiment's results can still change."""
        taken = copy.copy(self)
        taken.experiments = dict(self.experiments)
        return taken

    def fit(self) -> Run:
        return self.record(make_run(self.dataset, self.schema, self.settings, self.known_control))

    def record(self, run: Run) -> Run:
        numbered = replace(run, number=self.runs[-1].number + 1 if self.runs else 1)
        self.runs = [*self.runs, numbered][-MOST_RUNS:]
        return numbered

    def record_errors(self, run: Run, errors: MeanErrors) -> Run:
        scored = replace(run, errors=errors)
        self.runs = [scored if other is run else other for other in self.runs]
        return scored

    def _alike(self, run: Run, settings: Settings) -> bool:
        """A setting that is hidden, as it has no effect, makes no new run."""
        in_play = settings.in_play(has_free_features=not self.dataset.directions.all())
        return all(getattr(run.settings, name) == getattr(settings, name) for name in in_play)

    def runs_on_dataset(self) -> list[Run]:
        return [run for run in self.runs if run.digest == self.dataset.digest]


def with_adjusted_scores(table: Table, dataset: Dataset, run: Run) -> pd.DataFrame:
    """Every row as the file has it, then its decided class and scores, blank if it is not used."""
    scores = np.full((len(table), dataset.X.shape[1]), np.nan)
    scores[dataset.rows] = apply_map(dataset.X, run.components)
    frame = table.as_text()
    if dataset.schema.decisions:
        decided = np.full(len(table), "", object)
        decided[dataset.rows] = np.array(dataset.class_names, object)[dataset.y]
        frame[unused_name(f"{dataset.target} (decided)", frame)] = decided
    names = list(frame)
    for name in dataset.encoder.names:
        names.append(unused_name(f"{name} (adjusted)", names))
    added = pd.DataFrame(scores, frame.index, names[frame.shape[1] :])
    return pd.concat([frame, added], axis=1)
