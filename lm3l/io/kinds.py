"""Whether a column holds numbers, dates or words."""

import re

import pandas as pd

from lm3l.io.dates import MONTH_AND_YEAR, looks_like_date
from lm3l.io.numbers import PLAIN, commonest, in_one_unit, plain_marks, read_numbers, unit_keys
from lm3l.io.scales import MOST_STEPS, known_order
from lm3l.io.table import Kind, level_key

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
        is_sure = is_plain.all() and len(sample) == len(filled)
        return Kind.NUMBER if is_sure or not _are_levels(filled, sample) else Kind.WORDS
    if looks_like_date(sample).mean() > 0.5:
        return Kind.DATE
    readings = in_one_unit(read_numbers(sample))
    units = unit_keys(readings.units)
    usual_unit = commonest(units[units != ""])
    is_number = readings.is_number & units.isin(["", usual_unit])
    return Kind.NUMBER if is_number.mean() > 0.5 and not _are_levels(filled, sample) else Kind.WORDS


def _are_levels(filled: pd.Series, sample: pd.Series) -> bool:
    """Whether cells that are mostly numbers are ticked boxes, or a scale such as 1, 2, "3+"."""
    spellings = sample.unique()
    if all(re.fullmatch(CHOICES, cell) for cell in spellings) and _are_choices(spellings.tolist()):
        return True
    if len(spellings) > MOST_STEPS:
        return False
    cells = filled.unique().tolist()
    if len(cells) > 2 * MOST_STEPS or all(re.fullmatch(PLAIN, cell) for cell in cells):
        return False
    readings = in_one_unit(read_numbers(pd.Series(cells, dtype="str")))
    has_one_unit = unit_keys(readings.units).nunique() == 1
    if readings.is_number.all() and has_one_unit and not readings.is_open_ended.any():
        return False
    return (
        known_order([*{level_key(plain_marks(cell)): cell for cell in cells}.values()]) is not None
    )


def _are_choices(cells: list[str]) -> bool:
    """Some can be no decimal. No box is ticked twice, as it may seem to be in a mistyped one."""
    lists = [re.findall(r"\d+", cell) for cell in cells]
    is_a_list = any(re.search(r";|, |,.*,", cell) for cell in cells)
    return is_a_list and all(len(set(boxes)) == len(boxes) for boxes in lists)
