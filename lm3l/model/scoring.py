"""Scoring new cases. Every row stays, with its grade or the reason why it has none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.progress import stage
from lm3l.core.text import counted, listed, quoted
from lm3l.io.columns import read_as
from lm3l.io.dates import EITHER_ORDER
from lm3l.io.numbers import COULD_BE_THOUSANDS, EITHER_MARK, unit_keys
from lm3l.io.reading import read_table
from lm3l.io.table import Column, Kind, ReadOptions, Table
from lm3l.io.writing import unused_name
from lm3l.model.explaining import pull_text, pulls, strongest
from lm3l.model.grader import Model
from lm3l.model.held_out import USUAL_RATE, Ranges, class_ranges
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.encoding import Feature, level_places
from lm3l.preprocessing.sources import Source

_FARTHEST = 1e12  # Training ranges away, past which distances lose all meaning.
_FRACTION_OR_PERCENT = "which may be a fraction or a percentage; give it a % sign, in a CSV file"
_MOST_NAMED = 12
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
    drift: str  # A notice, or empty.


@dataclass(frozen=True)
class Drift:
    feature: Feature
    how: str
    shift: float  # The share of the rows that would have to move.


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
        is_usable &= ~np.isnan(found) | (reasons == "") | (reasons == _UNSEEN)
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


def score_cases(
    model: Model,
    cases: Cases,
    ranges: Ranges | None = None,
    rate: float = USUAL_RATE,
    *,
    with_chances: bool = False,
    n_reasons: int = 0,
) -> Scored:
    dataset, usable = model.dataset, cases.is_usable
    names, values = np.array(dataset.class_names, object), cases.values[usable]
    ranks: Integers = np.empty(0, np.int64)
    chances = np.empty((0, len(names)))
    if usable.any():
        with stage(0, 1 / (1 + len(dataset.features) * bool(n_reasons))):
            ranks, chances = model.verdicts(values)
    frame = cases.table.as_text().reset_index(drop=True)

    def add(name: str, cells: Any, blank: object = "") -> str:
        name = unused_name(name, frame)
        frame[name] = pd.Series(cells, np.flatnonzero(usable)).reindex(
            frame.index, fill_value=blank
        )
        return name

    heading, noted = add("predicted", names[ranks]), unused_name("note", frame)
    frame[noted] = [
        note and f"{'Scored, but' if is_scored else 'Not scored:'} {note}."
        for note, is_scored in zip(cases.notes, usable, strict=True)
    ]
    sentences = [f"Scored {usable.sum():,} of {counted(len(usable), 'row')}."]
    if gappy := int(np.isnan(values).any(axis=1).sum()):
        sentences.append(f"In {gappy:,} of them a typical value stands in for a missing one.")
    if outside := int((cases.is_outside & usable).sum()):
        sentences.append(f"In {outside:,} of them a value is outside the graded rows' range.")
    if any(cases.notes):
        sentences.append(f"The reasons are in the `{noted}` column.")
    if heading != "predicted":
        sentences.append(f"The file already has `predicted`, so the new grades are in `{heading}`.")
    if ranges:
        ends = class_ranges(ranks, chances, ranges.surprises, rate)
        low, high = add("predicted_low", names[ends[0]]), add("predicted_high", names[ends[1]])
        sentences.append(
            f"For {rate * 100:g}% of cases like the graded rows, the true class is from `{low}` to "
            f"`{high}`."
        )
    if with_chances:
        for name, column in zip(names, chances.T, strict=True):
            add(f"chance of {name}", column, np.nan)
    for number, texts in enumerate(_reasons(model, values, n_reasons).T, 1):
        add(f"reason {number}", texts)
    return Scored(frame, " ".join(sentences), _drift_notice(drifts(dataset, values)))


def _reasons(model: Model, values: Floats, most: int) -> np.ndarray:
    texts = np.full((len(values), min(most, values.shape[1])), "", object)
    if texts.size:
        with stage(1 / (1 + values.shape[1]), 1, "finding reasons"):
            for row, case, pull in zip(texts, values, pulls(model, values), strict=True):
                found = [pull_text(model.dataset, case, pull, at) for at in strongest(pull, most)]
                row[: len(found)] = found
    return texts


def _drift_notice(found: list[Drift]) -> str:
    named = [f"{quoted(drift.feature.name)} ({drift.how})" for drift in found[:_MOST_NAMED]]
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return (
        f"These cases have drifted from the graded rows in {', '.join(named)}{more}, so the "
        "model's measured errors and its ranges may not hold for them."
        if found
        else ""
    )


_FEWEST_CASES = 20
_LEAST_SHIFT = 0.15  # In a large file any shift is certain, and most do not matter.
_FALSE_ALARMS = 0.001  # For the whole file.


def drifts(dataset: Dataset, cases: Floats) -> list[Drift]:
    """The largest first."""
    if len(cases) < _FEWEST_CASES:
        return []
    found = []
    for feature, graded, new in zip(dataset.features, dataset.values.T, cases.T, strict=True):
        gaps = [np.isnan(column) for column in (graded, new)]
        known = graded[~gaps[0]], new[~gaps[1]]
        tests = {"more gaps" if gaps[1].mean() > gaps[0].mean() else "fewer gaps": _mix(*gaps)}
        if feature.is_category:
            tests["another mix"] = _mix(*known)
        elif min(map(len, known)) >= _FEWEST_CASES:
            test = scipy.stats.ks_2samp(*known, method="asymp")
            tests["higher" if test.statistic_sign > 0 else "lower"] = test.statistic, test.pvalue
        clear = [
            Drift(feature, how, float(shift))
            for how, (shift, chance) in tests.items()
            if shift >= _LEAST_SHIFT and chance < _FALSE_ALARMS / (2 * len(dataset.features))
        ]
        found += sorted(clear, key=lambda drift: drift.shift)[-1:]
    return sorted(found, key=lambda drift: -drift.shift)


def _mix(graded: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """How far two mixes of levels are apart, and the chance of that by luck."""
    if min(len(graded), len(new)) < _FEWEST_CASES:
        return 0.0, 1.0
    levels = np.unique(np.append(graded, new), return_inverse=True)[1]
    counts = np.array(
        [np.bincount(p, minlength=levels.max() + 1) for p in np.split(levels, [len(graded)])]
    )
    shift = np.abs(counts[0] / len(graded) - counts[1] / len(new)).sum() / 2
    # The test would take two or three rows of a rare level for proof.
    is_rare = counts.sum(axis=0) * min(len(graded), len(new)) < 5 * len(levels)
    pooled = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])
    return shift, scipy.stats.chi2_contingency(pooled[:, pooled.any(axis=0)]).pvalue
