"""A review as sentences and as a table to work through. A suspect is never called an error."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers
from lm3l.analysis.review import Review, reason_sentence
from lm3l.analysis.yardsticks import Segment
from lm3l.core.text import quoted
from lm3l.evaluation.scores import Interval
from lm3l.io.table import Kind, Table
from lm3l.io.writing import unused_name
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.names import row_names
from lm3l.preprocessing.schema import Action
from lm3l.present.wording import DISTANCE_OFF, SUSPICION, UNDEFINED, percent

MEANING = (
    "Each row's class is predicted by models that never saw it. Suspicion is how far off that is, "
    "in typical misses. A suspect is worth a look, and may well be right."
)
OVER, UNDER = "Over-graded", "Under-graded"
_DECIDED = {Action.CHANGE: "Changed", Action.KEEP: "Kept", Action.ASIDE: "Set aside"}


def review_headline(found: Review) -> str:
    out = found.stands_out
    if not out.any():
        return "Nothing stands out: no grade lies far from what the other rows suggest."
    over = int((found.mean_ranks < found.dataset.y)[out].sum())
    return (
        f"{out.sum():,} of {len(out):,} grades {'stands' if out.sum() == 1 else 'stand'} out: "
        f"{over:,} higher than expected, and {out.sum() - over:,} lower."
    )


def worklist(
    found: Review, now: Dataset, clashes: Integers, rows: Integers, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """These rows of the review, with what has been decided by `now` and these columns of the file.

    `clashes` is by row of `now`.
    """
    dataset, table = found.dataset, found.dataset.table
    positions, names = dataset.rows[rows], np.array(dataset.class_names, object)
    off = dataset.y[rows] - found.mean_ranks[rows]
    by_position = pd.DataFrame({"y": now.y, "clashes": clashes}, now.rows).reindex(positions)
    decisions = now.schema.decisions
    edits = [decisions[at].edit if at in decisions else None for at in positions.tolist()]
    decided_class = np.append(names, "")[by_position["y"].fillna(-1).astype(int)]
    is_off = found.expected[rows] != dataset.y[rows]
    facts = {
        "Row": row_names(table, positions),
        "In the file": names[dataset.y[rows]],
        "Expected": names[found.expected[rows]],
        "Looks": np.where(is_off, np.where(off > 0, OVER, UNDER), ""),
        DISTANCE_OFF: np.abs(off).round(1),
        SUSPICION: found.suspicion[rows].round(1),
        "Clashes": by_position["clashes"].astype("Int64").array,
        "Decision": [_DECIDED[edit.action] if edit else "" for edit in edits],
        "Now": np.where([edit is not None for edit in edits], decided_class, ""),
        "Reason": [reason_sentence(found, row) for row in rows.tolist()],
        "Note": [edit.note if edit else "" for edit in edits],
        "Decided at": [edit.time if edit else "" for edit in edits],
    }
    own = {name: table[name].text.iloc[positions].array for name in columns}
    return pd.DataFrame({unused_name(name, own): cells for name, cells in facts.items()} | own)


def reviewed_file(table: Table, found: Review) -> pd.DataFrame:
    """Every row and column of the file, the most suspect first, and those with no class last."""
    dataset, ranked = found.dataset, found.ranked
    added = pd.DataFrame(
        {
            "suspicion": found.suspicion[ranked].round(3),
            "expected": np.array(dataset.class_names, object)[found.expected[ranked]],
            "reason": [reason_sentence(found, row) for row in ranked.tolist()],
        },
        dataset.rows[ranked],
    )
    order = np.append(added.index, np.setdiff1d(np.arange(len(table)), dataset.rows))
    frame = table.as_text().reset_index(drop=True).iloc[order]
    return frame.join(added.rename(columns=lambda name: unused_name(name, frame)))


def plain_numbers(table: Table) -> list[str]:
    """The columns that a spreadsheet may hold as numbers with no digit or sign lost."""
    return [
        column.name
        for column in table.columns
        if column.kind is Kind.NUMBER and not column.unit and table.reading.decimal != ","
        if not column.text.str.contains(r"^[-+]?0[0-9]|^[0-9]{16}").any()
    ]


def interval_text(interval: Interval, form: Callable[[float], str]) -> str:
    if np.isnan(interval.value):
        return UNDEFINED
    ends = (
        "too few to judge"
        if np.isnan(interval.low)
        else f"{form(interval.low)} to {form(interval.high)}"
    )
    return f"{form(interval.value)} ({ends})"


def segments_sentence(name: str, found: Sequence[Segment]) -> str:
    flagged = [
        f"{quoted(s.name)} is graded {abs(s.lean.value):.2f} classes "
        f"{'higher' if s.lean.value > 0 else 'lower'}"
        for s in found
        if s.is_flagged
    ]
    if not flagged:
        return f"No part of {quoted(name)} is clearly graded higher or lower than the rest."
    return (
        f"For rows that are otherwise alike, {'; '.join(flagged[:6])} than the rest. "
        "Something that the table does not record may account for that."
    )


def segments_table(found: Sequence[Segment]) -> pd.DataFrame:
    rows = [
        (
            s.name,
            s.rows,
            interval_text(s.lean, "{:+.2f}".format),
            interval_text(s.agreement, percent),
            "Yes" if s.is_flagged else "",
        )
        for s in found
    ]
    return pd.DataFrame(
        rows, columns=["Segment", "Rows", "Lean, in classes", "Agreement", "Stands out"]
    )
