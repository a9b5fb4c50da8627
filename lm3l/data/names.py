"""Columns that name rows and do not describe them."""

import re

import numpy as np

from lm3l.data.encoding import USUAL_MOST_LEVELS
from lm3l.files.scales import proposed_order
from lm3l.files.table import Column, Kind, Table
from lm3l.numerics.arrays import Integers

_LONGEST_ROW_NAME = 120
_COMMON_LEVELS, _ROWS_OF_A_COMMON_LEVEL = 30, 8
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|no\.?|nr\.?|number|key|code|ref|index|row|#)$|^(id[ _]|unnamed: ))"
    r"|[a-z]I[Dd]$|^column 1$"
)


def is_identifier(table: Table, column: Column) -> bool:
    values = column.values[~np.isnan(column.values)]
    is_named_so = _IDENTIFIER_NAME.search(column.name) is not None
    if column.kind is Kind.DATE or len(values) < 3:
        return False
    if column.kind is Kind.WORDS:
        mostly_distinct = len(column.levels) >= 0.9 * len(values)
        return mostly_distinct and proposed_order(column) is None
    if not (is_named_so or column is table.columns[0]):
        return False
    counts_rows = values[0] in (0, 1) and len(values) >= 10 and (np.diff(values) == 1).all()
    whole_and_distinct = (values % 1 == 0).all() and column.distinct >= 0.9 * len(values)
    return bool(counts_rows or (is_named_so and whole_and_distinct))


def holds_names(column: Column) -> bool:
    """Names, symbols or free text: words, most of which are too rare to learn anything from."""
    if len(column.levels) <= USUAL_MOST_LEVELS or proposed_order(column):
        return False
    sizes = np.sort(np.bincount(column.values[~np.isnan(column.values)].astype(np.int64)))
    common = sizes[sizes >= _ROWS_OF_A_COMMON_LEVEL][-_COMMON_LEVELS:]
    return bool(2 * common.sum() < sizes.sum())


def row_names(table: Table, positions: Integers) -> list[str]:
    """By the table's own identifier where it has one, and else by line in the file."""
    # A few remarks down the side are all different too, but name nothing.
    identifiers = [c for c in table.columns if is_identifier(table, c) and 2 * c.gaps < len(table)]
    # A blank-named first column is a saved index, which says less than the line does.
    named = [
        column for column in identifiers if column.kind is Kind.WORDS or column.name != "column 1"
    ]
    named = named or [c for c in table.columns if holds_names(c) and c.gaps == 0][:1]
    lines = [f"line {line}" for line in table.lines[positions]]
    if not named:
        return lines
    column = max(named, key=lambda c: (c.distinct, _IDENTIFIER_NAME.search(c.name) is not None))
    texts, repeated = (
        column.text.iloc[positions],
        column.text.duplicated(keep=False).iloc[positions],
    )
    return [
        line if not text else f"{text} ({line})" if is_repeated else text
        for text, is_repeated, line in zip(
            texts.str[:_LONGEST_ROW_NAME].tolist(), repeated.tolist(), lines, strict=True
        )
    ]
