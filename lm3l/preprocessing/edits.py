"""Decisions on rows' labels. They form a log, in which a row's last entry stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple


class Action(StrEnum):
    CHANGE = "change"
    KEEP = "keep"
    ASIDE = "set aside"
    UNDO = "undo"


@dataclass(frozen=True)
class LabelEdit:
    """With a change, each of `rows` takes the grade that its donor has in the file.

    Both are table positions. Naming a donor, not a class, keeps an edit meaningful when the
    bins or their order change. With any other action, a row is its own donor.
    """

    target: str
    rows: tuple[int, ...]
    donors: tuple[int, ...]
    action: Action = Action.CHANGE
    note: str = ""
    time: str = ""


class Decision(NamedTuple):
    edit: LabelEdit
    donor: int


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def standing(edits: Iterable[LabelEdit], target: str) -> dict[int, Decision]:
    """By table position. Edits for another target lie dormant."""
    last = {
        row: Decision(edit, donor)
        for edit in edits
        if edit.target == target
        for row, donor in zip(edit.rows, edit.donors, strict=True)
    }
    return {row: decision for row, decision in last.items() if decision.edit.action != Action.UNDO}


def edits_back_to(
    earlier: Iterable[LabelEdit], later: Iterable[LabelEdit], target: str, note: str
) -> list[LabelEdit]:
    """What to add to `later` for the labels of `earlier`, so that no decision is erased."""
    wanted, present = (
        {
            row: (decision.edit.action, decision.donor)
            for row, decision in standing(edits, target).items()
            if decision.edit.action != Action.KEEP
        }
        for edits in (earlier, later)
    )
    steps: dict[Action, dict[int, int]] = {}
    for row in sorted(wanted.keys() | present.keys()):
        if wanted.get(row) != present.get(row):
            action, donor = wanted.get(row, (Action.UNDO, row))
            steps.setdefault(action, {})[row] = donor
    return [
        LabelEdit(target, tuple(rows), tuple(rows.values()), action, note, now())
        for action, rows in steps.items()
    ]
