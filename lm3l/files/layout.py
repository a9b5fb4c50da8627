"""Finding the table in a grid: its header, its columns, and the lines that are not data."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.progress import report
from lm3l.core.text import counted, listed
from lm3l.files.gaps import is_gap
from lm3l.files.grid import HEADER_SEARCH_ROWS, Grid, check_size
from lm3l.files.numbers import PLAIN, looks_numeric
from lm3l.files.scales import known_order
from lm3l.files.table import folded

_SUMMARY = re.compile(
    r"((?:grand |sub[- ]?)?totals?|sum|average|mean|median|count|min|max|summe|gesamt|totale"
    r"|totaal)(?: ?\(.*\))?:?"
)
_LAST_ROWS = 8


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
    else:
        header_row = _header_row(grid, expected)
        body, header = _split_at_header(grid, header_row, notices)
        body = _without_other_lines(body, header, notices) if header_row else body
        if grid.widths is not None and header_row and len(body):
            header = _check_widths(body, header, grid.widths, header_row, notices)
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
    return Layout(body[used], _unique_names(header[used], notices), header_row, tuple(notices))


def _numbers_in(cells: pd.DataFrame) -> pd.DataFrame:
    flat = pd.Series(cells.to_numpy().ravel(), dtype="str")
    found = looks_numeric(flat).to_numpy().reshape(cells.shape)
    return pd.DataFrame(found, cells.index, cells.columns)


def _header_row(grid: Grid, expected: Sequence[str]) -> int:
    """The fullest row above the first row of data, or 0 if data comes first."""
    if grid.reading.header_row is not None:
        return grid.reading.header_row
    head = grid.cells.iloc[:HEADER_SEARCH_ROWS]
    if names := {folded(name) for name in expected}:  # A few rows show too little to go by.
        matches = [len(names.intersection(map(folded, row))) for row in head.to_numpy()]
        if max(matches) > 1:
            return int(head.index[np.argmax(matches)])
    head = head.loc[:, (head.iloc[len(head) // 2 :] != "").any()]
    filled, numbers = (head != "").sum(axis=1), _numbers_in(head)
    numeric = numbers.iloc[len(head) // 2 :].mean() > 0.5
    wide = filled > filled.iloc[len(head) // 2 :].median() / 2
    is_data = wide & (numbers.loc[:, numeric].mean(axis=1) > 0.5)
    first_data = is_data.idxmax() if is_data.any() else head.index[min(20, len(head) - 1)] + 1

    above = filled[wide & (head.index < first_data)]
    if len(above):
        fullest = above.index[above == above.max()]
        # Among equally full rows, notes are set off from the table by an empty line.
        after_a_break = [line for line in fullest[1:] if line - 1 not in head.index]
        return int(after_a_break[-1] if after_a_break and is_data.any() else fullest[0])
    if first_data not in head.index:
        return int(head.index[0])
    # Numbers can be names too: years, or 0, 1, 2.
    row, below = head.loc[first_data], head.loc[first_data + 1 :]
    words = row[~numbers.loc[first_data] & ~is_gap(row)]
    recurs = [(below[place].str.lower() == word.lower()).any() for place, word in words.items()]
    is_numbered = list(row[row != ""]) == [str(i) for i in range((row != "").sum())]
    return int(first_data) if is_numbered or (recurs and not any(recurs)) else 0


def _split_at_header(
    grid: Grid, header_row: int, notices: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    cells = grid.cells
    if header_row == 0:
        notices.append("The file has no header row, so its columns are named by position.")
        return cells, pd.Series([f"column {place + 1}" for place in cells], dtype="str")
    if header_row not in cells.index:
        raise InputError(
            f"Line {header_row} is empty or past the end of the file; choose another header row.",
            "--header-row",
        )
    if skipped := int((cells.index < header_row).sum()):
        notices.append(
            f"The header is on line {header_row}; skipped {counted(skipped, 'line')} above it."
        )
    return cells.loc[header_row + 1 :], cells.loc[header_row].astype("str")


def _without_other_lines(body: pd.DataFrame, header: pd.Series, notices: list[str]) -> pd.DataFrame:
    kinds = (
        ("a repeat of the header", _repeated_headers),
        ("a ruled line", _rules),
        ("a note", _notes),
        ("units or a second header", _unit_rows),
        ("a subtotal", _subtotals),
        ("a total", _summaries),
    )
    for done, (what, find) in enumerate(kinds):
        report(done / len(kinds))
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
    comments = first.str.match("#(?:[^0-9]|$)|//") & ~is_gap(first) & (2 * filled <= width)
    lone = first[(filled == 1) & ~is_gap(first) & (width > 2)]
    if len(lone) and looks_numeric(first.iloc[:HEADER_SEARCH_ROWS]).mean() <= 0.5:
        lone = lone[lone.str.contains(r"[:*]|(?: .+){4}")]
    return body.index[comments].union(lone.index[~looks_numeric(lone)])


def _unit_rows(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    """A first row with words in most of the columns that hold numbers, and no numbers."""
    head = body.iloc[:HEADER_SEARCH_ROWS]
    if head.iloc[0].astype("str").str.fullmatch(PLAIN).any():
        return body.index[:0]
    numbers = _numbers_in(head)
    numeric = numbers.iloc[1:].mean() > 0.5
    words = ~is_gap(head.iloc[0].astype("str"), among_numbers=True) & numeric
    if numbers.iloc[0].any() or words.sum() < max(1, numeric.sum() / 2):
        return body.index[:0]
    # A level that other rows have too makes it a case whose numbers are still to come.
    others = head.loc[:, ~numeric & (head.iloc[0] != "")]
    is_case = (others.iloc[1:] == others.iloc[0]).any(axis=None)
    return body.index[:0] if is_case else body.index[:1]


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


def _unique_names(header: pd.Series, notices: list[str]) -> dict[int, str]:
    given = {folded(name) for name in header}
    names: dict[int, str] = {}
    taken: set[str] = set()
    renamed = []
    for place, cell in zip(header.index, header, strict=True):
        name = stem = " ".join(cell.split()) or f"column {place + 1}"
        numbers = count(2)
        while folded(name) in taken or (folded(name) != folded(cell) and folded(name) in given):
            name = f"{stem} ({next(numbers)})"
        if folded(name) != folded(cell):
            renamed.append(name)
        names[place] = name
        taken.add(folded(name))
    if renamed:
        notices.append(f"Blank or repeated column names became {listed(renamed)}.")
    return names


def line_list(lines: "pd.Index | np.ndarray", most: int = 5) -> str:
    shown = ", ".join(str(line) for line in lines[:most])
    more = f" and {len(lines) - most:,} more" if len(lines) > most else ""
    return f"{'line' if len(lines) == 1 else 'lines'} {shown}{more}"
