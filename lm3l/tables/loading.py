"""The dashboard's reader, for programs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lm3l.tables.dataset import prepare
from lm3l.tables.reading import file_bytes, read_table
from lm3l.tables.schema import Role, build_schema
from lm3l.tables.table import ReadOptions


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """`X` is scaled to [0, 1] and `y` is an ordered Categorical, both indexed by line.

    `directions` has an entry for each column of `X`, and `notices` says what was guessed,
    skipped or dropped.
    """

    X: pd.DataFrame
    y: pd.Series
    directions: list[int]
    notices: tuple[str, ...]


def load_table(
    path: str | Path,
    *,
    target: str,
    direct: Sequence[str] = (),
    inverse: Sequence[str] = (),
    free: Sequence[str] = (),
    ignore: Sequence[str] = (),
    levels: Mapping[str, Sequence[str]] | None = None,
    bins: int | None = None,
    fill_gaps: bool = False,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
) -> LoadedTable:
    """Read and prepare a file as `lm3l fit` does. The arguments are its table flags."""
    options = ReadOptions(sheet, header_row, separator, decimal, encoding, day_first)
    table = read_table(file_bytes(path), Path(path).name, options)
    roles = [
        (name, role)
        for role, names in zip(Role, (direct, inverse, free, ignore), strict=True)
        for name in ([names] if isinstance(names, str) else names)
    ]
    orders = [(name, [str(level) for level in order]) for name, order in (levels or {}).items()]
    schema, notices = build_schema(table, target, roles, orders, bins, fill_gaps)
    dataset = prepare(table, schema)
    lines = pd.Index(table.lines[dataset.rows], name="line")
    classes = pd.Categorical.from_codes(dataset.y, dataset.class_names, ordered=True)
    return LoadedTable(
        pd.DataFrame(dataset.X, lines, dataset.encoder.names),
        pd.Series(classes, lines, name=dataset.target),
        dataset.directions.tolist(),
        (*table.notices, *notices, *dataset.notices),
    )
