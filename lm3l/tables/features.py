"""Columns as features: values in the user's units, and their encoding for learning."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l.errors import InputError, listed, quoted
from lm3l.numerics.arrays import Floats, Integers
from lm3l.tables.columns import word_column
from lm3l.tables.dates import date_text
from lm3l.tables.table import Column, Kind, level_key

RESOLUTION = 12  # Decimals kept after scaling, so that noise in the last bit orders nothing.


@dataclass(frozen=True)
class Feature:
    """A worded feature's values are places in `levels`."""

    name: str
    direction: int
    kind: Kind
    levels: tuple[str, ...] = ()
    is_category: bool = False  # Its levels have no order, so each gets its own column.
    unit: str = ""

    @property
    def encoded_names(self) -> list[str]:
        return [f"{self.name} = {v}" for v in self.levels] if self.is_category else [self.name]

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


@dataclass(frozen=True, eq=False)
class Encoder:
    """Fills gaps, scales to [0, 1] and spreads categories, as learned from training rows."""

    features: tuple[Feature, ...]
    fills: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def fit(cls, features: tuple[Feature, ...], values: Floats) -> "Encoder":
        summaries = [_summary(f, column) for f, column in zip(features, values.T, strict=True)]
        return cls(features, *np.array(summaries).T)

    @property
    def names(self) -> list[str]:
        return [name for feature in self.features for name in feature.encoded_names]

    @property
    def sources(self) -> Integers:
        """For each encoded column, the feature that it came from."""
        widths = [len(feature.encoded_names) for feature in self.features]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def directions(self) -> Integers:
        return np.array([feature.direction for feature in self.features])[self.sources]

    def filled(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.fills, values)

    def encode(self, values: Floats) -> Floats:
        columns = []
        for feature, column, low, high in zip(
            self.features, self.filled(values).T, self.lows, self.highs, strict=True
        ):
            if feature.is_category:
                columns += [column == place for place in range(len(feature.levels))]
            else:  # Halved first, because the span of two huge numbers can overflow.
                columns.append((column / 2 - low / 2) / (high / 2 - low / 2 or 0.5))
        return np.stack(columns, axis=1, dtype=np.float64).round(RESOLUTION)


def _summary(feature: Feature, column: Floats) -> tuple[float, float, float]:
    known = column[~np.isnan(column)]
    if len(known) == 0:
        return 0.0, 0.0, 0.0
    if feature.is_category:
        fill = float(np.bincount(known.astype(int)).argmax())
    else:
        fill = np.quantile(known, 0.5, method="lower" if feature.levels else "linear")
    return float(fill), known.min(), known.max()
