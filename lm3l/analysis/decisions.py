"""Reading back the decisions that were typed in a review, for its own table or the next one.

A decision is about a case as it stood. It is applied only to the one row that has the same
identifier, the same grade and the same value of every feature in use.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers
from lm3l.core.errors import InputError
from lm3l.core.text import counted, listed, quoted
from lm3l.io.columns import read_as, word_column
from lm3l.io.grid import HEADER_SEARCH_ROWS
from lm3l.io.layout import line_list
from lm3l.io.reading import read_sheets
from lm3l.io.table import Column, Kind, Table, folded, level_key
from lm3l.io.writing import unused_name
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.identity import (
    case_column,
    cell_keys,
    in_time_order,
    time_column,
)
from lm3l.preprocessing.schema import Action, LabelEdit, Schema, now

DECISION, NOTE, LINE = "Decision", "Note", "Line"
_OUR_HEADINGS = (
    DECISION,
    NOTE,
    LINE,
    "In the file",
    "Expected",
    "Reason",
    "Suspicion",
    "This grade",
    "History",
)
_KEEP, _ASIDE, _CHANGE = "Keep", "Set aside", "Change to "
_WORDS = dict.fromkeys(("keep", "kept"), Action.KEEP) | {"set aside": Action.ASIDE}
_REOPENED = "Reopened"


def heading_for(table: Table, name: str) -> str:
    """Name a column of the file in a review, where the review's own headings come first."""
    others = (other for other in table.names if other != name)
    return unused_name(name, [*_OUR_HEADINGS, *others])


def choices_for(dataset: Dataset) -> list[str]:
    return [_KEEP, _ASIDE, *(_CHANGE + name for name in dataset.class_names[::-1])]


def decision_cells(dataset: Dataset, positions: Integers) -> tuple[list[str], list[str]]:
    """Word the decision and the note on each of these rows of the table, as they are read back."""
    schema, ranks = dataset.schema, dict(zip(dataset.rows.tolist(), dataset.y, strict=True))
    words, notes = {}, schema.open_notes
    for at, (edit, _) in schema.decisions.items():
        notes[at] = edit.note
        words[at] = {Action.KEEP: _KEEP, Action.ASIDE: _ASIDE}.get(edit.action, "")
        if edit.action == Action.CHANGE and at in ranks:
            words[at] = _CHANGE + dataset.class_names[ranks[at]]
    rows = positions.tolist()
    return [words.get(at, "") for at in rows], [notes.get(at, "") for at in rows]


@dataclass(frozen=True)
class Outcome:
    """The schema with the decisions that were applied, and a sentence on each that was not."""

    schema: Schema
    applied: int
    left: tuple[str, ...]

    @property
    def sentences(self) -> list[str]:
        rest = f" {len(self.left):,} could not be applied." if self.left else ""
        return [f"Applied {counted(self.applied, 'decision')}.{rest}", *self.left]


@dataclass(frozen=True)
class _Typed:
    """One row of a review on which something was typed."""

    where: str
    cells: dict[str, str]  # By folded heading.
    said: str
    note: str


def read_decisions(table: Table, dataset: Dataset, data: bytes, id: str | None = None) -> Outcome:
    """Apply a review's decisions to a table. One that cannot be read refuses the whole file."""
    typed = list(_typed_rows(data))
    choices = _choices_in(dataset, typed)
    finder = _Finder(table, dataset, table[id] if id else case_column(dataset))
    schema, left = dataset.schema, []
    decided = schema.decisions
    found: dict[int, tuple[_Typed, Action, int]] = {}
    notes: dict[int, str] = {}
    for row, (action, rank) in zip(typed, choices, strict=True):
        at, problem = finder.find(row, rank)
        if problem:
            if row.said or not row.note.startswith(_REOPENED):
                left.append(f"{finder.name_of(row)}, {quoted(row.said or row.note)}: {problem}.")
            if at is not None and row.said:
                earlier = f"{row.said} ({row.note})" if row.note else row.said
                notes[at] = f"{_REOPENED}: {problem.replace('`', '')}. Earlier: {earlier}"
        elif at is not None and action == Action.UNDO:
            notes[at] = row.note
        elif at is not None:
            if at in found and found[at][1:] != (action, rank):
                raise InputError(
                    f"{finder.name_of(row)} has another decision in {found[at][0].where}, for the "
                    "same row; keep one."
                )
            found[at] = row, action, rank
    given = dict(zip(dataset.rows.tolist(), dataset.given_y.tolist(), strict=True))
    edits, time = [], now()
    for at, (row, action, rank) in found.items():
        action = Action.KEEP if action == Action.CHANGE and given.get(at) == rank else action
        donor = int(dataset.donors[rank]) if action == Action.CHANGE else at
        if at not in decided or (
            decided[at].edit.action,
            decided[at].donor,
            decided[at].edit.note,
        ) != (action, donor, row.note):
            edits.append(LabelEdit(schema.target, (at,), (donor,), action, row.note, time))
    known = schema.open_notes
    for at, note in notes.items():
        if at not in found and at not in decided and known.get(at) != note:
            edits.append(LabelEdit(schema.target, (at,), (at,), Action.UNDO, note, time))
    return Outcome(replace(schema, edits=(*schema.edits, *edits)), len(found), tuple(left))


def _typed_rows(data: bytes) -> Iterator[_Typed]:
    has_header = False
    for sheet, cells in read_sheets(data).items():
        top = cells.head(HEADER_SEARCH_ROWS).map(folded)
        if not (is_header := (top == folded(DECISION)).any(axis=1)).any():
            continue
        has_header, line = True, is_header.idxmax()
        body = cells[cells.index > line].set_axis(top.loc[line], axis=1)
        body = body.loc[:, ~body.columns.duplicated()]
        said = body[folded(DECISION)]
        notes = body.get(folded(NOTE), said.str[:0])
        for at, row in body[(said != "") | (notes != "")].iterrows():
            where = f"row {at} of {quoted(sheet)}" if sheet else f"line {at}"
            yield _Typed(where, row.to_dict(), said[at], notes[at])
    if not has_header:
        raise InputError(
            f"The file has no column {quoted(DECISION)}; choose the workbook of a review.",
            "decisions",
        )


def _choices_in(dataset: Dataset, typed: list[_Typed]) -> list[tuple[Action, int]]:
    """Read each decision as an action and a class. A note alone decides nothing."""
    classes = [
        row.said[len(_CHANGE) :] if folded(row.said).startswith(_CHANGE.lower()) else row.said
        for row in typed
    ]
    ranks = dataset.ranks_of(word_column("", pd.Series(["", *classes], dtype="str")))[1:]
    choices = []
    for row, rank in zip(typed, ranks, strict=True):
        action = _WORDS.get(level_key(row.said), Action.CHANGE) if row.said else Action.UNDO
        if action == Action.CHANGE and rank < 0:
            raise InputError(
                f"The decision {quoted(row.said)} in {row.where} is not known, so none was "
                f"applied; write {quoted(_KEEP)}, {quoted(_ASIDE)} or one of "
                f"{listed(dataset.class_names, 25)}."
            )
        choices.append((action, int(rank) if action == Action.CHANGE else -1))
    return choices


class _Finder:
    """Finds the row of a table that a row of a review is about."""

    def __init__(self, table: Table, dataset: Dataset, id: Column | None) -> None:
        self.table, self.dataset, self.id = table, dataset, id and table[id.name]
        self.headings = {name: folded(heading_for(table, name)) for name in table.names}
        self.keys: dict[str, np.ndarray] = {}
        # The latest first, then any that are not in the data set.
        latest = dataset.rows[in_time_order(dataset)[::-1]]
        self.rows = np.append(latest, np.setdiff1d(np.arange(len(table)), latest))
        ids = pd.Series(cell_keys(id)[self.rows] if id else [], dtype=object)
        self.by_id = {key: self.rows[at] for key, at in ids.groupby(ids).indices.items()}

    def name_of(self, row: _Typed) -> str:
        name = self.id and row.cells.get(self.headings[self.id.name])
        return f"{quoted(name)} in {row.where}" if name else row.where[0].upper() + row.where[1:]

    def find(self, row: _Typed, rank: int) -> tuple[int | None, str]:
        """Give the row, or else why there is none, with the case's latest row if it has one."""
        target = self.dataset.target
        decisive = [target, *(feature.name for feature in self.dataset.features)]
        name = self.id and row.cells.get(self.headings[self.id.name])
        key = cell_keys(pd.Series([name], dtype="str"))[0] if name else None
        if key is None:
            return self._without_a_name(row)
        if key not in self.by_id:
            return None, "this table has no such case"
        own = self.by_id[key]
        # Of a firm's rows, one with the same date is the very row, even if it has changed.
        time = time_column(self.dataset)
        dated = self._alike(row, own, [time.name]) if time else own[:0]
        own = dated if len(dated) else own
        if len(same := self._alike(row, own, decisive)):
            return self._only(row, same)
        at = own[:1]
        changed = [name for name in decisive if not len(self._alike(row, at, [name]))]
        has_it_now = rank >= 0 and self.dataset.ranks_of(self.table[target])[at[0]] == rank
        if changed == [target] and has_it_now:
            return self._only(row, at)
        return int(at[0]), f"its {listed(changed, 3)} changed since"

    def _without_a_name(self, row: _Typed) -> tuple[int | None, str]:
        """Match on every column, since nothing else tells that it is the same case."""
        names = [feature.name for feature in self.dataset.features]
        if any(self.headings[name] not in row.cells for name in names):
            return None, "it has neither an identifier nor all the features to find its row by"
        others = [column.name for column in self.table.columns if column is not self.id]
        if not len(same := self._alike(row, self.rows, others)):
            return None, "it has no identifier, and no row of this table has the same values"
        return self._only(row, same)

    def _only(self, row: _Typed, same: Integers) -> tuple[int | None, str]:
        """Choose among rows that all fit: by the other columns, and then by line."""
        if len(same) > 1 and len(closer := self._alike(row, same, self.table.names)):
            on_line = closer[self.table.lines[closer].astype(str) == row.cells.get(folded(LINE))]
            same = on_line if len(on_line) else closer
        if len(same) > 1:
            lines = line_list(np.sort(self.table.lines[same]))
            return None, f"it fits {len(same):,} rows equally, on {lines}"
        if same[0] not in self.dataset.rows and same[0] not in self.dataset.schema.decisions:
            return None, "its row has no class, or is left out"
        return int(same[0]), ""

    def _alike(self, row: _Typed, rows: Integers, names: list[str]) -> Integers:
        """Keep the rows that have the review's value in each of these columns that it holds."""
        for name in names:
            if (cell := row.cells.get(self.headings[name])) is None or not len(rows):
                continue
            column = self.table[name]
            if name not in self.keys:
                self.keys[name] = cell_keys(column)
            is_same = self.keys[name][rows] == cell_keys(pd.Series([cell], dtype="str"))[0]
            if column.kind is not Kind.WORDS and cell and not is_same.all():
                value = pd.to_numeric(cell, errors="coerce")
                if np.isnan(value):
                    value = read_as(
                        column.kind, name, pd.Series([cell], dtype="str"), self.table.reading
                    ).values[0]
                is_same |= np.isclose(column.values[rows], value, rtol=1e-13, atol=0)
            rows = rows[is_same]
        return rows
