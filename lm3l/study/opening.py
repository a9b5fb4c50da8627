"""Reading a study file. People mail these, so nothing in one is trusted or run."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from enum import StrEnum
from functools import lru_cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
import pandas as pd
import pyarrow as pa

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.errors import InputError
from lm3l.data.dataset import Dataset, prepare
from lm3l.data.samples import sample_dataset
from lm3l.data.schema import Schema
from lm3l.data.source import Source
from lm3l.evaluation.comparison import MEASURES, Comparison
from lm3l.evaluation.distances import CONTROL, DISTANCES
from lm3l.evaluation.error_rate import MeanErrors
from lm3l.evaluation.experiment import Experiment
from lm3l.evaluation.runs import Run
from lm3l.files.archives import DAMAGED_ARCHIVE, TooLarge, check_unpacked_size
from lm3l.files.formats.parquet import load_parquet
from lm3l.files.table import Column, Faults, Kind, ReadOptions, Table
from lm3l.fitting.training import Settings, Training
from lm3l.learners.control import control_map
from lm3l.learners.registry import CLASSIC_LEARNERS
from lm3l.numerics.arrays import Floats
from lm3l.order.fate import Fate
from lm3l.order.pairs import PairCounts, count_pairs
from lm3l.prediction.model import ModelChoice
from lm3l.study.manifest import FORMAT, MANIFEST, MAPS, SOURCE, TABLE, VERSION
from lm3l.study.study import Study, Trial

Plain = TypeVar("Plain")

_DAMAGE = (*DAMAGED_ARCHIVE, pa.ArrowException, LookupError, TypeError, ValueError, OSError)
_DAMAGE += (AttributeError, ArithmeticError, MemoryError)  # type: ignore[assignment]


class _NewerFormat(InputError):
    pass


def load_study(data: bytes) -> Study:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked_size(archive)
            manifest = json.loads(archive.read(MANIFEST), parse_constant=_refuse)
            _require(manifest["format"] == FORMAT and manifest["version"] >= 1)
            if manifest["version"] > VERSION:
                raise _NewerFormat(
                    f"The study has format version {manifest['version']:d}, and this lm3l reads up "
                    f"to {VERSION}; update lm3l to open it."
                )
            return _study(manifest, archive)
    except (_NewerFormat, TooLarge):
        raise
    except _DAMAGE as error:
        raise InputError(
            "The file is not an lm3l study, or is damaged; choose another, or save it again."
        ) from error


def _refuse(word: str) -> None:
    raise ValueError(word)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent study")


def _typed(kind: Any, value: Any) -> Any:
    """A JSON value as the annotated type, or an error."""
    options = get_args(kind)
    if isinstance(kind, UnionType):
        return None if value is None else _typed(options[0], value)
    if get_origin(kind) is tuple:
        _require(isinstance(value, list))
        return tuple(_typed(options[0], item) for item in value)
    if get_origin(kind) is Mapping:
        return {name: _typed(options[1], item) for name, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        return _build(kind, value)
    _require(
        issubclass(kind, StrEnum) or type(value) is kind or (kind is float and type(value) is int)
    )
    return kind(value)


def _build(record: type[Plain], facts: dict[str, Any], **parts: Any) -> Plain:
    kinds = {field.name: field.type for field in fields(record)}  # type: ignore[arg-type]
    plain = {name: _typed(kinds[name], value) for name, value in facts.items() if name not in parts}
    return record(**plain, **parts)


def _study(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Study:
    options = _build(ReadOptions, manifest["source"]["options"])
    source = _build(Source, manifest["source"], data=archive.read(SOURCE), options=options)
    table = _table(manifest["table"], source.name, archive.read(TABLE))
    schemas = [_build(Schema, facts) for facts in manifest["schemas"]]
    _require(all(_fits(schema, table) for schema in schemas))
    study = Study(source, table, schemas[manifest["schema"]])
    study.settings = _settings(manifest["settings"])
    study.chosen_epoch = _typed(int | None, manifest["chosen_epoch"])
    if manifest["model"]:
        choice = study.model_choice = _build(ModelChoice, manifest["model"])
        _require(choice.classifier in CLASSIFIERS and 0 <= choice.blend <= 1)

    @lru_cache(2)  # Runs on one schema mostly follow each other, and a data set is large.
    def dataset_of(place: int) -> Dataset:
        return study.dataset if place == manifest["schema"] else prepare(table, schemas[place])

    with np.load(io.BytesIO(archive.read(MAPS)), allow_pickle=False) as maps:
        check_unpacked_size(maps.zip)
        trainings = [
            _training(facts, maps[str(at)]) for at, facts in enumerate(manifest["trainings"])
        ]
    for facts in manifest["runs"]:
        dataset = dataset_of(facts["schema"])
        run = _run(facts, dataset.schema, dataset.digest, trainings[facts["training"]])
        _require(run.components.shape == 2 * dataset.X.shape[1:])
        study.runs.append(run if manifest["version"] > 1 else _with_agreement(run, dataset))
    if study.chosen_epoch is not None:
        _require(study.chosen_epoch in study.runs_with_current_settings()[0].training.maps)
    if facts := manifest["comparison"]:
        schema = None if facts["schema"] is None else schemas[facts["schema"]]
        datasets = {
            n: prepare(table, schema) if schema else sample_dataset(n) for n in facts["tables"]
        }
        study.experiments["compare"] = Trial(_comparison(facts, datasets), schema)
    return study


def _table(facts: dict[str, Any], name: str, content: bytes) -> Table:
    cells = (
        load_parquet(content, columns_per_cell=2).to_pandas().set_index("line").rename_axis(None)
    )
    columns = []
    for place, about in enumerate(facts["columns"]):
        column = _build(
            Column,
            about,
            kind=Kind(about["kind"]),
            text=cells[f"text {place}"].astype("str"),
            values=cells[f"value {place}"].to_numpy(np.float64, copy=True),
            faults=about["faults"] and _build(Faults, about["faults"]),
        )
        known = column.values[~np.isnan(column.values)]
        _require(np.isfinite(known).all() and column.text.notna().all())
        _require(column.kind is not Kind.WORDS or np.isin(known, range(len(column.levels))).all())
        columns.append(column)
    reading = _build(ReadOptions, facts["reading"])
    return _build(Table, facts, name=name, columns=tuple(columns), reading=reading)


def _fits(schema: Schema, table: Table) -> bool:
    named = {*schema.proposed.roles, *schema.missing}
    are_positive = min(schema.most_levels or 1, schema.proposed.steps or 1) > 0
    return are_positive and named <= set(schema.roles) == set(table.names)


def _with_agreement(run: Run, dataset: Dataset) -> Run:
    """Format 1 lacks the two counts behind coverage and agreement. The others stay as saved."""

    def completed(saved: PairCounts, components: Floats | None) -> PairCounts:
        counts = count_pairs(dataset.recorded(components), dataset.y, dataset.directions)
        return replace(saved, unequal=counts.unequal, agreeing=counts.agreeing)

    before = completed(run.fate.before, None)
    fate, control = (
        replace(saved, before=before, after=completed(saved.after, components))
        for saved, components in (
            (run.fate, run.components),
            (run.control, control_map(dataset.directions)),
        )
    )
    return replace(run, fate=fate, control=control)


def _settings(facts: dict[str, Any]) -> Settings:
    settings = _build(Settings, facts)
    settings.learner(np.ones(1, np.int64))._check_parameters()
    _require(0 <= settings.seed < 2**32 and settings.free_learner in (None, *CLASSIC_LEARNERS))
    return settings


def _training(facts: dict[str, Any], stack: np.ndarray) -> Training:
    _require(stack.dtype == np.float64 and np.isfinite(stack).all())
    maps = dict(zip(_typed(tuple[int, ...], facts["epochs"]), stack, strict=True))
    training = _build(Training, {k: v for k, v in facts.items() if k != "epochs"}, maps=maps)
    _require(training.best_epoch in maps and max(maps) <= training.last_epoch)
    _require(len(training.losses) == len(training.rates) == len(training.undone))
    return training


def _run(facts: dict[str, Any], schema: Schema, digest: str, training: Training) -> Run:
    before = _build(PairCounts, facts["before"])
    fate, control = (
        _build(Fate, facts[part], before=before, after=_build(PairCounts, facts[part]["after"]))
        for part in ("fate", "control")
    )
    errors = facts["errors"] and _build(MeanErrors, facts["errors"])
    _require(not errors or len(errors.agreements) == 3)
    epoch, number = (_typed(int, facts[name]) for name in ("epoch", "number"))
    settings = _settings(facts["settings"])
    return Run(schema, settings, digest, training, epoch, fate, control, errors, number)


def _comparison(facts: dict[str, Any], datasets: dict[str, Dataset]) -> Experiment[Comparison]:
    distances, classifiers = (tuple(facts[name]) for name in ("distances", "classifiers"))
    _require(set(distances) <= set(DISTANCES) and set(classifiers) <= set(CLASSIFIERS))
    experiment = Experiment(
        Comparison(datasets, distances, classifiers, _settings(facts["settings"]))
    )
    groups = [(table, distance) for table in datasets for distance in (*distances, CONTROL)]
    if facts["records"]:
        records = pd.DataFrame(facts["records"])
        # Format 1 has no coverage or agreement.
        records[list(MEASURES)] = records.reindex(columns=MEASURES).astype(float)
        _require(set(records["classifier"]) <= set(classifiers))
        for (table, distance, fold), rows in records.groupby(["table", "distance", "fold"]):
            experiment.take(groups.index((table, distance)), fold - 1, rows.to_dict("records"))
    return experiment
