"""Scoring a file of new cases. Every row stays, scored or with the reason why not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.text import counted, listed, quoted
from lm3l.data.codes import with_codes_as_gaps
from lm3l.data.dataset import Dataset
from lm3l.data.features import Feature, level_places
from lm3l.data.source import Source
from lm3l.files.columns import read_as
from lm3l.files.dates import EITHER_ORDER
from lm3l.files.numbers import COULD_BE_THOUSANDS, EITHER_MARK, unit_keys
from lm3l.files.reading import read_table
from lm3l.files.table import Column, Kind, ReadOptions, Table
from lm3l.files.writing import unused_name
from lm3l.numerics.arrays import Flags, Floats
from lm3l.prediction.model import Model

_FARTHEST = 1e12  # Training ranges away, past which distances lose all meaning.
_FRACTION_OR_PERCENT = "which may be a fraction or a percentage; give it a % sign, in a CSV file"
_UNSEEN = "a level that no graded row has"
_FLAG_THAT_SETTLES = {EITHER_MARK: "--decimal", EITHER_ORDER: "--dates"}


@dataclass(frozen=True, eq=False)
class Cases:
    table: Table
    values: Floats  # One column per feature, NaN where a cell cannot be used.
    notes: list[str]
    is_outside: Flags
    is_usable: Flags
    settling_flags: list[str]  # The reading options that would settle ambiguous cells.


@dataclass(frozen=True, eq=False)
class Scored:
    frame: pd.DataFrame
    summary: str


def read_cases(source: Source, dataset: Dataset) -> Cases:
    table = _table_with(source, [feature.name for feature in dataset.features])
    coded, encoder = with_codes_as_gaps(table, dataset.schema.missing), dataset.encoder
    notes: list[list[str]] = [[] for _ in range(len(table))]
    values = np.empty((len(table), len(dataset.features)))
    is_outside, is_usable = np.zeros(len(table), bool), np.ones(len(table), bool)
    causes: set[str] = set()
    for place, feature in enumerate(dataset.features):
        column, low, high = coded[feature.name], encoder.lows[place], encoder.highs[place]
        found, reasons = _values_of(column, feature, table.reading, max(abs(low), abs(high)))
        causes.update(reasons)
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
        # A cell that was misread is no gap: scoring without it would hide the fault.
        is_a_gap = (reasons == "") | (reasons == _UNSEEN) & feature.is_category
        is_usable &= ~np.isnan(found) | (is_a_gap & dataset.schema.keep_gaps)
    is_usable &= ~np.isnan(values).all(axis=1)
    flags = [flag for cause, flag in _FLAG_THAT_SETTLES.items() if cause in causes]
    return Cases(table, values, ["; ".join(row) for row in notes], is_outside, is_usable, flags)


def _table_with(source: Source, names: list[str]) -> Table:
    table = read_table(source.data, source.name, source.options, expected=names)
    missing = [name for name in names if name not in table]
    if missing and len(table.sheets) > 1:
        raise InputError(
            f"Sheet {quoted(table.reading.sheet)} lacks {listed(missing, 12)}; add a column for "
            f"each, or choose among the sheets {listed(table.sheets)}.",
            "--sheet",
        )
    if missing:
        raise InputError(
            f"The file lacks {listed(missing, 12)}; it needs a column for every feature that the "
            "study uses."
        )
    return table


def _values_of(
    column: Column, feature: Feature, reading: ReadOptions, largest_graded: float
) -> tuple[Floats, np.ndarray]:
    """The values, and for each cell that has none and is not a gap, the reason."""
    reasons = np.full(len(column.values), "", object)
    if feature.kind is Kind.WORDS:
        values = level_places(column, feature.levels).copy()
        unseen = values >= len(feature.levels)
        reasons[unseen], values[unseen] = _UNSEEN, np.nan
        return values, reasons

    if column.kind is not feature.kind:  # In a few rows, one typo can outvote the rest.
        column = read_as(feature.kind, column.name, column.text, reading)
    values = column.values.copy()
    if column.faults:
        reasons[column.text.index.get_indexer(column.faults.lines)] = column.faults.reasons

    def refuse(cells: Flags, reason: str) -> None:
        reasons[cells], values[cells] = reason, np.nan

    if reading.separator and not reading.decimal:  # The file is too short to show its mark.
        has_group = column.text.str.contains(rf"(?:^|[^0-9.]){COULD_BE_THOUSANDS}(?:[^0-9]|$)")
        refuse(has_group.to_numpy() & (np.abs(values) <= largest_graded / 1000), EITHER_MARK)
    known = ~np.isnan(values)
    unit, graded_unit = unit_keys(pd.Series([column.unit, feature.unit]))
    if unit and graded_unit and unit != graded_unit:
        refuse(known, f"but the graded rows are in {feature.unit}")
    # A workbook holds the 12% that it shows as 0.12.
    elif (unit, graded_unit) == ("%", "") and largest_graded <= 1:
        values /= 100
    elif (unit, graded_unit) == ("", "%") and (np.abs(values[known]) <= 1).all():
        refuse(known & (values != 0), _FRACTION_OR_PERCENT)
    return values, reasons


def score_cases(model: Model, cases: Cases, *, with_chances: bool = False) -> Scored:
    usable = cases.is_usable
    predicted = np.full(len(usable), "", object)
    if usable.any():
        names = np.array(model.dataset.class_names, object)
        predicted[usable] = names[model.predict(cases.values[usable])]
    frame = cases.table.as_text().reset_index(drop=True)
    heading, reasons = (unused_name(name, frame) for name in ("predicted", "note"))
    frame[heading] = predicted
    frame[reasons] = [
        note and f"{'Scored, but' if is_scored else 'Not scored:'} {note}."
        for note, is_scored in zip(cases.notes, usable, strict=True)
    ]
    if with_chances:
        chances = np.full((len(usable), len(model.dataset.class_names)), np.nan)
        if usable.any():
            chances[usable] = model.probabilities(cases.values[usable])
        for name, column in zip(model.dataset.class_names, chances.T, strict=True):
            frame[unused_name(f"chance of {name}", frame)] = column
    summary = f"Scored {usable.sum():,} of {counted(len(usable), 'row')}."
    if gappy := int((np.isnan(cases.values).any(axis=1) & usable).sum()):
        summary += f" In {gappy:,} of them a typical value stands in for a missing one."
    if outside := int((cases.is_outside & usable).sum()):
        summary += f" In {outside:,} of them a value is outside the graded rows' range."
    if any(cases.notes):
        summary += f" The reasons are in the `{reasons}` column."
    if heading != "predicted":
        summary += f" The file already has `predicted`, so the new grades are in `{heading}`."
    return Scored(frame, summary)
