"""Reading a study file of any version. People mail these, so nothing in one is trusted or run."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from lm3l._numerics.arrays import Floats
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.errors import InputError
from lm3l.core.limits import DAMAGED_ARCHIVE, TooLarge, check_unpacked_size
from lm3l.core.parameters import COUNT, RANGE_RATES, SHARE, settings_of
from lm3l.evaluation.comparison import CONTROL, DISTANCES, MEASURES, Comparison
from lm3l.evaluation.experiment import Experiment, Record
from lm3l.evaluation.runs import Run
from lm3l.evaluation.sweeps import MOST_VALUES, SWEEP_MEASURES, Sweep
from lm3l.fitting.training import Training
from lm3l.io.formats.frames import load_parquet
from lm3l.io.table import Column, Kind, Table
from lm3l.learners.settings import PAPER_GRIDS, SETTINGS
from lm3l.model.grader import restore_model
from lm3l.model.held_out import Ranges
from lm3l.order.fate import Fate, control_map
from lm3l.order.pairs import PairCounts, count_ranked
from lm3l.preprocessing.dataset import Dataset, prepare
from lm3l.preprocessing.folds import FOLDS
from lm3l.preprocessing.schema import Schema
from lm3l.preprocessing.sources import Source, sample_dataset, samples
from lm3l.study.manifest import (
    FORMAT,
    MANIFEST,
    MAPS,
    MODEL,
    SOURCE,
    SURPRISES,
    TABLE,
    VERSION,
    Heading,
    Manifest,
    SavedComparison,
    SavedRun,
    SavedSweep,
    SavedTable,
    SavedTraining,
    recast,
)
from lm3l.study.study import Study, Trial

# What the libraries raise for bytes that are no archive, JSON, Parquet or arrays.
_UNREADABLE = (
    *DAMAGED_ARCHIVE,
    pa.ArrowException,
    KeyError,
    ValueError,
    OSError,
    MemoryError,
    msgspec.DecodeError,
)
_DAMAGED = "The file is not an lm3l study, or is damaged; choose another, or save it again."


class Damaged(InputError):
    """The bytes are not a whole study."""


class NewerFormat(InputError):
    """A later release wrote the study."""


@dataclass(frozen=True, eq=False)
class _Members:
    manifest: Manifest
    source: bytes
    cells: pd.DataFrame
    maps: list[Floats]
    model: Arrays
    surprises: Floats


def load_study(data: bytes) -> Study:
    with _as_damage(*_UNREADABLE):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_unpacked_size(archive)
    return study_from(archive.read)


def study_from(read: Callable[[str], bytes]) -> Study:
    """From a way to read each member by name.

    Only the unpacking and the checks call a file damaged. A fault of ours shows as itself.
    """
    with _as_damage(*_UNREADABLE):
        members = _unpack(read)
    with _as_damage(InputError):
        return _study(members)


@contextmanager
def _as_damage(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (NewerFormat, TooLarge):
        raise
    except kinds as error:
        raise Damaged(_DAMAGED) from error


def _unpack(read: Callable[[str], bytes]) -> _Members:
    text = read(MANIFEST)
    _check_version(msgspec.json.decode(text, type=Heading))
    manifest = msgspec.json.decode(text, type=Manifest)
    places = range(len(manifest.trainings))
    if manifest.version == 1:
        together = _named_arrays(read("maps.npz"))
        maps = [together[str(at)] for at in places]
    else:
        maps = [_array(read(MAPS.format(at))) for at in places]
    cells = load_parquet(read(TABLE), columns_per_cell=2).to_pandas()
    model = _named_arrays(read(MODEL)) if manifest.fitted else {}
    surprises = _array(read(SURPRISES)) if manifest.ranges else np.empty(0)
    return _Members(manifest, read(SOURCE), cells, maps, model, surprises)


def _array(data: bytes) -> np.ndarray:
    return np.asarray(np.lib.format.read_array(io.BytesIO(data)))


def _named_arrays(data: bytes) -> Arrays:
    check_unpacked_size(zipfile.ZipFile(io.BytesIO(data)))
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:
        return {name: np.asarray(array) for name, array in arrays.items()}


def _check_version(heading: Heading) -> None:
    _require(heading.format == FORMAT)
    if heading.version > VERSION:
        raise NewerFormat(
            f"The study has format version {heading.version}, and this lm3l reads up to "
            f"{VERSION}; update lm3l to open it."
        )


def _require(condition: object) -> None:
    if not condition:
        raise InputError("The parts of the study do not fit together.")


def _at(items: list[Any], place: int) -> Any:
    _require(place < len(items))
    return items[place]


def _checked(record: Any) -> Any:
    for name, about in settings_of(record).items():
        about.allowed.check(name, getattr(record, name))
    return record


def _study(members: _Members) -> Study:
    saved = members.manifest
    table = _table(saved.table, saved.source.name, members.cells)
    _require(all(_fits(_checked(schema), table) for schema in saved.schemas))
    source = recast(saved.source, Source, data=members.source)
    study = Study(source, table, _at(saved.schemas, saved.schema))
    study.settings, study.chosen_epoch = _checked(saved.settings), saved.chosen_epoch
    if choice := saved.model:
        _require(
            choice.classifier in CLASSIFIERS and choice.blend in SHARE and choice.scorecard in SHARE
        )
        _require(choice.n_trees in COUNT and choice.seed in SETTINGS["seed"].allowed)
        study.model_choice = choice
    if saved.version == 1:  # Its precedents had none.
        study.model_choice = replace(study.model_choice, scorecard=0.0)

    @lru_cache(2)  # Runs on one schema mostly follow each other, and a data set is large.
    def dataset_of(place: int) -> Dataset:
        return study.dataset if place == saved.schema else prepare(table, _at(saved.schemas, place))

    trainings = list(map(_training, saved.trainings, members.maps))
    for about in saved.runs:
        dataset = dataset_of(about.schema)
        run = _run(about, dataset, _at(trainings, about.training))
        study.runs.append(from_version_1(run, dataset) if saved.version == 1 else run)
    if study.chosen_epoch is not None:
        runs = study.runs_with_current_settings()
        _require(runs and study.chosen_epoch in runs[0].training.maps)
    if comparison := saved.comparison:
        own = None if comparison.schema is None else dataset_of(comparison.schema)
        study.experiments["compare"] = Trial(
            _comparison(comparison, own), own.schema if own else None
        )
    if sweep := saved.sweep:
        swept = dataset_of(sweep.schema)
        study.experiments["tune"] = Trial(_sweep(sweep, swept), swept.schema)
    if fitted := saved.fitted:
        model = restore_model(
            study.dataset, study.model_choice, fitted.columns, Stored(members.model)
        )
        study.model = replace(model, notices=fitted.notices)
        _require(study.current_model and study.model.fingerprint == fitted.fingerprint)
        if saved.ranges:
            surprises = members.surprises
            _require(surprises.dtype == np.float64 and surprises.ndim == 1)
            _require(np.isfinite(surprises).all())
            study.ranges = Ranges(study.model, surprises, saved.ranges.folding)
    _require(saved.range_rate in RANGE_RATES)
    study.range_rate, study.limits = saved.range_rate, saved.limits
    return study


def _table(saved: SavedTable, name: str, cells: pd.DataFrame) -> Table:
    kinds = {"line": "i"}
    for place in range(len(saved.columns)):
        kinds |= {f"text {place}": "O", f"value {place}": "f"}
    _require(saved.columns and kinds == {n: dtype.kind for n, dtype in cells.dtypes.items()})
    cells, columns = cells.set_index("line").rename_axis(None), []
    for place, about in enumerate(saved.columns):
        text = cells[f"text {place}"].astype("str")
        values = cells[f"value {place}"].to_numpy(np.float64, copy=True)
        known = values[~np.isnan(values)]
        _require(np.isfinite(known).all() and text.notna().all())
        _require(about.kind is not Kind.WORDS or np.isin(known, range(len(about.levels))).all())
        if faults := about.faults:
            _require(
                0 < len(faults.reasons) == text.index.isin(faults.lines).sum() == len(faults.lines)
            )
        columns.append(recast(about, Column, text=text, values=values))
    return recast(saved, Table, name=name, columns=tuple(columns))


def _fits(schema: Schema, table: Table) -> bool:
    named = {schema.target, *schema.proposed.roles, *schema.missing}
    named |= {schema.folding.column} if schema.folding else set()
    return (
        named <= set(schema.roles) == set(table.names)
        and (schema.proposed.steps or 1) > 0
        and all(len(edit.rows) == len(edit.donors) for edit in schema.edits)
        and all(0 <= row < len(table) for e in schema.edits for row in e.rows + e.donors)
    )


def _training(saved: SavedTraining, stack: Floats) -> Training:
    _require(stack.dtype == np.float64 and stack.shape[:-2] == (len(saved.epochs),))
    _require(np.isfinite(stack).all() and saved.best_epoch in saved.epochs)
    _require(max(saved.epochs) < len(saved.losses) == len(saved.rates) == len(saved.undone))
    return recast(saved, Training, maps=dict(zip(saved.epochs, stack, strict=True)))


def _run(saved: SavedRun, dataset: Dataset, training: Training) -> Run:
    _require(
        saved.epoch in training.maps and (not saved.errors or len(saved.errors.agreements) == 3)
    )
    _require(training.maps[saved.epoch].shape == (dataset.X.shape[1], dataset.X.shape[1]))
    _checked(saved.settings)
    fate, control = (recast(f, Fate, before=saved.before) for f in (saved.fate, saved.control))
    parts = {"schema": dataset.schema, "digest": dataset.digest, "training": training}
    return recast(saved, Run, fate=fate, control=control, **parts)


def _comparison(saved: SavedComparison, own: Dataset | None) -> Experiment[Comparison]:
    _require(set(saved.distances) <= set(DISTANCES) and set(saved.classifiers) <= set(CLASSIFIERS))
    _require(own or set(saved.tables) <= set(samples()))
    datasets = {name: own or sample_dataset(name) for name in saved.tables}
    plan = Comparison(datasets, saved.distances, saved.classifiers, _checked(saved.settings))
    experiment = Experiment(plan)
    groups: list[object] = [*product(datasets, (*saved.distances, CONTROL))]
    results: dict[tuple[int, int], list[Record]] = {}
    for record in saved.records:
        group, fold = (record.get("table"), record.get("distance")), record.get("fold")
        measures = {name: record.get(name) for name in MEASURES}  # Version 1 lacks some.
        _require(group in groups and fold in range(1, FOLDS + 1))
        _require(
            record.get("classifier") in saved.classifiers and isinstance(record.get("notes"), str)
        )
        _require(not any(isinstance(value, str) for value in measures.values()))
        blanks = {name: np.nan for name, value in measures.items() if value is None}
        results.setdefault((groups.index(group), int(fold or 0) - 1), []).append(record | blanks)
    for place, records in results.items():
        experiment.take(*place, records)
    return experiment


def _sweep(saved: SavedSweep, dataset: Dataset) -> Experiment[Sweep]:
    _require(0 < len(saved.grids) <= 2 and saved.grids.keys() <= PAPER_GRIDS.keys())
    for name, grid in saved.grids.items():
        _require(0 < len(grid) <= MOST_VALUES and all(v in SETTINGS[name].allowed for v in grid))
    experiment = Experiment(Sweep(dataset, saved.grids, _checked(saved.settings)))
    numbers = {*saved.grids, *SWEEP_MEASURES}
    for group, fold, records in saved.results:
        for record in records:
            _require(record.keys() == {"distance", *numbers} and record["distance"] in DISTANCES)
            _require(not any(isinstance(record[name], str) for name in numbers))
            record |= {name: np.nan for name in numbers if record[name] is None}
        experiment.take(group, fold, records)
    return experiment


_NOTHING_LEARNED = "Nothing was learned"  # As version 1 began that notice.


def from_version_1(run: Run, dataset: Dataset) -> Run:
    """Adds the counts behind coverage and agreement. The others stay as they were saved."""

    def completed(saved: PairCounts, components: Floats | None) -> PairCounts:
        counts = count_ranked(dataset.recorded(components), dataset.y, dataset.directions)
        return replace(saved, unequal=counts.unequal, agreeing=counts.agreeing)

    before = completed(run.fate.before, None)
    fate, control = (
        replace(saved, before=before, after=completed(saved.after, components))
        for saved, components in (
            (run.fate, run.components),
            (run.control, control_map(dataset.directions)),
        )
    )
    training = run.training
    for notice in training.notices:
        if notice.startswith(_NOTHING_LEARNED):
            training = replace(training, why_nothing=notice)
    return replace(run, fate=fate, control=control, training=training)
