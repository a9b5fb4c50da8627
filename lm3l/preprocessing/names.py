"""Columns that name rows and do not describe them."""

import re

import numpy as np

from lm3l._numerics.arrays import Integers
from lm3l.io.scales import proposed_order
from lm3l.io.table import Column, Kind, Table
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS

_LONGEST_ROW_NAME = 120
_CELLS_LOOKED_AT = 2_000
_COMMON_LEVELS, _ROWS_OF_A_COMMON_LEVEL = 30, 8
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|no\.?|nr\.?|number|key|code|ref|index|row|#)$|^(id[ _]|unnamed: ))"
    r"|[a-z]I[Dd]$|^column 1$"
)
_CODE_NAME = re.compile(
    r"(?:^| )(?:(?:zip|postal|post|plz|postleitzahl|cep|(?:tele|cell)?phone|mobile|tel|fax|fips)"
    r" ?(?:code|number|no|nr)?|(?:zip|post|pin|area) ?code"
    r"|id|code|(?<= )n[or]|postale?|ssn|sic|naics"
    r"|(?:account|customer|client|employee|member|order|serial|store|branch) number)$"
)
_REMARK_NAME = re.compile(r"\b(?:comments?|notes?|remarks?|memo|feedback|specify)\b")
_SMALLEST_CODE = 100  # Below it, "education code" may well be a scale.
LEAST_RECORDED = 0.2


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def holds_codes(column: Column) -> bool:
    """Numbers that are only names, as postal codes are. A quantity has no leading zeros."""
    if column.kind is not Kind.NUMBER or column.unit:
        return False
    cells = column.text.iloc[:_CELLS_LOOKED_AT]
    values = column.values[:_CELLS_LOOKED_AT]
    cells, values = cells[~np.isnan(values)], values[~np.isnan(values)]
    if len(values) == 0 or (values % 1 != 0).any():
        return False
    if _CODE_NAME.search(" ".join(name_words(column.name))):
        return bool(np.median(values) >= _SMALLEST_CODE)
    is_padded = any(cell.startswith("0") and cell.strip("0") for cell in cells.tolist())
    return bool(is_padded and cells.str.fullmatch(r"\d{5,}").all())


def holds_remarks(column: Column) -> bool:
    """Words down the side, whose gaps must not cost a row."""
    n_filled = len(column.values) - column.gaps
    recorded = n_filled / len(column.values)
    if _REMARK_NAME.search(" ".join(name_words(column.name))):
        return recorded < 0.5 or (column.kind is Kind.WORDS and recorded < 1)
    is_free_text = recorded < 0.5 and 2 * sum(" " in word for word in column.levels) >= n_filled
    return column.kind is Kind.WORDS and (recorded < LEAST_RECORDED or is_free_text)


def is_identifier(table: Table, column: Column) -> bool:
    if column.name in table.declared.row_names:
        return True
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
    named = [table[name] for name in table.declared.row_names if name in table] or named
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
