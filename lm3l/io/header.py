"""Finding a grid's header, which may be spread over several rows, and its column names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np
import pandas as pd

from lm3l.core.text import listed
from lm3l.io.gaps import is_gap
from lm3l.io.grid import COMMENT, HEADER_SEARCH_ROWS, Grid, name_by_position
from lm3l.io.numbers import PLAIN, looks_numeric
from lm3l.io.table import folded

_MOST_ROWS = 3  # Of a header, on either side of its fullest row.
_COUNT_OF = r"(?i)#(?:$| ?of )"  # As a name: "#", or "# of rooms".
_QUALTRICS_ROW = r"""\{["']ImportId["']"""
_SURVEYMONKEY_KIND = "(?:open-ended )?response"
# What stands under a name and is none: SurveyMonkey's kinds of answer, pandas' blanks, units.
_NO_NAME = re.compile(rf"(?i){_SURVEYMONKEY_KIND}|unnamed: \d.*|[(\[].*[)\]]|[%$€£]|in \S+|")


def find_header_row(grid: Grid, expected: Sequence[str]) -> int:
    """The fullest row above the first row of data, or 0 if data comes first."""
    if grid.reading.header_row is not None:
        return grid.reading.header_row
    # The last of the opening comments may be the header.
    opening = grid.cells[0].iloc[: 50 * HEADER_SEARCH_ROWS]
    is_comment = opening.str.match(COMMENT) & ~opening.str.match(_COUNT_OF) & ~is_gap(opening)
    n_comments = int(is_comment.to_numpy().argmin())
    head = grid.cells.iloc[max(0, n_comments - _MOST_ROWS) :].iloc[:HEADER_SEARCH_ROWS]
    if names := {folded(name) for name in expected}:  # A few rows show too little to go by.
        matches = [len(names.intersection(map(folded, row))) for row in head.to_numpy()]
        if max(matches) > 1:
            return int(head.index[np.argmax(matches)])
    comments = head.iloc[: min(n_comments, _MOST_ROWS)]
    is_in_use = (head.iloc[max(len(head) // 2, len(comments)) :] != "").any()
    is_prose = (comments.loc[:, ~is_in_use] != "").any(axis=1)
    head = head.loc[:, is_in_use].drop(comments.index[is_prose])
    lower = slice(max(len(head) // 2, int((~is_prose).sum())), None)
    filled, numbers = (head != "").sum(axis=1), _numbers_in(head)
    numeric = numbers.iloc[lower].mean() > 0.5
    wide = filled > filled.iloc[lower].median() / 2
    is_data = wide & (numbers.loc[:, numeric].mean(axis=1) > 0.5) & ~head.index.isin(comments.index)
    first_data = is_data.idxmax() if is_data.any() else head.index[min(20, len(head) - 1)] + 1

    above = filled[wide & (head.index < first_data)]
    if len(remarks := above.index.intersection(comments.index)):
        is_named_below = is_data.any() and len(above) > len(remarks)
        above = above.drop(remarks if is_named_below else remarks[:-1])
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


def _numbers_in(cells: pd.DataFrame) -> pd.DataFrame:
    flat = pd.Series(cells.to_numpy().ravel(), dtype="str")
    found = looks_numeric(flat).to_numpy().reshape(cells.shape)
    return pd.DataFrame(found, cells.index, cells.columns)


def further_header_rows(body: pd.DataFrame, header: pd.Series) -> pd.Index:
    """The first rows of the body, if they hold units, questions or the names under a group."""
    head = body.iloc[:HEADER_SEARCH_ROWS]
    marked = head[(header != "").idxmax()].iloc[:_MOST_ROWS].str.match(_QUALTRICS_ROW)
    found = int(marked.to_numpy().argmax()) + 1 if marked.any() else 0
    while not marked.any() and found < min(_MOST_ROWS, len(head) - 1):
        row, rest = head.iloc[found].astype("str"), head.iloc[found + 1 :]
        if not (_fills_groups(row, header) or _is_wording(row, rest, header)):
            break
        found += 1
    return body.index[:found]


def _fills_groups(row: pd.Series, header: pd.Series) -> bool:
    """Whether it has cells under each group of columns, and under no name that stands alone."""
    is_filled, is_blank = row.to_numpy() != "", header.to_numpy() == ""
    continues = is_filled & is_blank
    in_group = continues | np.append(continues[1:], False)
    alone = ~is_blank & ~in_group
    return bool(continues[1:].any() and alone.any() and (is_filled == in_group).all())


def _is_wording(row: pd.Series, rest: pd.DataFrame, header: pd.Series) -> bool:
    """Words over most columns of numbers, and no numbers; or questions over repeated answers."""
    if row.str.fullmatch(PLAIN).any() or looks_numeric(row).any():
        return False
    # The next rows may be part of the header too.
    numeric = _numbers_in(rest.iloc[min(_MOST_ROWS - 1, len(rest) // 2) :]).mean() > 0.5
    is_said = ~is_gap(row, among_numbers=True)
    is_generic = row.str.fullmatch(_SURVEYMONKEY_KIND, case=False)
    # A level that other rows have too makes it a case whose numbers are still to come.
    others = ~numeric & (row != "")
    if (rest.loc[:, others] == row[others]).any(axis=None):
        return False
    over_numbers = (is_said & numeric).sum()
    if over_numbers >= max(1, numeric.sum() / 2) or is_generic.any():
        return True
    if over_numbers and (is_said & (header == "")).any():
        return True
    is_closed = is_said & (3 * rest.nunique() <= len(rest))
    is_question = row.str.contains(r"\?|\S+ \S+ \S+ \S")
    return bool(not numeric.any() and is_closed.sum() > 1 and is_question[is_closed].mean() > 0.5)


def joined_names(cells: pd.DataFrame, header_row: int, further: pd.Index) -> tuple[pd.Series, bool]:
    """The header's names, and whether other rows had a part in them."""
    header = cells.loc[header_row].astype("str")
    lines = [header_row]
    while len(lines) <= _MOST_ROWS and _is_upper_row(cells, lines[0] - 1, header):
        lines.insert(0, lines[0] - 1)
    if len(further) and _has_groups(
        header, _lowest_names(cells.loc[[header_row, *further]], header)
    ):
        lines += further.tolist()
    if len(lines) == 1:
        return header, False
    names = _lowest_names(cells.loc[lines], header)
    top = cells.loc[lines[0]].astype("str")
    groups = top.mask(top == "").ffill().fillna("")
    needs_group = names.duplicated(keep=False) | names.str.fullmatch(PLAIN)
    return names.mask(needs_group & (names != "") & (names != groups), groups + " " + names), True


def _lowest_names(rows: pd.DataFrame, header: pd.Series) -> pd.Series:
    lowest = [
        next((name for name in column[::-1] if not _NO_NAME.fullmatch(name)), otherwise)
        for column, otherwise in zip(rows.to_numpy().T, header.tolist(), strict=True)
    ]
    return pd.Series(lowest, dtype="str")


def _has_groups(header: pd.Series, lowest: pd.Series) -> bool:
    """Whether a name is followed by a blank or by itself, over columns that are named below."""
    return any(
        left != "" and right in ("", left) and below[1] not in ("", right, below[0])
        for (left, right), below in zip(pairwise(header), pairwise(lowest), strict=True)
    )


def _is_upper_row(cells: pd.DataFrame, line: int, header: pd.Series) -> bool:
    """A title has one cell, and a label with its value stands over names that need no other."""
    if line not in cells.index or re.match(COMMENT, cells.at[line, 0]):
        return False
    is_filled = cells.loc[line] != ""
    lacks_name = header.str.fullmatch(r"(?:Unnamed: \d.*)?")
    if 2 * is_filled.sum() > (~lacks_name).sum():
        lacks_name |= header.str.fullmatch(_SURVEYMONKEY_KIND, case=False)
    has_cells = (cells.loc[line + 1 :].iloc[:HEADER_SEARCH_ROWS] != "").any()
    return bool(is_filled.sum() > 1 and (is_filled & lacks_name & has_cells).any())


def without_comment_mark(header: pd.Series, body: pd.DataFrame) -> pd.Series:
    """NumPy writes "# " before a header. Over whole numbers, "# rooms" is a name as it stands."""
    name = header[0]
    if not re.match(COMMENT, name) or re.match(_COUNT_OF, name):
        return header
    cells = body[0].iloc[:HEADER_SEARCH_ROWS]
    if cells[~is_gap(cells)].str.fullmatch(r"\d+").all():
        return header
    return header.mask(header.index == 0, name.lstrip("#/ ") or name)


def unique_names(header: pd.Series, notices: list[str]) -> dict[int, str]:
    given = {folded(name) for name in header}
    names: dict[int, str] = {}
    taken: set[str] = set()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    renamed = []
    for place, cell in zip(header.index, header, strict=True):
        name = stem = " ".join(cell.split()) or name_by_position(place)
        while folded(name) in taken or (folded(name) != folded(cell) and folded(name) in given):
            name = f"{stem} ({next(numbers[folded(stem)])})"
        if folded(name) != folded(cell):
            renamed.append(name)
        names[place] = name
        taken.add(folded(name))
    if renamed:
        notices.append(f"Blank or repeated column names became {listed(renamed)}.")
    return names
