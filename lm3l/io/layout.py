"""Finding the table in a grid: its header, its columns, and the lines that are not data."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.progress import report
from lm3l.core.text import counted
from lm3l.io.gaps import is_gap
from lm3l.io.grid import COMMENT, HEADER_SEARCH_ROWS, Grid, check_size, name_by_position
from lm3l.io.header import (
    find_header_row,
    further_header_rows,
    joined_names,
    unique_names,
    without_comment_mark,
)
from lm3l.io.numbers import looks_numeric
from lm3l.io.scales import known_order

_SUMMARY = re.compile(
    r"((?:grand |sub[- ]?)?totals?|sum|average|mean|median|count|min|max|summe|gesamt|totale"
    r"|totaal)(?: ?\(.*\))?:?"
)
_LAST_ROWS = 8

Finder = Callable[[pd.DataFrame, pd.Series], pd.Index]  # Lines of a body, given its header.


@dataclass(frozen=True)
class Layout:
    body: pd.DataFrame
    names: dict[int, str]  # By the grid's column number.
    header_row: int | None
    notices: tuple[str, ...]


def find_layout(grid: Grid, expected: Sequence[str]) -> Layout:
    notices: list[str] = []
    header_row = None
    if grid.names is not None:
        body, header = grid.cells, pd.Series(grid.names, dtype="str")
    elif header_row := find_header_row(grid, expected):
        body, header = _split_at_header(grid.cells, header_row, notices)
        if grid.widths is not None and len(body):
            header = _check_widths(body, header, grid.widths, header_row, notices)
    else:
        notices.append("The file has no header row, so its columns are named by position.")
        body, header = grid.cells, pd.Series(map(name_by_position, grid.cells), dtype="str")
    used = [place for place in body if header[place] or (body[place] != "").any()]
    if len(used) < 2 and not expected and grid.widths is not None:
        raise InputError(
            "The file does not look like a table, as it has a single column; choose another "
            "file, or another separator.",
            "--separator",
        )
    if body.empty:
        raise InputError("The table has no rows under its header; add the cases to it.")
    check_size(len(body), len(used))
    return Layout(body[used], unique_names(header[used], notices), header_row, tuple(notices))


def _split_at_header(
    cells: pd.DataFrame, header_row: int, notices: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    if header_row not in cells.index:
        raise InputError(
            f"Line {header_row} is empty or past the end of the file; choose another header row.",
            "--header-row",
        )
    if skipped := int((cells.index < header_row).sum()):
        notices.append(
            f"The header is on line {header_row}; skipped {counted(skipped, 'line')} above it."
        )
    body, header = cells.loc[header_row + 1 :], cells.loc[header_row].astype("str")
    between = {
        "a repeat of the header": _repeated_headers,
        "a ruled line": _rules,
        "a note": _notes,
    }
    body = _without(between, body, header, notices)
    further = further_header_rows(body, header)
    body = body.iloc[len(further) :]
    header, is_joined = joined_names(cells, header_row, further)
    if is_joined:
        notices.append("The header has several rows; each column takes its lowest name.")
    elif len(further):
        notices.append(f"Skipped {line_list(further)} as units or a second header.")
    body = _without({"a subtotal": _subtotals, "a total": _summaries}, body, header, notices)
    return body, without_comment_mark(header, body)


def _without(
    kinds: Mapping[str, Finder], body: pd.DataFrame, header: pd.Series, notices: list[str]
) -> pd.DataFrame:
    for what, find in kinds.items():
        report(0.0)
        if len(body) > 1 and len(lines := find(body, header)):
            notices.append(f"Skipped {line_list(lines)} as {what}.")
            body = body.drop(lines)
    return body


def _repeated_headers(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    place = (header != "").idxmax()
    suspects = body[body[place] == header[place]]
    if suspects.empty or looks_numeric(header[header != ""]).all():
        return body.index[:0]
    return suspects.index[(suspects == header).all(axis=1)]


def _rules(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    suspects = body[body[(header != "").idxmax()].str.match(r":?[-=_*]{3}")]
    if suspects.empty:
        return suspects.index
    ruled = suspects.apply(lambda column: column.str.fullmatch(r"[-=_*:+ ]*"))
    return suspects.index[ruled.all(axis=1)]


def _notes(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    """Comments, and lone words in the first cell, unless they could be a row's name."""
    first = body[(header != "").idxmax()]
    filled, width = (body != "").sum(axis=1), (header != "").sum()
    comments = first.str.match(COMMENT) & ~is_gap(first) & (2 * filled <= width)
    lone = first[(filled == 1) & ~is_gap(first) & (width > 2)]
    if len(lone) and looks_numeric(first.iloc[:HEADER_SEARCH_ROWS]).mean() <= 0.5:
        lone = lone[lone.str.contains(r"[:*]|(?: .+){4}")]
    return body.index[comments].union(lone.index[~looks_numeric(lone)])


def _subtotals(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    """Among names or numbers only: among words that recur, it is one more level."""
    first = body[(header != "").idxmax()]
    found = first.str.match(r"sub[- ]?total\b", case=False)
    if not found.any():
        return body.index[:0]
    others = first[~found].iloc[:HEADER_SEARCH_ROWS]
    is_level = others.nunique() < 0.9 * len(others) and looks_numeric(others).mean() <= 0.5
    return body.index[found & (not is_level)]


def _summaries(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    found: list[tuple[Hashable, str]] = []
    for line, row in body.iloc[: -_LAST_ROWS - 1 : -1].iterrows():
        place = (row != "").idxmax()
        label = _SUMMARY.fullmatch(row[place].lower())
        if not label or not looks_numeric(row).any() or _is_a_level(body[place], row[place]):
            break
        found.insert(0, (line, label[1]))
    extremes = [word for _, word in found if word in ("min", "max")]
    if len(extremes) == 1 and found[0][1] in extremes:
        del found[0]  # Summaries give both. A row called Max or Min by itself is someone's name.
    return pd.Index([line for line, _ in found])


def _is_a_level(column: pd.Series, word: str) -> bool:
    """As "average" is among grades, where it recurs or belongs to the column's scale."""
    words = column[column != ""].str.lower()
    return (words == word.lower()).sum() > 1 or known_order(words.unique().tolist()) is not None


def _check_widths(
    body: pd.DataFrame, header: pd.Series, widths: pd.Series, header_row: int, notices: list[str]
) -> pd.Series:
    width, row_widths = int(widths[header_row]), widths[body.index]
    overflows = (body.iloc[:, width:] != "").any(axis=1)
    if overflows.all() and (row_widths == width + 1).all() and body[0].is_unique and len(body) > 2:
        notices.append("The header is one name short, so the first column is taken as row names.")
        return header.shift(1, fill_value="")
    named_width = int(np.flatnonzero(header != "").max()) + 1
    # After a separator at the end of every line, a shifted row still overflows its neighbours.
    overflows |= (body.iloc[:, named_width:] != "").any(axis=1) & (row_widths > width)
    if overflows.any():
        line = overflows.idxmax()
        raise InputError(
            f"Line {line} has {row_widths[line]} cells where the header has {width}; remove the "
            "extra cell, or put quotation marks round a value that holds the separator."
        )
    if len(short := row_widths.index[row_widths < named_width]):
        notices.append(f"Cells are missing at the end of {line_list(short)}; they count as gaps.")
    return header


def line_list(lines: "pd.Index | np.ndarray", most: int = 5) -> str:
    shown = ", ".join(str(line) for line in lines[:most])
    more = f" and {len(lines) - most:,} more" if len(lines) > most else ""
    return f"{'line' if len(lines) == 1 else 'lines'} {shown}{more}"
