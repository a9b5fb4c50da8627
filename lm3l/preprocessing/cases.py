"""Reading new cases, from a file or a DataFrame, in the units and levels of the graded rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Flags, Floats
from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.io.columns import read_as, word_column
from lm3l.io.dates import EITHER_ORDER
from lm3l.io.numbers import COULD_BE_THOUSANDS, EITHER_MARK, unit_keys
from lm3l.io.reading import read_table
from lm3l.io.table import Column, Kind, ReadOptions, Table, folded, truth_of
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.encoding import Encoder, Feature, as_yes_or_no, level_indices
from lm3l.preprocessing.sources import Source

_FARTHEST = 1e12  # Training ranges away, past which distances lose all meaning.
_FRACTION_OR_PERCENT = "which may be a fraction or a percentage; give it a % sign, in a CSV file"
_UNSEEN = "a level that no graded row has"
_SETTLED_BY = {EITHER_MARK: "decimal", EITHER_ORDER: "day_first"}


@dataclass(frozen=True, eq=False)
class Cases:
    """New cases as values, with a note on each gap, odd value and unreadable cell."""

    table: Table
    values: Floats  # One column per feature, NaN where a cell cannot be used.
    notes: list[str]
    is_outside: Flags
    is_misread: Flags  # Such a cell is no gap: scoring without it would hide the fault.
    settling_arguments: list[str]  # The reading options that would settle ambiguous cells.

    @property
    def is_usable(self) -> Flags:
        return np.asarray(~self.is_misread & ~np.isnan(self.values).all(axis=1))

    def readable_values(self) -> Floats:
        """Give the values, or refuse them all if any cell was misread."""
        if self.is_misread.any():
            row = int(self.is_misread.argmax())
            raise InputError(
                f"The case at position {row} cannot be read: {self.notes[row]}. Correct the cell, "
                "or make it a gap."
            )
        return self.values


def cases_in_file(source: Source, encoder: Encoder) -> Cases:
    """Read a file of cases, whose numbers and dates are written as the whole file shows."""
    table = _table_with(source, [feature.name for feature in encoder.features])
    return _cases(table, encoder, partial(_values_of, is_file=True))


def cases_in_frame(frame: pd.DataFrame, encoder: Encoder) -> Cases:
    """Read a DataFrame of cases. Numbers stay as they are, and text is read as in the fit."""
    given = {folded(str(name)): column for name, column in frame.items()}
    if missing := [f.name for f in encoder.features if folded(f.name) not in given]:
        raise InputError(f"The cases lack {listed(missing, 12)}; give a column for each.")
    columns = tuple(
        column_in_frame(f.name, given[folded(f.name)], is_date=f.kind is Kind.DATE)
        for f in encoder.features
    )
    reading = replace(encoder.reading, decimal=encoder.reading.decimal or ".")
    return _cases(Table("DataFrame", columns, reading, ""), encoder, _values_by_unit)


def as_frame(rows: Any, names: Any = None) -> pd.DataFrame:
    """Take a DataFrame, one row as a Series or dict, or an array with the columns `names`."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        return rows.to_frame().T.infer_objects()
    if isinstance(rows, Mapping):
        return pd.DataFrame(rows if any(map(np.ndim, rows.values())) else [rows])
    if hasattr(rows, "to_pandas"):  # Polars and Arrow.
        return rows.to_pandas()
    frame = pd.DataFrame(rows).infer_objects()
    is_unnamed = isinstance(frame.columns, pd.RangeIndex) and names is not None
    return frame.set_axis(names, axis=1) if is_unnamed and len(names) == frame.shape[1] else frame


def _cases(table: Table, encoder: Encoder, read: Callable[..., tuple[Floats, np.ndarray]]) -> Cases:
    coded = with_codes_as_gaps(table, encoder.missing)
    notes: list[list[str]] = [[] for _ in range(len(table))]
    values = np.empty((len(table), len(encoder.features)))
    is_outside, is_misread = np.zeros((2, len(table)), bool)
    causes: set[str] = set()
    for index, (feature, scale) in enumerate(zip(encoder.features, encoder.scales, strict=True)):
        column, (low, high) = coded[feature.name], scale.knots[[0, -1]]
        found, reasons = read(column, feature, table.reading, max(abs(low), abs(high)))
        causes.update(reasons)
        absurd = np.abs(found / 2 - low / 2) > _FARTHEST * (high / 2 - low / 2 or 1)
        reasons[absurd], found[absurd] = "which is too far from every graded row", np.nan
        outside = ((found < low) | (found > high)) & (not feature.is_category)
        reasons[outside] = (
            f"which is outside the graded rows' range, {feature.text(low)} to {feature.text(high)}"
        )
        noted = np.flatnonzero(np.isnan(found) | outside)
        for row, cell in zip(noted, column.text.iloc[noted].tolist(), strict=True):
            note = f"is {cell}, {reasons[row]}" if reasons[row] else "is a gap"
            notes[row].append(f"{feature.name} {note}")
        values[:, index] = found
        is_outside |= outside
        is_misread |= np.isnan(found) & (reasons != "") & (reasons != _UNSEEN)
    settling = [argument for cause, argument in _SETTLED_BY.items() if cause in causes]
    return Cases(table, values, ["; ".join(row) for row in notes], is_outside, is_misread, settling)


def column_in_frame(name: str, cells: pd.Series, *, is_date: bool = False) -> Column:
    """Take a DataFrame's column as numbers if it holds them, and else as words."""
    cells = cells.infer_objects().reset_index(drop=True)
    text = cells.astype("str").fillna("").str.strip()
    if cells.dtype.kind in "iuf" and not is_date:
        return Column(name, Kind.NUMBER, text, cells.to_numpy(float, na_value=np.nan))
    return word_column(name, text)


def _values_by_unit(
    column: Column, feature: Feature, reading: ReadOptions, largest_graded: float
) -> tuple[Floats, np.ndarray]:
    """Read the cells in each unit by themselves, so that no case's value rests on another's."""
    read = partial(_values_of, feature=feature, reading=reading, largest_graded=largest_graded)
    is_plain = column.kind is Kind.NUMBER and not (column.faults or column.unit)
    if is_plain or feature.kind is not Kind.NUMBER:
        return read(column, is_file=False)
    values, reasons = np.empty(len(column.text)), np.empty(len(column.text), object)
    units = column.text.str.replace(r"[-+\d.,\s]", "", regex=True)
    is_word = column.text.str.fullmatch("[A-Za-z]+")  # With no number, it is no unit.
    for _, text in column.text.groupby(units.mask(is_word, " ")):
        part = read_as(Kind.NUMBER, column.name, text, reading)
        values[text.index], reasons[text.index] = read(part, is_file=False)
    return values, reasons


def _table_with(source: Source, names: list[str]) -> Table:
    table = read_table(source.data, source.name, source.options, expected=names)
    missing = [name for name in names if name not in table]
    if missing and len(table.sheets) > 1:
        raise InputError(
            f"Sheet {quoted(table.reading.sheet)} lacks {listed(missing, 12)}; add a column for "
            f"each, or choose among the sheets {listed(table.sheets)}.",
            "sheet",
        )
    if missing:
        raise InputError(
            f"The file lacks {listed(missing, 12)}; it needs a column for every feature that the "
            "model uses."
        )
    return table


def _values_of(
    column: Column, feature: Feature, reading: ReadOptions, largest_graded: float, is_file: bool
) -> tuple[Floats, np.ndarray]:
    """Read a column in the graded rows' units, with the reason for each cell that cannot be."""
    reasons = np.full(len(column.values), "", object)
    if feature.kind is Kind.WORDS:
        values = level_indices(column, feature.levels).copy()
        values = as_yes_or_no(column, values, feature.levels)
        unseen = values >= len(feature.levels)
        reasons[unseen], values[unseen] = _UNSEEN, np.nan
        return values, reasons

    if feature.kind is Kind.NUMBER and largest_graded == 1:  # A flag of 0 and 1 may come as words.
        column = _with_truths_as_numbers(column)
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
    elif (unit, graded_unit) == ("", "%") and is_file and (np.abs(values[known]) <= 1).all():
        refuse(known & (values != 0), _FRACTION_OR_PERCENT)
    return values, reasons


def _with_truths_as_numbers(column: Column) -> Column:
    if column.kind is Kind.NUMBER and not column.faults:
        return column
    truths = {cell: truth_of(cell) for cell in column.text.unique()}
    text = column.text.replace(
        {cell: f"{truth:.0f}" for cell, truth in truths.items() if truth >= 0}
    )
    return column if text.equals(column.text) else word_column(column.name, text)
