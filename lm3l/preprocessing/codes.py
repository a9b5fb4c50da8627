"""Codes that stand for a gap, such as -9 or "unknown"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Flags
from lm3l.io.columns import kind_of, read_as, word_column
from lm3l.io.table import Column, Kind, ReadOptions, Table, filled_cells, level_key
from lm3l.preprocessing.features import number_text

_USUAL_CODE = re.compile(r"0|-[178]|-?9+(\.9+)?|-?9+[78]")
_FEWEST_CELLS = 3


def with_codes_as_gaps(table: Table, missing: Mapping[str, Sequence[str]]) -> Table:
    if not missing:
        return table
    codes = {table[name].name: listed for name, listed in missing.items() if name in table}
    columns = (
        _blanked(column, codes[column.name], table.reading) if column.name in codes else column
        for column in table.columns
    )
    return replace(table, columns=tuple(columns))


def coded_cells(column: Column, codes: Sequence[str]) -> Flags:
    """By spelling, or by value where the column holds numbers: -9 is also -9.0."""
    keys = {level_key(code) for code in codes}
    spellings = [text for text in column.text.unique().tolist() if level_key(text) in keys]
    found: Flags = column.text.isin(spellings).to_numpy()
    if column.kind is not Kind.NUMBER:
        return found
    numbers = pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").dropna()
    return found | np.isin(column.values, numbers)


def _blanked(column: Column, codes: Sequence[str], reading: ReadOptions) -> Column:
    coded = coded_cells(column, codes)
    text = column.text.mask(coded, "")
    if column.kind is not Kind.WORDS and not column.faults:
        return replace(column, text=text, values=np.where(coded, np.nan, column.values))
    # With its codes gone, a column may read as something else.
    kind = kind_of(filled_cells(text))
    if kind is not Kind.WORDS:
        return read_as(kind, column.name, text, reading)
    keys = {level_key(code) for code in codes}
    declared = [level for level in column.levels if level_key(level) not in keys]
    return word_column(column.name, text, tuple(declared) if column.has_declared_order else ())


def suspicious_codes(column: Column) -> dict[str, int]:
    """Usual codes for "unknown" that recur far from the column's other values, with their cells."""
    if column.kind is not Kind.NUMBER:
        return {}
    values, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    spikes = [
        at
        for at in np.flatnonzero(counts >= _FEWEST_CELLS).tolist()
        if not 3 <= at < len(values) - 3 and _USUAL_CODE.fullmatch(number_text(values[at]))
    ]
    found = {}
    for at in spikes:
        code = values[at]
        # Codes come in families, such as -7, -8 and -9, which must not vouch for each other.
        family = [
            other
            for other in spikes
            if other == at or (abs(code) > 1 and abs(values[other] - code) <= 2)
        ]
        rest, sizes = np.delete(values, family), np.delete(counts, family)
        if len(rest) < 2 or (code == 0 and counts[at] > sizes.sum()):  # A usual 0 is a real 0.
            continue
        distance = max(rest[0] - code, code - rest[-1])
        low, high = np.quantile(rest, [0.25, 0.75], weights=sizes, method="inverted_cdf")
        is_apart = distance > max((high - low) / 2, 2 * np.median(np.diff(rest)))
        is_lone_negative = code < 0 <= rest[0] and (code < -2 or len(rest) > 20)
        if is_apart or is_lone_negative:
            found[number_text(code)] = int(counts[at])
    return found
