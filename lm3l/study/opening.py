"""Reading a study file. People mail these, so nothing in one is trusted or run."""

import io
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.errors import InputError
from lm3l.core.parameters import SHARE, settings_of
from lm3l.data.dataset import Dataset, prepare
from lm3l.data.samples import sample_dataset, samples
from lm3l.data.schema import Schema
from lm3l.data.source import Source
from lm3l.evaluation.comparison import MEASURES, Comparison
from lm3l.evaluation.distances import CONTROL, DISTANCES
from lm3l.evaluation.experiment import Experiment, Record
from lm3l.evaluation.folds import FOLDS
from lm3l.evaluation.runs import Run
from lm3l.files.archives import DAMAGED_ARCHIVE, TooLarge, check_unpacked_size
from lm3l.files.formats.parquet import load_parquet
from lm3l.files.table import Column, Kind, Table
from lm3l.fitting.training import Training
from lm3l.numerics.arrays import Floats
from lm3l.order.fate import Fate
from lm3l.study.manifest import (
    FORMAT,
    MANIFEST,
    MAPS,
    SOURCE,
    TABLE,
    VERSION,
    Heading,
    Manifest,
    SavedComparison,
    SavedRun,
    SavedTable,
    SavedTraining,
    recast,
)
from lm3l.study.migration import from_version_1
from lm3l.study.study import Study, Trial

# What the libraries raise for bytes that are no archive, JSON, Parquet or arrays.
_UNREADABLE = (*DAMAGED_ARCHIVE, pa.ArrowException, KeyError, ValueError, OSError, MemoryError)
_DAMAGED = "The file is not an lm3l study, or is damaged; choose another, or save it again."


class _NewerFormat(InputError):
    pass


@dataclass(frozen=True, eq=False)
class _Members:
    manifest: Manifest
    source: bytes
    cells: pd.DataFrame
    maps: list[Floats]


def load_study(data: bytes) -> Study:
    """Only the unpacking and the checks call a file damaged. A fault of ours shows as itself."""
    members = _unpack(data)
    try:
        return _study(members)
    except InputError as refusal:
        raise InputError(_DAMAGED) from refusal


def _unpack(data: bytes) -> _Members:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked_size(archive)
            text = archive.read(MANIFEST)
            _check_version(msgspec.json.decode(text, type=Heading))
            manifest = msgspec.json.decode(text, type=Manifest)
            stacks = io.BytesIO(archive.read(MAPS))
            check_unpacked_size(zipfile.ZipFile(stacks))
            with np.lib.npyio.NpzFile(stacks, allow_pickle=False) as arrays:
                maps = [np.asarray(arrays[str(at)]) for at in range(len(manifest.trainings))]
            cells = load_parquet(archive.read(TABLE), columns_per_cell=2).to_pandas()
            return _Members(manifest, archive.read(SOURCE), cells, maps)
    except (_NewerFormat, TooLarge):
        raise
    except (*_UNREADABLE, msgspec.DecodeError) as error:
        raise InputError(_DAMAGED) from error


def _check_version(heading: Heading) -> None:
    _require(heading.format == FORMAT)
    if heading.version > VERSION:
        raise _NewerFormat(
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
        _require(choice.classifier in CLASSIFIERS and choice.blend in SHARE)
        study.model_choice = choice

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
