"""Carrying the choices made on one table over to the next file, or to another reading of it."""

from collections.abc import Sequence
from dataclasses import replace

from lm3l.io.table import Table
from lm3l.preprocessing.building import apply_roles, roles_bytes
from lm3l.preprocessing.schema import LabelEdit, Schema

_LIKE_COLUMNS = 0.6  # Of the wider table's.


def are_alike(names: Sequence[str], target: str, table: Table) -> bool:
    """Tell whether a table has this target, and most of its columns are these."""
    shared = sum(name in table for name in names)
    return target in table and shared >= _LIKE_COLUMNS * max(len(names), len(table.columns))


def carried_schema(earlier: Table, schema: Schema, table: Table) -> tuple[Schema, list[str]]:
    """Apply a schema, without its decisions on rows, to a like table. Say which columns differ."""
    if earlier.names == table.names:
        return replace(schema, edits=()), []
    carried, notices = apply_roles(table, roles_bytes(earlier, schema))
    has_folds = schema.cv is not None and (not schema.cv.column or schema.cv.column in table)
    return replace(carried, cv=schema.cv if has_folds else None), notices


def edits_by_line(schema: Schema, earlier: Table, table: Table) -> tuple[LabelEdit, ...]:
    """Move the decisions to another reading of the same file, in which rows may have shifted."""
    positions = {line: at for at, line in enumerate(table.lines.tolist())}
    moved = []
    for edit in schema.edits:
        lines = zip(
            *(earlier.lines[list(at)].tolist() for at in (edit.rows, edit.donors)), strict=True
        )
        pairs = [(positions[r], positions[d]) for r, d in lines if {r, d} <= positions.keys()]
        if pairs and edit.target in table:
            rows, donors = zip(*pairs, strict=True)
            moved.append(replace(edit, rows=rows, donors=donors))
    return tuple(moved)
