"""Quarters, halves and weeks of a year, which are read as the day on which they begin."""

import re
from datetime import date, timedelta

import pandas as pd

_YEAR = r"(?:[fc]y ?)?'?(?:19|20)\d\d"
_ANY_YEAR = rf"(?:{_YEAR}|(?:[fc]y ?)?['’]?\d\d)"
_GAP = r"(?:[-/_.:,]? ?| - )"
_QUARTER = r"(?:q|qtr\.? ?|quarter )[1-4]|[1-4](?:q|(?:st|nd|rd|th) (?:quarter|qtr\.?)|\. quartal)"
_HALF = r"h[12]|[12]h"
_PART = rf"(?:{_QUARTER}|{_HALF}|t[1-4]|(?:w|wk ?|week )(?:[0-4]?\d|5[0-3])|m(?:0?[1-9]|1[0-2]))"
# A short year needs a plain quarter beside it, as "1h30" and "M12-40" are something else.
_PART_FIRST = rf"({_PART}){_GAP}(?:of )?({_YEAR})|({_QUARTER}){_GAP}({_ANY_YEAR})"
_YEAR_FIRST = rf"({_YEAR}){_GAP}({_PART})|({_ANY_YEAR}){_GAP}(q[1-4])"
PERIOD = f"{_PART_FIRST}|{_YEAR_FIRST}"


def with_first_days(text: pd.Series) -> pd.Series:
    """Each period as "1 Apr 2024". A short year stays short."""
    periods = text[text.str.fullmatch(f"(?:{PERIOD})", case=False)]
    if periods.empty:
        return text
    days = periods.map({period: _first_day(period) for period in periods.unique()})
    return days.reindex(text.index).fillna(text).astype("str")


def _first_day(period: str) -> str:
    if not (found := re.fullmatch(PERIOD, period, re.IGNORECASE)):
        return period
    part, year = (group.lower() for group in found.groups() if group)
    if not any(found.groups()[:4]):
        part, year = year, part
    number, year = int(re.sub(r"\D", "", part)), re.sub(r"\D", "", year)
    if part.startswith("w"):
        day = date.fromisocalendar(int(year), 1, 1) + timedelta(weeks=number - 1)
        return day.isoformat()
    months = 3 if "q" in part or part.startswith("t") else 1 if part.startswith("m") else 6
    names = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
    return f"1 {names[months * (number - 1)]} {year}"
