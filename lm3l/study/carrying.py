"""Carrying the choices made on one table over to the next file, or to another reading of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lm3l.io.table import Table
from lm3l.preprocessing.building import apply_roles, roles_bytes
from lm3l.preprocessing.codes import stray_cells
from lm3l.preprocessing.schema import LabelEdit, Schema

_LIKE_COLUMNS = 0.6  # Of the wider table's.


def are_alike(names: Sequence[str], target: str, table: Table) -> bool:
    """Tell whether a table has this target, and most of its columns are these."""
    shared = sum(name in table for name in names)
    return target in table and shared >= _LIKE_COLUMNS * max(len(names), len(table.columns))


def carried_schema(earlier: Table, schema: Schema, table: Table) -> tuple[Schema, list[str]]:
    """Apply a schema, without its decisions on rows, to a like table. Say which columns differ."""
    if earlier.names == table.names:
        return _with_stray_cells(table, replace(schema, edits=())), []
    carried, notices = apply_roles(table, roles_bytes(earlier, schema))
    has_folds = schema.cv is not None and all(
        name in table for name in (schema.cv.column, schema.cv.group) if name
    )
    return _with_stray_cells(table, replace(carried, cv=schema.cv if has_folds else None)), notices


def _with_stray_cells(table: Table, schema: Schema) -> Schema:
    """Read this file's own stray cells as gaps, beside those of the last."""
    for column in table.columns:
        if column.name not in schema.levels and (strays := stray_cells(column)):
            codes = dict.fromkeys([*schema.missing.get(column.name, ()), *strays])
            schema = schema.with_missing(column.name, list(codes))
    return schema


def edits_by_line(schema: Schema, earlier: Table, table: Table) -> tuple[LabelEdit, ...]:
    """Move the decisions to another reading of the same file, in which rows may have shifted."""
    positions = {line: at for at, line in enumerate(table.lines.tolist())}
    if np.array_equal(earlier.lines, table.lines):
        return schema.edits
    moved = []
    for edit in (edit for edit in schema.edits if edit.target in table):
        was, now = (t[edit.target].text.tolist() for t in (earlier, table))
        holder = {grade: at for at, grade in enumerate(now)}  # A donor's own line may have gone.
        pairs = [
            (positions[line], positions[line] if donor == row else holder[was[donor]])
            for row, donor in zip(edit.rows, edit.donors, strict=True)
            if (line := int(earlier.lines[row])) in positions and was[donor] in holder
        ]
        if pairs:
            rows, donors = zip(*pairs, strict=True)
            moved.append(replace(edit, rows=rows, donors=donors))
    return tuple(moved)
