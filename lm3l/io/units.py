"""What units stand for: thousands and millions, and spans of time such as 1h 30m."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np


def _by_name(sizes: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


_YEAR = 365.25 * 86_400
_SECONDS = _by_name(
    {
        "ms msec millisecond": 0.001,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3_600,
        "d day": 86_400,
        "w wk week": 7 * 86_400,
        "mo mon mth month": _YEAR / 12,
        "y yr year": _YEAR,
    }
)
_MULTIPLES = _by_name(
    {
        "k thousand tsd": 1e3,
        "lakh": 1e5,
        "M MM mn mln mio million": 1e6,
        "crore": 1e7,
        "B bn bln mrd billion": 1e9,
        "tn trn trillion": 1e12,
    }
)
# Metres, tonnes and the like, unless a currency or a plainer multiple stands beside them.
_DOUBTFUL_MULTIPLES = _by_name({"m mm mil": 1e6, "cr": 1e7, "b": 1e9, "t": 1e12})
_AMOUNT = r"\d+(?:[.,]\d+)?"
_PART = re.compile(rf"({_AMOUNT}) ?([a-z]+)\.?")
_PARTS = re.compile(rf"(?:{_AMOUNT} ?[a-z]++\.?(?:,? and |,? ?)){{1,5}}{_AMOUNT} ?[a-z]++\.?")
_CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?P<first>\d{1,4})[:h](?P<second>[0-5]\d(?P<tenths>\.\d+)?)"
    r"(?::(?P<third>[0-5]\d(?:\.\d+)?))? ?(?P<after>[ap]m|h|hrs?|hours|mins?)?"
)
_ISO_SPAN = re.compile(r"p(?=.*\d)((?:\d+[ymwd])*)(?:t((?:[\d.]+[hms])+))?")


def unit_key(unit: str) -> str:
    """The form in which units are matched: "Years" is "year", but "ms" is not "m"."""
    return re.sub(r"(?<=[a-z]{2})s$", "", unit.lower().rstrip("."))


def seconds_in(units: Collection[str]) -> dict[str, float]:
    """Give the seconds in each unit of time. What an "m" is depends on the other units."""
    keys = {unit: unit_key(unit) for unit in units}
    others = {_SECONDS[key] for key in keys.values() if key in _SECONDS}
    sizes = dict(_SECONDS)
    if others & {_SECONDS["s"], _SECONDS["h"]}:
        sizes["m"] = _SECONDS["min"]
    elif others & {_SECONDS["w"], _SECONDS["y"]}:
        sizes["m"] = _SECONDS["month"]
    return {unit: sizes[key] for unit, key in keys.items() if key in sizes}


def multiples_in(units: Collection[str], *, is_money: bool) -> dict[str, float]:
    """Give the factor of each unit that stands for thousands, millions and so on."""
    times = seconds_in(units)
    keys = {unit: unit_key(unit) for unit in units if unit not in times}
    sure = {
        unit: size
        for unit, key in keys.items()
        if (size := _MULTIPLES.get(unit) or _MULTIPLES.get(key))
    }
    doubtful = {u: _DOUBTFUL_MULTIPLES[k] for u, k in keys.items() if k in _DOUBTFUL_MULTIPLES}
    return doubtful | sure if sure or is_money else {}


def rescaled(values: np.ndarray, size: np.ndarray | float, new_size: float = 1) -> np.ndarray:
    """Convert values to another unit, rounded so that 1.1k is exactly 1100."""
    with np.errstate(over="ignore"):
        converted = values * size / new_size
    distinct, places = np.unique(converted, return_inverse=True)
    return np.array([float(f"{value:.14g}") for value in distinct.tolist()])[places]


def spans_of_time(cells: Collection[str]) -> dict[str, tuple[float, str]]:
    """The amount and unit of each cell that is written as 5:50, 1h 30m or PT90M."""
    clocks = {cell: found for cell in cells if (found := _CLOCK.fullmatch(cell.lower()))}
    # Beside 1:02:03, 59:30 is minutes and seconds. By itself it is hours and minutes.
    has_seconds = any(clock["third"] for clock in clocks.values())
    spans = {cell: (_clock_seconds(c, has_seconds) / 3_600, "h") for cell, c in clocks.items()}
    for cell in cells:
        if cell not in spans and (parts := _parts_of(cell.lower())):
            sizes = seconds_in([unit for _, unit in parts])
            with suppress(KeyError, ValueError):
                seconds = sum(float(amount.replace(",", ".")) * sizes[u] for amount, u in parts)
                spans[cell] = seconds / sizes[parts[0][1]], time_name(sizes[parts[0][1]])
    return spans


def _clock_seconds(clock: re.Match[str], has_seconds: bool) -> float:
    days, first, second, third = (
        float(part or 0) for part in clock.group("days", "first", "second", "third")
    )
    after = clock["after"] or ""
    if after in ("am", "pm"):
        first = first % 12 + 12 * (after == "pm")
    is_minutes = after.startswith("min") or (not after and (has_seconds or clock["tenths"]))
    if is_minutes and not (clock["third"] or clock["days"]):
        return 60 * first + second
    return 86_400 * days + 3_600 * first + 60 * second + third


def _parts_of(cell: str) -> list[tuple[str, str]]:
    if iso := _ISO_SPAN.fullmatch(cell):
        return _PART.findall(iso[1].replace("m", "mo") + (iso[2] or "").replace("m", "min"))
    return _PART.findall(cell) if _PARTS.fullmatch(cell) else []


def time_name(seconds: float) -> str:
    names = ("ms", "s", "min", "h", "days", "weeks", "months", "years")
    return next(name for name in names if _SECONDS[unit_key(name)] == seconds)
