"""Writing a study file.

The table is stored as it was read, and each run with its counts, so that no later
change to the reader or the solver can alter what a study says.
"""

import io
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from lm3l import __version__
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.evaluation.runs import Run
from lm3l.fitting.training import Training
from lm3l.io.table import Table
from lm3l.model.grader import Model
from lm3l.preprocessing.schema import Schema
from lm3l.study.manifest import (
    FORMAT,
    MANIFEST,
    MAPS,
    MODEL,
    SOURCE,
    SURPRISES,
    TABLE,
    VERSION,
    Manifest,
    SavedColumn,
    SavedComparison,
    SavedFate,
    SavedModel,
    SavedRanges,
    SavedRun,
    SavedSource,
    SavedSweep,
    SavedTable,
    SavedTraining,
    recast,
)
from lm3l.study.study import Study, Trial


class Member(NamedTuple):
    """A part of the file, which need not be encoded again for the same `owner`."""

    owner: object
    encode: Callable[[], bytes]


def study_bytes(study: Study) -> bytes:
    return _zipped({name: member.encode() for name, member in study_members(study).items()})


def study_members(study: Study) -> dict[str, Member]:
    runs = list(study.runs)
    trainings = list(dict.fromkeys(run.training for run in runs))
    trials = {slot: trial for slot, trial in study.experiments.items() if trial.was_asked_for}
    trial, swept = trials.get("compare"), trials.get("tune")
    model = study.current_model
    model = model if model and model.is_storable else None
    ranges = study.current_ranges if model else None
    schemas: list[Schema] = []
    for schema in (study.schema, *(done.schema for done in (*runs, trial, swept) if done)):
        if schema and schema not in schemas:
            schemas.append(schema)

    def saved(run: Run) -> SavedRun:
        fates = {name: recast(getattr(run, name), SavedFate) for name in ("fate", "control")}
        places = {"schema": schemas.index(run.schema), "training": trainings.index(run.training)}
        return recast(run, SavedRun, before=run.fate.before, **fates, **places)

    columns = [recast(column, SavedColumn) for column in study.table.columns]
    manifest = Manifest(
        FORMAT,
        VERSION,
        written_by=__version__,
        source=recast(study.source, SavedSource),
        table=recast(study.table, SavedTable, columns=columns),
        schemas=schemas,
        schema=0,
        settings=study.settings,
        chosen_epoch=study.chosen_epoch if study.runs_with_current_settings() else None,
        model=study.model_choice,
        runs=list(map(saved, runs)),
        trainings=[recast(t, SavedTraining, epochs=list(t.maps)) for t in trainings],
        comparison=_saved_comparison(trial, schemas) if trial else None,
        sweep=_saved_sweep(swept, schemas) if swept else None,
        fitted=recast(model, SavedModel, columns=model.dataset.encoder.columns) if model else None,
        ranges=recast(ranges, SavedRanges) if ranges else None,
        range_rate=study.range_rate,
        limits=dict(study.limits),
    )
    text = msgspec.json.format(msgspec.json.encode(manifest, enc_hook=np.generic.item), indent=1)
    return {
        MANIFEST: Member(manifest, lambda: text),
        TABLE: Member(
            study.table, lambda: _cells(study.table).to_parquet(compression="zstd", index=False)
        ),
        SOURCE: Member(study.source, lambda: study.source.data),
        **{MAPS.format(at): Member(t, partial(_maps_bytes, t)) for at, t in enumerate(trainings)},
        **({MODEL: Member(model, partial(_model_bytes, model))} if model else {}),
        **({SURPRISES: Member(ranges, lambda: _array_bytes(ranges.surprises))} if ranges else {}),
    }


def _maps_bytes(training: Training) -> bytes:
    return _array_bytes(np.stack([*training.maps.values()]))


def _array_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _model_bytes(model: Model) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **model.to_arrays())
    return buffer.getvalue()


def _zipped(members: dict[str, bytes]) -> bytes:
    if sum(map(len, members.values())) > MAX_UNPACKED_BYTES:
        raise InputError("The study would be past the limit of 1 GB; use a part of the table.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _cells(table: Table) -> pd.DataFrame:
    cells: dict[str, Any] = {"line": table.lines}
    for place, column in enumerate(table.columns):
        cells |= {f"text {place}": column.text.array, f"value {place}": column.values}
    return pd.DataFrame(cells)


def _saved_comparison(trial: Trial, schemas: list[Schema]) -> SavedComparison:
    plan = trial.experiment.plan
    return recast(
        plan,
        SavedComparison,
        tables=list(plan.datasets),
        records=trial.experiment.rows(),
        schema=trial.schema and schemas.index(trial.schema),
    )


def _saved_sweep(trial: Trial, schemas: list[Schema]) -> SavedSweep:
    plan, results = trial.experiment.plan, trial.experiment.results()
    return SavedSweep(dict(plan.grids), plan.settings, results, schemas.index(plan.dataset.schema))
