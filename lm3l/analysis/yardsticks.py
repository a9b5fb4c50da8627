"""How consistent the grading is: overall, by pair of classes, by segment and over time.

Pairs share rows, and rows may share a firm, so every interval comes from resampling rows or groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from lm3l.analysis.review import group_units, heights_for
from lm3l.core.progress import in_steps, stage
from lm3l.data.dataset import Dataset
from lm3l.data.features import Feature
from lm3l.files.table import Column, Kind
from lm3l.numerics.arrays import Floats, Integers
from lm3l.order.order import Order

CONFIDENCE = 0.95
FEWEST_UNITS, MOST_SEGMENTS = 10, 60
_DRAWS, _MOST_UNITS = 400, 5_000
_LEAST_LEAN = 0.1  # In classes. A large table makes any lean certain.
_MOST_PERIODS = 24


class Interval(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Segment:
    name: str
    rows: int
    agreement: Interval  # Of the ranked pairs that one of its rows is in.
    lean: Interval  # In classes above expectation, against the segments that are not flagged.
    is_flagged: bool


def resampled_sums(
    columns: Sequence[Floats | Integers], units: Integers, parts: Integers
) -> Floats:
    """By column, draw and part. Draw 0 is the table itself; each other redraws its units."""
    random = np.random.default_rng(0)
    units = np.unique(units, return_inverse=True)[1]
    # Units that are bundled at random are still independent, and fewer to draw.
    bundles = (random.permutation(units.max() + 1) % _MOST_UNITS)[units]
    size = bundles.max() + 1
    weights = np.vstack([np.ones(size), random.multinomial(size, np.full(size, 1 / size), _DRAWS)])
    shape = size, parts.max() + 1
    totals = (
        scipy.sparse.csr_array((column, (bundles, parts)), shape, float) for column in columns
    )
    return np.array([weights @ total for total in totals])


def ranked_pairs(order: Order, y: Integers) -> tuple[Integers, Integers]:
    """By row: the agreeing pairs that it is in, and those and the clashing together."""
    below, above = order.count_below(y), order.upside_down().count_below(y.max() - y)
    agreeing = below.agreeing + above.agreeing
    return agreeing, agreeing + below.clashing + above.clashing


def agreements(
    pairs: tuple[Integers, Integers], units: Integers, parts: Integers
) -> list[Interval]:
    agreeing, ranked = resampled_sums(pairs, units, parts)
    with np.errstate(invalid="ignore"):
        shares = agreeing / ranked
    # A draw reweighs a pair through both its rows, and these sums count only one at a time.
    swings = 2 * np.nan_to_num(shares[1:] - shares[0])
    ends = shares[0] + np.quantile(swings, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    ends[:, _units_in(parts, units) < FEWEST_UNITS] = np.nan
    return [Interval(*row) for row in np.vstack([shares[0], ends.clip(0, 1)]).T.tolist()]


def overall_agreement(order: Order, y: Integers, units: Integers) -> Interval:
    return agreements(ranked_pairs(order, y), units, np.zeros(len(y), np.int64))[0]


def agreement_by_classes(
    order: Order, y: Integers, units: Integers
) -> dict[tuple[int, int], Interval]:
    def between(classes: tuple[int, int]) -> Interval:
        rows = np.isin(y, classes)
        found = overall_agreement(order.take(rows), y[rows], units[rows])
        is_small = _units_in(y[rows], units[rows]).min() < FEWEST_UNITS
        return Interval(found.value, np.nan, np.nan) if is_small else found

    class_pairs = list(combinations(np.unique(y).tolist(), 2))
    return dict(zip(class_pairs, in_steps(between, class_pairs), strict=True))


def leans(misses: Floats, units: Integers, parts: Integers) -> list[tuple[Interval, bool]]:
    """Flags the clearest lean, then judges the others without it, so that it taints none.

    The intervals hold for all the parts at once.
    """
    totals, rows = resampled_sums([misses, np.ones(len(misses))], units, parts)
    n_units = _units_in(parts, units)
    tail = (1 - CONFIDENCE) / 2 / len(n_units)
    reach = -scipy.special.stdtrit(np.maximum(n_units - 1, 1), tail)
    is_flagged = np.zeros(len(n_units), bool)
    while True:
        rest_totals, rest_rows = (
            sums[:, ~is_flagged].sum(axis=1, keepdims=True) - np.where(is_flagged, 0, sums)
            for sums in (totals, rows)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            lean = totals / rows - rest_totals / np.where(rest_rows > 0, rest_rows, np.nan)
        # A few rows can look alike by luck, so none is taken as steadier than the whole table.
        spread = np.fmax(pd.DataFrame(lean[1:]).std().to_numpy(), misses.std() / np.sqrt(rows[0]))
        room = np.where(n_units < FEWEST_UNITS, np.nan, reach * spread)
        clearness = np.nan_to_num(np.abs(lean[0]) / np.maximum(room, _LEAST_LEAN))
        clearness[is_flagged] = 0
        if clearness.max() <= 1:
            break
        is_flagged[clearness.argmax()] = True
    if (~is_flagged).sum() == 1:  # The one that the others were judged against.
        lean[0, ~is_flagged] = room[~is_flagged] = 0
    intervals = np.column_stack([lean[0], lean[0] - room, lean[0] + room]).tolist()
    return [(Interval(*ends), bool(flag)) for ends, flag in zip(intervals, is_flagged, strict=True)]


def _units_in(parts: Integers, units: Integers) -> Integers:
    return np.asarray(pd.Series(units).groupby(parts).nunique())


def segment_columns(dataset: Dataset) -> list[str]:
    """Categories of words first, then dates, then numbers with few values."""
    usable = [
        column
        for column in dataset.table.columns
        if column.name != dataset.target and column.distinct > 1 and not column.faults
        if column.kind is Kind.DATE or column.distinct <= min(MOST_SEGMENTS, len(dataset) // 2)
    ]
    return [
        c.name for kind in (Kind.WORDS, Kind.DATE, Kind.NUMBER) for c in usable if c.kind is kind
    ]


def segments(dataset: Dataset, name: str, group: str | None = None) -> list[Segment]:
    """The models behind the expectation never see this column, or they would excuse its lean."""
    parts, names = _parts(dataset.table[name], dataset.rows)
    units = group_units(dataset, group)
    with stage(0, 0.9):
        misses = dataset.y - heights_for(dataset, group, without=name)
    with stage(0.9, 1):
        pairs = ranked_pairs(Order.of(dataset.recorded(), dataset.directions), dataset.y)
    facts = zip(
        names,
        np.bincount(parts).tolist(),
        agreements(pairs, units, parts),
        leans(misses, units, parts),
        strict=True,
    )
    return [Segment(label, rows, agreement, *lean) for label, rows, agreement, lean in facts]


def _parts(column: Column, rows: Integers) -> tuple[Integers, list[str]]:
    values = pd.Series(column.values[rows])
    if column.kind is Kind.DATE:
        moments = pd.to_datetime(values.round() * 86_400, unit="s")
        periods = [moments.dt.to_period(length) for length in ("D", "M", "Q", "Y")]
        values = next((p for p in periods if p.nunique() <= _MOST_PERIODS), periods[-1])
    parts, found = pd.factorize(values, sort=True)
    text = (
        str
        if column.kind is Kind.DATE
        else Feature(column.name, 0, column.kind, column.levels).text
    )
    names = [text(value) for value in found]
    return np.where(parts < 0, len(names), parts), [*names, "(gap)"] if parts.min() < 0 else names
