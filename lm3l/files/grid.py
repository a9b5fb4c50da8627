"""What every file format is first reduced to: cells of text, by line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from lm3l.files.table import ReadOptions

HEADER_SEARCH_ROWS = 200
_BATCH = 20_000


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


def check_size(rows: int, columns: int) -> None:
    for amount, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if amount > limit:
            raise InputError(f"The table is past the limit of {limit:,} {what}; use a part of it.")


def collect_cells(rows: Iterable[tuple[int, Sequence[str]]]) -> tuple[pd.DataFrame, pd.Series]:
    """The stripped cells and the width of each (line, cells) that is not empty."""
    filled = ((line, cells) for line, cells in rows if "".join(cells).strip())
    frames: list[pd.DataFrame] = []
    widths: list[int] = []
    widest = 0
    while batch := list(islice(filled, _BATCH)):
        widths += [len(cells) for _, cells in batch]
        widest = max(widest, *widths[-len(batch) :])
        check_size(max(1, len(widths) - HEADER_SEARCH_ROWS), widest)
        flat = [cell for _, cells in batch for cell in (*cells, *[""] * (widest - len(cells)))]
        text = pd.Series(pa.array(flat, pa.large_string()), dtype="str").str.strip().array
        columns = {place: text.take(np.arange(place, len(flat), widest)) for place in range(widest)}
        frames.append(pd.DataFrame(columns, index=[line for line, _ in batch]))
    if not frames:
        raise InputError("The file is empty; it needs a header and rows of data.")
    cells = pd.concat([frame.reindex(columns=range(widest), fill_value="") for frame in frames])
    return cells.astype("str"), pd.Series(widths, index=cells.index)
