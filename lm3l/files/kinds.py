"""Whether a column holds numbers, dates or words."""

import re

import pandas as pd

from lm3l.files.dates import MONTH_AND_YEAR, looks_like_date
from lm3l.files.numbers import PLAIN, commonest, in_one_unit, read_numbers, unit_keys
from lm3l.files.scales import MOST_STEPS, known_order
from lm3l.files.table import Kind, level_key

SAMPLE_CELLS = 2_000
CHOICES = r"\d{1,2}(?:[,;] ?[1-9]\d?)*"  # The boxes that were ticked.


def kind_of(filled: pd.Series) -> Kind:
    """What most cells are. The others become faults, so a typo cannot retype a column."""
    sample = filled.iloc[:: max(1, len(filled) // SAMPLE_CELLS)]
    if len(sample) == 0:
        return Kind.WORDS
    is_plain = sample.str.fullmatch(PLAIN).to_numpy()
    is_month = sample.str.fullmatch(MONTH_AND_YEAR).to_numpy()
    if (is_plain & ~is_month).mean() > 0.5:  # Spares most columns the slow tests below.
        return Kind.WORDS if _are_levels(filled, sample) else Kind.NUMBER
    if looks_like_date(sample).mean() > 0.5:
        return Kind.DATE
    readings = in_one_unit(read_numbers(sample))
    units = unit_keys(readings.units)
    usual_unit = commonest(units[units != ""])
    is_number = readings.is_number & units.isin(["", usual_unit])
    return Kind.NUMBER if is_number.mean() > 0.5 and not _are_levels(filled, sample) else Kind.WORDS


def _are_levels(filled: pd.Series, sample: pd.Series) -> bool:
    """Whether cells that are mostly numbers are ticked boxes, or a scale such as 1, 2, "3+"."""
    if sample.str.fullmatch(CHOICES).all() and sample.str.contains(r";|, |,.*,").any():
        return _are_choices(sample)
    if sample.nunique() > MOST_STEPS:
        return False
    cells = pd.Series(filled.unique())
    if cells.str.fullmatch(PLAIN).all():
        return False
    readings = in_one_unit(read_numbers(cells))
    has_one_unit = unit_keys(readings.units).nunique() == 1
    if readings.is_number.all() and has_one_unit and not readings.is_open_ended.any():
        return False
    return known_order([*{level_key(cell): cell for cell in cells}.values()]) is not None


def _are_choices(cells: pd.Series) -> bool:
    """No box is ticked twice, which tells them from decimals with a slip among them."""
    lists = [re.findall(r"\d+", cell) for cell in cells.unique()[:SAMPLE_CELLS]]
    return all(len(set(boxes)) == len(boxes) for boxes in lists)
