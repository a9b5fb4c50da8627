"""Columns as features: values in the user's units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats
from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.io.columns import word_column
from lm3l.io.dates import date_text
from lm3l.io.table import Column, Kind, level_key


@dataclass(frozen=True)
class Feature:
    """A worded feature's values are places in `levels`."""

    name: str
    direction: int
    kind: Kind
    levels: tuple[str, ...] = ()
    is_category: bool = False  # Its levels have no order, so each gets its own column.
    unit: str = ""
    is_criterion: bool = False

    def text(self, value: float) -> str:
        if np.isnan(value):
            return ""
        if self.kind is Kind.WORDS:
            return self.levels[int(value)]
        return date_text(value) if self.kind is Kind.DATE else number_text(value)


def number_text(value: float) -> str:
    return f"{value + 0.0:.12g}"


def level_places(column: Column, order: tuple[str, ...]) -> Floats:
    """Each cell's place in `order`: NaN for a gap, and len(order) or more if it is not listed."""
    if len({level_key(level) for level in order}) < len(order):
        raise InputError(
            f"The order of {quoted(column.name)} lists a level twice; list each once.", "--levels"
        )
    places = word_column(column.name, column.text, order).values
    if column.kind is Kind.NUMBER:  # The level 2 is also 2.0 in the file.
        for place, number in enumerate(pd.to_numeric(pd.Series(order), errors="coerce")):
            places[column.values == number] = place
    return places


def ordered_values(column: Column, order: tuple[str, ...]) -> Floats:
    places = level_places(column, order)
    if (unlisted := places >= len(order)).any():
        missing = column.text[unlisted]
        raise InputError(
            f"The order of {quoted(column.name)} lacks {listed(missing.unique().tolist())} "
            f"(first on line {missing.index[0]}); list every level, lowest first.",
            "--levels",
        )
    return places


def missing_order(column: Column, *, is_target: bool) -> InputError:
    otherwise = "" if is_target else "mark it non-monotonic or "
    return InputError(
        f"The order of {listed(column.levels)} in {quoted(column.name)} is not known; "
        f"{otherwise}list the levels, lowest first.",
        "--levels",
    )
