"""Codes and words that stand for a gap, such as -9, "NR" or "Don't know"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Flags
from lm3l.io.columns import kind_of, read_as, word_column
from lm3l.io.scales import carries_numbers, letter_order, proposed_order
from lm3l.io.table import (
    Column,
    Kind,
    ReadOptions,
    Table,
    filled_cells,
    is_no_answer,
    is_not_rated,
    level_key,
)
from lm3l.preprocessing.encoding import number_text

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


_MOST_WORDS = 1_000


def unanswered_codes(
    table: Table, column: Column, order: Sequence[str] | None, *, is_target: bool
) -> list[str]:
    """Its words to read as gaps. One that the stated `order` lists is a level."""
    listed = {level_key(level) for level in order or ()}
    codes = [
        word for word in _words(column) if is_no_answer(word) and level_key(word) not in listed
    ]
    if not codes or (order is not None and not order):
        return []
    rest = with_codes_as_gaps(table, {column.name: codes})[column.name]
    if order or (rest.kind is not Kind.WORDS and not rest.faults):
        return codes
    if len(rest.levels) < 2:
        return []
    is_scale = proposed_order(rest) or letter_order(rest.levels)
    if is_target:
        return codes if is_scale else [code for code in codes if is_not_rated(code)]
    if not proposed_order(rest) or (len(rest.levels) == 2 and not any(map(is_not_rated, codes))):
        return []  # Yes, no and "don't know" are three answers.
    is_unknown_a_level = not (carries_numbers(rest.levels) or rest.has_declared_order)
    return [] if is_unknown_a_level and "unknown" in map(level_key, codes) else codes


def _words(column: Column) -> Sequence[str]:
    if column.faults:
        return column.text[list(column.faults.lines[:_MOST_WORDS])].unique().tolist()
    return column.levels if len(column.levels) <= _MOST_WORDS else ()
