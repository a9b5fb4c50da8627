"""Scoring a file of new cases. Every row stays, scored or with the reason why not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l.errors import InputError, counted, listed
from lm3l.numerics.arrays import Flags, Floats
from lm3l.study.source import Source
from lm3l.study.whatif.model import Model
from lm3l.tables.columns import read_as
from lm3l.tables.dataset import Dataset
from lm3l.tables.features import Feature, level_places
from lm3l.tables.reading import read_table
from lm3l.tables.table import Column, Kind, Table
from lm3l.tables.writing import unused_name

_FARTHEST = 1e12  # Training ranges away, past which distances lose all meaning.


@dataclass(frozen=True, eq=False)
class Cases:
    table: Table
    values: Floats  # One column per feature, NaN where a cell cannot be used.
    notes: list[str]
    is_outside: Flags


@dataclass(frozen=True, eq=False)
class Scored:
    frame: pd.DataFrame
    summary: str


def read_cases(source: Source, dataset: Dataset) -> Cases:
    table = read_table(source.data, source.name, source.options, fewest_columns=1)
    if missing := [feature.name for feature in dataset.features if feature.name not in table]:
        raise InputError(
            f"The file lacks {listed(missing, 12)}; it needs a column for every feature that the "
            "study uses."
        )
    encoder = dataset.encoder
    notes: list[list[str]] = [[] for _ in range(len(table))]
    values = np.empty((len(table), len(dataset.features)))
    is_outside = np.zeros(len(table), bool)
    for place, feature in enumerate(dataset.features):
        column, low, high = table[feature.name], encoder.lows[place], encoder.highs[place]
        found, reasons = _values_of(column, feature)
        absurd = np.abs(found / 2 - low / 2) > _FARTHEST * (high / 2 - low / 2 or 1)
        reasons[absurd], found[absurd] = "which is too far from every graded row", np.nan
        outside = ((found < low) | (found > high)) & (not feature.is_category)
        reasons[outside] = (
            f"which is outside the graded rows' range, {feature.text(low)} to {feature.text(high)}"
        )
        cells = column.text.tolist()
        for row in np.flatnonzero(np.isnan(found) | outside):
            note = f"is {cells[row]}, {reasons[row]}" if reasons[row] else "is a gap"
            notes[row].append(f"{feature.name} {note}")
        values[:, place], is_outside = found, is_outside | outside
    return Cases(table, values, ["; ".join(row) for row in notes], is_outside)


def _values_of(column: Column, feature: Feature) -> tuple[Floats, np.ndarray]:
    """The values, and for each cell that has none and is not a gap, the reason."""
    reasons = np.full(len(column.values), "", object)
    if feature.kind is Kind.WORDS:
        values = level_places(column, feature.levels).copy()
        unseen = values >= len(feature.levels)
        reasons[unseen], values[unseen] = "a level that no graded row has", np.nan
        return values, reasons

    if column.kind is not feature.kind:  # In a few rows, one typo can outvote the rest.
        column = read_as(feature.kind, column.name, column.text)
    values = column.values.copy()
    if column.faults:
        reasons[column.text.index.get_indexer(column.faults.lines)] = column.faults.reasons
    if column.unit and feature.unit and column.unit.rstrip("s") != feature.unit.rstrip("s"):
        reasons[~np.isnan(values)] = f"but the graded rows are in {feature.unit}"
        values[:] = np.nan
    return values, reasons


def score_cases(model: Model, cases: Cases) -> Scored:
    usable = np.isnan(cases.values).sum(axis=1) == 0
    predicted = np.full(len(usable), "", object)
    if usable.any():
        names = np.array(model.dataset.class_names, object)
        predicted[usable] = names[model.predict(cases.values[usable])]
    frame = cases.table.as_text().reset_index(drop=True)
    frame[unused_name("predicted", frame)] = predicted
    frame[unused_name("note", frame)] = [
        note and f"{'Scored, but' if is_scored else 'Not scored:'} {note}."
        for note, is_scored in zip(cases.notes, usable, strict=True)
    ]
    summary = f"Scored {usable.sum():,} of {counted(len(usable), 'row')}."
    if outside := int((cases.is_outside & usable).sum()):
        summary += f" In {outside:,} of them a value is outside the graded rows' range."
    return Scored(
        frame, summary + (" The last column gives the reasons." if any(cases.notes) else "")
    )
