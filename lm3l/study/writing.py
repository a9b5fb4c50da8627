"""Writing a study file.

The table is stored as it was read, and each run with its counts, so that no later
change to the reader or the solver can alter what a study says.
"""

import io
import zipfile
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from lm3l import __version__
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.data.schema import Schema
from lm3l.evaluation.runs import Run
from lm3l.files.table import Table
from lm3l.study.manifest import (
    FORMAT,
    MANIFEST,
    MAPS,
    SOURCE,
    TABLE,
    VERSION,
    Manifest,
    SavedColumn,
    SavedComparison,
    SavedFate,
    SavedRun,
    SavedSource,
    SavedTable,
    SavedTraining,
    recast,
)
from lm3l.study.study import Study, Trial


def study_bytes(study: Study) -> bytes:
    runs = list(study.runs)
    trainings = list(dict.fromkeys(run.training for run in runs))
    trial = study.experiments.get("compare")
    schemas: list[Schema] = []
    for schema in (study.schema, *(run.schema for run in runs), trial and trial.schema):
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
        chosen_epoch=study.chosen_epoch,
        model=study.model_choice,
        runs=list(map(saved, runs)),
        trainings=[recast(t, SavedTraining, epochs=list(t.maps)) for t in trainings],
        comparison=_saved_comparison(trial, schemas) if trial else None,
    )
    maps = io.BytesIO()
    stacks: dict[str, Any] = {
        str(at): np.stack([*t.maps.values()]) for at, t in enumerate(trainings)
    }
    np.savez(maps, allow_pickle=False, **stacks)
    return _zipped(
        {
            MANIFEST: msgspec.json.format(
                msgspec.json.encode(manifest, enc_hook=np.generic.item), indent=1
            ),
            TABLE: _cells(study.table).to_parquet(compression="zstd", index=False),
            MAPS: maps.getvalue(),
            SOURCE: study.source.data,
        }
    )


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
    plan, records = trial.experiment.plan, trial.experiment.records()
    return recast(
        plan,
        SavedComparison,
        tables=list(plan.datasets),
        records=records.to_dict("records"),
        schema=trial.schema and schemas.index(trial.schema),
    )
