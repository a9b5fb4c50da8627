"""What every file format is first reduced to: cells of text, by line."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lm3l._numerics.arrays import Integers
from lm3l.core.errors import InputError
from lm3l.core.limits import check_size
from lm3l.core.text import listed, quoted
from lm3l.io.table import ReadOptions, folded

HEADER_SEARCH_ROWS = 200
COMMENT = "#(?:[^0-9]|$)|//"  # What a comment starts with. "#1" names a row.
_BATCH_ROWS = 2_000

Batch = tuple[Integers, pa.Array]  # Lines, and the list of cells on each.


@dataclass(frozen=True)
class Grid:
    """`cells` is indexed by line and has numbered columns. No row is wholly empty."""

    cells: pd.DataFrame
    reading: ReadOptions
    names: tuple[str, ...] | None = None  # Where the format itself names the columns.
    widths: pd.Series | None = None  # Cells on each line, where lines can differ.
    stored_numbers: pd.DataFrame | None = None  # Cells that the format holds as numbers.
    declared_levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    sheets: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


def name_by_position(place: int) -> str:
    return f"column {place + 1}"


def named_sheet(names: Sequence[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    sheets = by_number | {folded(name): name for name in names}
    if folded(wanted) not in sheets:
        raise InputError(
            f"There is no sheet {quoted(wanted)}; choose from {listed(names, 12)}.", "sheet"
        )
    return sheets[folded(wanted)]


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, timedelta):
        return f"{value.total_seconds() / 3600!r} h"
    return "" if value is None else str(value)


def collect_values(rows: Mapping[int, Sequence[Any]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cells of equally long rows of Python values, and which of them are numbers."""
    cells, _ = collect_cells((line, [*map(cell_text, row)]) for line, row in rows.items())
    stored = [[type(value) in (int, float) for value in rows[line]] for line in cells.index]
    return cells, pd.DataFrame(stored, index=cells.index)


def collect_cells(rows: Iterable[tuple[int, Sequence[str]]]) -> tuple[pd.DataFrame, pd.Series]:
    return collect_batches(in_batches(rows))


def in_batches(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Batch]:
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        lines, cells = zip(*batch, strict=True)
        yield np.array(lines), pa.array(cells, pa.list_(pa.large_string()))


def collect_batches(batches: Iterable[Batch]) -> tuple[pd.DataFrame, pd.Series]:
    """The stripped cells and the width of each line that is not empty."""
    lines: list[Integers] = []
    widths: list[Integers] = []
    pieces: list[list[pa.Array]] = []  # By batch, then by column.
    n_rows = widest = 0
    for numbers, rows in batches:
        flat = pc.utf8_trim_whitespace(rows.flatten())
        sizes = pc.list_value_length(rows).to_numpy().astype(np.int64)
        ends = np.cumsum(sizes)
        letters = np.append(0, np.cumsum(pc.binary_length(flat).to_numpy()))
        filled = letters[ends] > letters[ends - sizes]
        if not filled.any():
            continue
        starts, sizes = (ends - sizes)[filled], sizes[filled]
        n_rows, widest = n_rows + len(sizes), max(widest, int(sizes.max()))
        check_size(max(1, n_rows - HEADER_SEARCH_ROWS), widest)
        lines.append(numbers[filled])
        widths.append(sizes)
        flat = pa.concat_arrays([flat, _blanks(1)])
        places = (np.where(at < sizes, starts + at, len(flat) - 1) for at in range(sizes.max()))
        pieces.append([flat.take(column) for column in places])
    if not pieces:
        raise InputError("The file is empty; it needs a header and rows of data.")
    columns = {}
    for at in reversed(range(widest)):  # Each piece is let go of as soon as it is copied.
        parts = [
            p.pop() if at < len(p) else _blanks(len(n)) for p, n in zip(pieces, lines, strict=True)
        ]
        columns[at] = pd.array(pa.concat_arrays(parts), "str")
    index = pd.Index(np.concatenate(lines))
    return pd.DataFrame(dict(sorted(columns.items())), index), pd.Series(
        np.concatenate(widths), index
    )


def _blanks(count: int) -> pa.Array:
    return pa.repeat(pa.scalar("", pa.large_string()), count)
