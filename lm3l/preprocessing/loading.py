"""The dashboard's reader, for programs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers, with_gaps
from lm3l.io.reading import file_bytes, read_frame, read_table
from lm3l.io.table import ReadOptions
from lm3l.preprocessing.building import build_schema
from lm3l.preprocessing.dataset import prepare
from lm3l.preprocessing.schema import Role


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table ready to learn from, indexed by line of the file or as the DataFrame was.

    Attributes
    ----------
    X : the features, filled and scaled to [0, 1], with a column for each level of a category
        and, where gaps are kept and common, one that marks them.
    values : `X` with its gaps left as NaN. Count pairs on this.
    y : the classes, as an ordered Categorical.
    ranks : the same, as integers from 0.
    directions : 1, -1 or 0 for each column of `X`, and 0 for all but the criteria.
    trends : the same, for every monotone feature. Classifiers take this.
    roles : "direct", "inverse", "free" or "ignored", by column of the file, but for the target.
    criteria : the columns of the file that make the order.
    notices : what was guessed, proposed, skipped or dropped.
    """

    X: pd.DataFrame
    y: pd.Series
    directions: list[int]
    notices: tuple[str, ...]
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    trends: list[int] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    criteria: list[str] = field(default_factory=list)

    @property
    def ranks(self) -> Integers:
        return np.asarray(self.y.cat.codes, np.int64)


def load_table(
    path: str | Path | pd.DataFrame,
    *,
    target: str | None = None,
    auto: bool = False,
    direct: Sequence[str] = (),
    inverse: Sequence[str] = (),
    free: Sequence[str] = (),
    ignore: Sequence[str] = (),
    criteria: Sequence[str] = (),
    levels: Mapping[str, Sequence[str]] | None = None,
    missing: Mapping[str, Any] | None = None,
    bins: int | None = None,
    fill_gaps: bool = False,
    keep_gaps: bool = False,
    scaling: str | None = None,
    most_levels: int | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
) -> LoadedTable:
    """Read and prepare a table as `lm3l fit` does. The arguments are its flags.

    Parameters
    ----------
    path : str, Path or DataFrame
    target : str or None, default=None
        The column of classes. Required, unless `auto` is to guess it.
    auto : bool, default=False
        Propose from the data whatever is not stated, and keep gaps.
    direct, inverse, free, ignore : list of str, default=()
        The columns with each role.
    criteria : list of str, default=()
        Compare rows on these alone, not on every direct and inverse column.
    levels, missing : dict or None, default=None
        By column: its words, lowest first; the codes that stand for a gap.
    bins : int or None, default=None
        Cut a numeric target at its quantiles.
    fill_gaps, keep_gaps : bool, default=False
        Keep rows with gaps, and count filled values too, or recorded values only.
    scaling : {"range", "rank"} or None, default=None
        None means by range, or as proposed.
    most_levels : int or None, default=None
        Pool all but this many of a category's commonest levels.
    sheet, separator, decimal, encoding : str or None, default=None
        How to read the file. None leaves each to the reader, as with the next two.
    header_row : int or None, default=None
        The header's line, counted from 1, or 0 for none.
    day_first : bool or None, default=None
        How to read a date such as 01/02/2024.

    Returns
    -------
    LoadedTable

    Examples
    --------
    >>> from lm3l import load_table
    >>> table = load_table("sample_data/heart.csv", auto=True)
    >>> table.y.name, len(table.X), table.roles["id"]
    ('num', 920, 'ignored')
    """
    options = ReadOptions(sheet, header_row, separator, decimal, encoding, day_first)
    if isinstance(path, pd.DataFrame):
        table = read_frame(path, options)
    else:
        table = read_table(file_bytes(path), Path(path).name, options)
    named = zip(Role, (direct, inverse, free, ignore), strict=True)
    schema, notices = build_schema(
        table,
        None if target is None else str(target),
        [(name, role) for role, names in named for name in _texts(names)],
        [(str(name), [str(level) for level in order]) for name, order in (levels or {}).items()],
        bins=bins,
        fill_gaps=fill_gaps,
        auto=auto,
        keep_gaps=keep_gaps,
        criteria=_texts(criteria),
        missing=[(str(name), _texts(codes)) for name, codes in (missing or {}).items()],
        scaling=scaling,
        most_levels=most_levels,
    )
    dataset = prepare(table, schema)
    lines = table.lines[dataset.rows]
    index = (
        path.index[lines - 1] if isinstance(path, pd.DataFrame) else pd.Index(lines, name="line")
    )
    X, values = (
        pd.DataFrame(cells, index, dataset.encoder.names)
        for cells in (dataset.X, with_gaps(dataset.X, dataset.encoder.gaps(dataset.values)))
    )
    classes = pd.Categorical.from_codes(dataset.y, dataset.class_names, ordered=True)
    return LoadedTable(
        X,
        pd.Series(classes, index, name=dataset.target),
        dataset.directions.tolist(),
        (*table.notices, *notices, *dataset.notices),
        values,
        dataset.trends.tolist(),
        schema.role_words,
        schema.criteria_in_use,
    )


def _texts(given: Any) -> list[str]:
    """One name or code may stand in place of a list of them."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(item) for item in (given if is_list else [given])]
