"""Writing a study file.

The table is stored as it was read, and each run with its counts, so that no later
change to the reader or the solver can alter what a study says.
"""

import io
import json
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from lm3l import __version__
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.data.schema import Schema
from lm3l.evaluation.comparison import Comparison
from lm3l.evaluation.experiment import Experiment
from lm3l.evaluation.runs import Run
from lm3l.files.table import Table
from lm3l.order.fate import Fate
from lm3l.study.manifest import FORMAT, MANIFEST, MAPS, SOURCE, TABLE, VERSION
from lm3l.study.study import Study


def study_bytes(study: Study) -> bytes:
    runs = list(study.runs)
    trainings = list(dict.fromkeys(run.training for run in runs))
    comparison = study.experiments.get("compare")
    schemas: list[Schema] = []

    def place_of(schema: Schema) -> int:
        if schema not in schemas:
            schemas.append(schema)
        return schemas.index(schema)

    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "source": {"name": study.source.name, "options": asdict(study.source.options)},
        "table": _table_facts(study.table),
        "schema": place_of(study.schema),
        "settings": asdict(study.settings),
        "chosen_epoch": study.chosen_epoch,
        "model": study.model_choice and asdict(study.model_choice),
        "runs": [
            _run_facts(run)
            | {"schema": place_of(run.schema), "training": trainings.index(run.training)}
            for run in runs
        ],
        "trainings": [
            {name: value for name, value in vars(training).items() if name != "maps"}
            | {"epochs": list(training.maps)}
            for training in trainings
        ],
        "comparison": comparison
        and _comparison_facts(comparison.experiment)
        | {"schema": comparison.schema and place_of(comparison.schema)},
        "schemas": [asdict(schema) for schema in schemas],
    }
    maps = io.BytesIO()
    stacks: dict[str, Any] = {
        str(at): np.stack([*t.maps.values()]) for at, t in enumerate(trainings)
    }
    np.savez(maps, allow_pickle=False, **stacks)
    return _zipped(
        {
            MANIFEST: json.dumps(manifest, indent=1, allow_nan=False).encode(),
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


def _table_facts(table: Table) -> dict[str, Any]:
    return {
        "reading": asdict(table.reading),
        "digest": table.digest,
        "sheets": table.sheets,
        "notices": table.notices,
        "columns": [
            {
                name: getattr(column, name)
                for name in ("name", "kind", "levels", "has_declared_order", "unit")
            }
            | {"faults": column.faults and asdict(column.faults)}
            for column in table.columns
        ],
    }


def _run_facts(run: Run) -> dict[str, Any]:
    def outcome(fate: Fate) -> dict[str, Any]:
        return {name: value for name, value in asdict(fate).items() if name != "before"}

    return {
        "number": run.number,
        "settings": asdict(run.settings),
        "epoch": run.epoch,
        "before": asdict(run.fate.before),
        "fate": outcome(run.fate),
        "control": outcome(run.control),
        "errors": run.errors and asdict(run.errors),
    }


def _comparison_facts(experiment: Experiment[Comparison]) -> dict[str, Any]:
    plan, records = experiment.plan, experiment.records()
    return {
        "tables": list(plan.datasets),
        "distances": plan.distances,
        "classifiers": plan.classifiers,
        "settings": asdict(plan.settings),
        "records": records.astype(object).where(records.notna(), None).to_dict("records"),
    }
