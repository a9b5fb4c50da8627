"""Levels that are stretches of a number line: "Under $25,000", "25 to 34", "10+ years"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from lm3l.io.numbers import CURRENCY, number_in, plain_marks
from lm3l.io.open_ends import AT_LEAST, AT_MOST, BELOW, OVER
from lm3l.io.units import multiples_in, seconds_in, unit_key

_LONGEST = 80
_DIGITS = r"\d++(?:[.,' ]\d{3}(?!\d)|,\d\d(?=,\d))*+(?:[.,]\d++)?(?:e[-+]\d++)?|\.\d++"
# After an amount or its unit a dash links two ends, so it is a minus only after these.
_BEFORE_MINUS = (
    "^",
    "[-<>=≤≥]",
    "[-<>=≤≥] ",
    " to |and ",
    "than |over |from |ween ",
    "below |under |above ",
)
_MINUS = f"(?:{'|'.join(f'(?<={before})' for before in _BEFORE_MINUS)})-"
_AMOUNT = re.compile(rf"((?:{_MINUS})?(?:{_DIGITS}|\binf\b)) ?([^\W\d_]++)?")
_INTERVAL = re.compile(r"[(\[]([^,;]+)[,;] ?([^,;]+)[)\[\]]")
_LABELLED = (re.compile(r"\(?(?:\d\d?|[A-Za-z])[.:)] (.+)"), re.compile(r"\D+ \((.+)\)"))
_MONEY = re.compile(rf"(?<![A-Za-z]){CURRENCY}(?![A-Za-z])|[$€£¥₹]|\b(?:kr|zł|Kč)\b\.?")
_CAPITAL_MULTIPLE = re.compile(r"(?<=\d)( ?(?:MM?|B))\b")  # Its case tells it from a metre.
_DOWN, _UP = re.compile(f"{BELOW}|{AT_MOST}"), re.compile(f"{OVER}|{AT_LEAST}")
_LINK = re.compile(r"[-~<]|\.\.|\b(?:to|and|through|thru|but|bis|à|a|tot)\b")
_FILLERS = {"between", "from", "von", "de", "entre", "age", "aged", "old", "x", "and", "to", "but"}
_FILLERS |= {"through", "thru", "bis", "à", "a", "tot", "not", "of", "or", "equal", "time", "times"}
_NOTHING = re.compile(r"(?:none|never|nil|zero|no)\b[^\d]*")
_NUMERALS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMERAL = re.compile(rf"\b(?:{'|'.join(_NUMERALS)})\b")
_ONE = re.compile(r"(?:(?<=than )|(?<=under )|(?<=over )|(?<=up to ))an?\b|\bonce\b")


class _Amount(NamedTuple):
    digits: str
    unit: str


class _Band(NamedTuple):
    amounts: list[_Amount]
    side: int  # -1 or 1 for an open end.
    words: frozenset[str]  # What it counts, such as "employees".


def band_ranks(levels: Sequence[str]) -> list[tuple[float, float]] | None:
    """Each level's two ends, if all are bands or points of one quantity and none straddles."""
    if max(map(len, levels)) > _LONGEST:
        return None
    currencies = {sign for level in levels for sign in _MONEY.findall(level)}
    plain = [_plain(level) for level in _without_labels(levels)]
    units = {unit for text in plain for _, unit in _AMOUNT.findall(text)}
    times = seconds_in(units)
    sizes = times | multiples_in(units, is_money=bool(currencies))
    bands = [band for text in plain if (band := _band(text, sizes))]
    if len(currencies) > 1 or len(bands) < len(levels) or not _is_one_scale(bands, times):
        return None
    if len(set(times.values())) == 1:  # "0-1" beside "2-5 years" is in years too.
        sizes |= dict.fromkeys(times, 1)
    for mark in ".,":
        ends = [_ends(band, mark, sizes) for band in bands]
        if _are_in_a_row(ends):
            return ends
    return None


def _without_labels(levels: Sequence[str]) -> Sequence[str]:
    """As in "b) 25-34" and "Young (18-24)"."""
    for form in _LABELLED:
        bands = [found[1] for level in levels if (found := form.fullmatch(level))]
        if len(bands) == len(levels):
            return bands
    return levels


def _plain(level: str) -> str:
    pieces = _CAPITAL_MULTIPLE.split(_MONEY.sub("", plain_marks(level)))
    text = "".join(piece if at % 2 else piece.lower() for at, piece in enumerate(pieces))
    text = re.sub(r"(?<=\d)-?more\b", "+", text)
    text = _NUMERAL.sub(lambda word: str(_NUMERALS.index(word[0])), _ONE.sub("1", text))
    text = " ".join(text.replace("_", " ").replace("∞", "inf").replace("twice", "2").split())
    return f"{ends[1]} to {ends[2]}" if (ends := _INTERVAL.fullmatch(text)) else text


def _band(text: str, sizes: dict[str, float]) -> _Band | None:
    found = list(_AMOUNT.finditer(text))
    amounts = [_Amount(m[1], m[2] if m[2] in sizes else "") for m in found]
    rest = _AMOUNT.sub(lambda m: " # " if m[2] in sizes else f" # {m[2] or ''}", text)
    rest = " ".join(rest.split())
    words = re.findall(r"[^\W\d_]+|%", _UP.sub(" ", _DOWN.sub(" ", rest)))
    counted = frozenset(map(unit_key, set(words) - _FILLERS))
    if not found:
        return _Band([], -1, frozenset()) if _NOTHING.fullmatch(text) else None
    if len(found) == 1:
        # "No more than" holds "more than", so the lower end is asked first.
        side = -1 if _DOWN.search(rest) else int(bool(_UP.search(rest)))
        is_named = side == 0 and not rest.startswith("#")  # As "Store 4" is.
        return None if is_named else _Band(amounts, side, counted)
    is_linked = len(found) == 2 and _LINK.search(text[found[0].end(1) : found[1].start()])
    return _Band(amounts, 0, counted) if is_linked else None


def _is_one_scale(bands: list[_Band], times: dict[str, float]) -> bool:
    """Bare numbers are no bands, and "5 kg or more" is on no scale with "2 to 4 lb"."""
    wordings = sorted((band.words for band in bands), key=len)
    are_points = all(band.side == 0 and len(band.amounts) == 1 for band in bands)
    is_bare = are_points and not all(wordings)
    timed = [any(a.unit in times for a in band.amounts) for band in bands if band.amounts]
    is_unclear = len(set(times.values())) > 1 and not all(timed)
    return not is_bare and not is_unclear and all(a <= b for a, b in pairwise(wordings))


def _ends(band: _Band, mark: str, sizes: dict[str, float]) -> tuple[float, float]:
    if not band.amounts:
        return -math.inf, -math.inf
    first, last = band.amounts[0], band.amounts[-1]
    low, high = number_in(first.digits, mark), number_in(last.digits, mark)
    # In "10-20k" the unit is shared, and in "500-1k" it is not.
    unit = first.unit or (last.unit if low <= high else "")
    low, high = low * sizes.get(unit, 1), high * sizes.get(last.unit, 1)
    return -math.inf if band.side < 0 else low, math.inf if band.side > 0 else high


def _are_in_a_row(ends: list[tuple[float, float]]) -> bool:
    """Only open ends may overlap, as "under 5" and "under 10" do."""
    return all(low <= high for low, high in ends) and all(
        a != b and (a[1] <= b[0] or a[0] == b[0] == -math.inf or a[1] == b[1] == math.inf)
        for a, b in pairwise(sorted(ends))
    )
