"""Reading dates as days since 1970. A quarter, half or week is the day on which it begins."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from lm3l.io.table import Faults

_FULL_YEAR = r"(?:[fc]y ?)?'?(?:19|20)\d\d"
_ANY_YEAR = rf"(?:{_FULL_YEAR}|(?:[fc]y ?)?['’]?\d\d)"
_GAP = r"(?:[-/_.:,]? ?| - )"
_QUARTER = r"(?:q|qtr\.? ?|quarter )[1-4]|[1-4](?:q|(?:st|nd|rd|th) (?:quarter|qtr\.?)|\. quartal)"
_HALF = r"h[12]|[12]h"
_PART = rf"(?:{_QUARTER}|{_HALF}|t[1-4]|(?:w|wk ?|week )(?:[0-4]?\d|5[0-3])|m(?:0?[1-9]|1[0-2]))"
# A short year needs a plain quarter beside it, as "1h30" and "M12-40" are something else.
_PART_FIRST = rf"({_PART}){_GAP}(?:of )?({_FULL_YEAR})|({_QUARTER}){_GAP}({_ANY_YEAR})"
_PART_LAST = rf"({_FULL_YEAR}){_GAP}({_PART})|({_ANY_YEAR}){_GAP}(q[1-4])"
PERIOD = f"{_PART_FIRST}|{_PART_LAST}"

EITHER_ORDER = "where either the day or the month may come first"
_TIME = (
    r"(?:[ T,]+\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+][\d:]{2,5}))?)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|(?:19|20)\d\d[-/](?:0\d|1[0-2])"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAMED_DAY = rf"{_WEEKDAY}(?:{_DAY}[- ]{_MONTH},?|{_MONTH} {_DAY},?)[- ]"
_NUMBERED_DAY = r"\d{1,2}[-/.]\d{1,2}[-/.]"
_YEAR = r"\d\d(?:\d\d)?"
_NAMED_MONTH = rf"{_NAMED_DAY}{_YEAR}|{_MONTH}(?:-{_YEAR}| \d{{4}})"
MONTH_AND_YEAR = r"(0[1-9]|1[0-2])[-/.]((?:19|20)\d\d)"  # Can pass for a number: 03.2024.
_YEAR_LAST = _NUMBERED_DAY + _YEAR
_SHORT_YEAR = rf"(?i)^({_NUMBERED_DAY}|{_NAMED_DAY}|{_MONTH}-)(\d\d)({_TIME})$"
_LATEST_SHORT_YEAR = 2049
_LONGEST = 80
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")


@dataclass(frozen=True)
class Dates:
    days: pd.Series
    day_first: bool | None  # None where the notation leaves no choice.
    faults: Faults | None
    has_short_years: bool

    @property
    def guesses(self) -> str:
        """What was guessed, in words that follow "Read as dates"."""
        order = {None: "", True: ", day first", False: ", month first"}[self.day_first]
        if not self.has_short_years:
            return order
        return f"{order}, from {date_text(self.days.min())} to {date_text(self.days.max())}"


def looks_like_date(text: pd.Series) -> pd.Series:
    has_digit = text.str.contains(r"\d")
    if not has_digit.any():  # The full pattern takes longer to compile than to run.
        return has_digit
    notations = "|".join((_YEAR_FIRST, _NAMED_MONTH, _YEAR_LAST, MONTH_AND_YEAR, PERIOD))
    return text.str.fullmatch(f"(?:{notations}){_TIME}", case=False)


def _with_full_years(text: pd.Series) -> pd.Series:
    """Give two-digit years the centuries that keep them closest: 45, 80, 05 is 1945 to 2005."""
    short = text[text.str.match(_SHORT_YEAR)].str.extract(_SHORT_YEAR)
    if short.empty:
        return text
    years = short[1].astype(int)
    seen = np.unique(years)
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    latest = _LATEST_SHORT_YEAR - (_LATEST_SHORT_YEAR - last) % 100
    full = short[0] + (latest - (last - years) % 100).astype("str") + short[2]
    return full.reindex(text.index).fillna(text)


def read_dates(typed: pd.Series, day_first: bool | None) -> Dates:
    """Read cells as days since 1970. A cell that could be either of two days is a fault."""
    typed = with_first_days(typed.where(typed.str.len() <= _LONGEST, ""))
    text = _with_full_years(typed)
    has_short_years = bool((text != typed).any())
    text = text.str.replace(f"^{MONTH_AND_YEAR}$", r"\2-\1", regex=True)
    year_last = text.str.fullmatch(_YEAR_LAST + _TIME, case=False)
    leading = text[year_last].str.extract(r"(\d+)(.)(\d+)")
    first, mark, second = leading[0].astype(int), leading[1], leading[2].astype(int)
    if day_first is None and (first > 12).any() != (second > 12).any():
        day_first = bool((first > 12).any())
    elif day_first is None and len(mark) and (mark == ".").all():
        day_first = True  # No country writes the month first with dots.

    # Spelling the month out leaves the parser no room to swap it with the day, cell by cell.
    month, day = (second, first) if day_first else (first, second)
    rest = text[year_last].str.replace(r"^\d+.\d+.", "", regex=True)
    names = month.map(dict(enumerate(pd.date_range("2000", periods=12, freq="MS").month_name(), 1)))
    plain = text.where(looks_like_date(text))
    plain[year_last] = names.astype("str") + " " + day.astype("str") + ", " + rest
    moments = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
    days = (moments.dt.as_unit("ms") - _EPOCH) / pd.Timedelta(days=1)

    open_lines = first.index[first != second] if day_first is None else first.index[:0]
    reasons = dict.fromkeys(open_lines.tolist(), EITHER_ORDER)
    unread = days.index[days.isna()].difference(open_lines).tolist()
    reasons |= dict.fromkeys(unread, "which is not a date")
    days[open_lines] = float("nan")
    fix = (
        ("say which does", "day_first")
        if len(open_lines)
        else ("correct it or ignore the column", "ignore")
    )
    faults = Faults(tuple(reasons), tuple(reasons.values()), *fix) if reasons else None
    return Dates(days, bool(day_first) if year_last.any() else None, faults, has_short_years)


def date_text(days: float) -> str:
    moment = _EPOCH + pd.Timedelta(seconds=round(days * 86_400))
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def with_first_days(text: pd.Series) -> pd.Series:
    """Write each period as its first day, such as "1 Apr 2024". A short year stays short."""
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
