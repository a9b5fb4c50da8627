"""Reading numbers as people write them: marks, signs, currencies, units and open ends."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lm3l._numerics.arrays import Flags, Floats
from lm3l.core.text import listed, quoted
from lm3l.io.table import Faults, are_spelled, arrow_cells, contain
from lm3l.io.units import multiples_in, rescaled, seconds_in, spans_of_time, time_name, unit_key

BELOW = (
    r"<(?!=)|\b(?:(?<!no )(?<!not )(?:less|fewer|lower|younger|smaller|shorter) than|(?<!or )"
    r"(?<!and )(?<!& )(?:under|below)|before|unter|weniger als|moins de|menos de)\b"
)
OVER = (
    r">(?!=)|\b(?:(?:more|greater|higher|older|larger|longer) than|(?<!or )(?<!and )(?<!& )"
    r"(?:over|above)|after|über|mehr als|plus de|más de)\b"
)
AT_MOST = (
    r"<=|≤|\b(?:up ?to|at most|not? more than|within|max|bis(?: zu)?)\b"
    r"|(?:\bor|\band|&) (?:less|fewer|under|below|lower|younger|earlier)\b"
)
AT_LEAST = (
    r">=|≥|(?<=[\w%$€£ ])\+(?! ?[\d.,$€£])"
    r"|\b(?:at least|not? (?:less|fewer) than|plus|ab|(?:oder|und) mehr|et plus|o más)\b"
    r"|(?:\bor|\band|&) (?:more|over|above|higher|greater|older|longer|later|up)\b"
)
_OPEN_END = re.compile(rf"(?i)(?P<at>{AT_MOST}|{AT_LEAST})|(?P<below>{BELOW})|{OVER}")
OPENING_WORD = r"under|below|over|above|unter|über|[a-zá]+ (?:than|als|de) "

EITHER_MARK = "where the mark may stand for decimals or for thousands"
COULD_BE_THOUSANDS = r"[-+]?[1-9]\d{0,2}\.\d{3}"
PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
MAY_BE_A_NUMBER = "[0-9０-９∞]|[Ii][Nn][Ff]|^[^a-z]*[-−–]|[-−–]$"
_INFINITE = r"[-+]?(?:inf|infinity|∞)"
_POWER = re.compile("[0-9][⁰¹²³⁴-⁹]")
CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₴¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?)"
)
_DIGITS = r"[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?"
_WRITTEN = (
    rf"^(?P<before>[-+(' ]*(?P<currency>{CURRENCY})?[-+( ]*)1 ?"
    rf"(?P<after>\)? ?(?P<unit>[kKmMB](?=[$€£¥]|EUR|USD|GBP|CHF)|{CURRENCY}|[%‰]"
    rf"|[A-Za-z°µμłč][A-Za-z/łč]{{0,11}}[23]?\.?)?(?: ?(?P<last_currency>{CURRENCY}))?[-) ]*)$"
)
_WORD = r"[A-Za-zÀ-ž_]{4}"  # No currency has four letters.
_ACCOUNTING_ZERO = rf"{CURRENCY} *-|- *{CURRENCY}"
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}", "-")
    | {"\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_LONGEST = 60
_FIRST_CELLS = 20
_MAY_BE_A_SPAN = r"(?i)^(?:p[t\pN]|\pN[\pN.,]* ?[:a-z].*\pN)"


def plain_marks(text: str) -> str:
    """Replace typographic dashes, digits and spaces by plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def number_in(text: str, decimal: str) -> float:
    """Read signed digits under this decimal mark, or give NaN."""
    if text.lstrip("-") == "inf":
        return float(text)
    if not re.fullmatch(f"-?{_notation(decimal)}", text):
        return math.nan
    return float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(decimal, "."))


def _notation(decimal: str) -> str:
    group, point = (r"[,' ]", r"\.") if decimal == "." else (r"[.' ]", ",")
    # Groups of two before the last three are the Indian way: 12,34,567.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})*|(?:{group}\d{{2}})+){group}\d{{3}})"
    return rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Readings:
    """Each cell's value under either decimal mark, NaN where it is no number that way."""

    text: pd.Series
    by_mark: dict[str, pd.Series]
    units: pd.Series
    currencies: pd.Series
    is_open_ended: np.ndarray  # As "90+" is, which is read as 90.
    conversion: str = ""  # What was done to bring the cells to one unit.

    @property
    def is_number(self) -> pd.Series:
        return pd.Series(self._makes_sense(".") | self._makes_sense(","), self.text.index)

    def _makes_sense(self, mark: str) -> np.ndarray:
        return ~np.isnan(self.by_mark[mark].to_numpy())

    def votes_for(self, mark: str) -> int:
        """The cells that make sense with this decimal mark alone."""
        other = "," if mark == "." else "."
        return int((self._makes_sense(mark) & ~self._makes_sense(other)).sum())

    @property
    def is_ambiguous(self) -> pd.Series:
        differs = self.by_mark["."].to_numpy() != self.by_mark[","].to_numpy()
        return pd.Series(self._makes_sense(".") & self._makes_sense(",") & differs, self.text.index)


def looks_numeric(text: pd.Series) -> pd.Series:
    return read_numbers(text).is_number


def read_numbers(text: pd.Series, stored: pd.Series | None = None) -> Readings:
    """Read cells under both decimal marks. `stored` flags those that the file holds as numbers."""
    # Arrays throughout, as each pandas call has a fixed cost that a wide table pays per column.
    cells = arrow_cells(text)
    point, is_plain = _plain_numbers(cells)
    has_point = np.asarray(pc.match_substring(cells, "."))
    is_marked = has_point if stored is None else has_point & ~stored.to_numpy(bool)
    comma = np.where(is_marked, np.nan, point)
    if (is_doubtful := is_marked & (np.abs(point) >= 1)).any():
        is_doubtful &= are_spelled(cells, COULD_BE_THOUSANDS)
        comma[is_doubtful] = (point[is_doubtful] * 1000).round()
    units = currencies = pd.Series("", text.index, dtype="str")
    is_open_ended = np.zeros(len(text), bool)

    if not is_plain.all() and (is_written := ~is_plain & _may_be_numbers(cells)).any():
        spelled = cells.filter(is_written).dictionary_encode()
        parts = _take_apart(spelled.dictionary.to_pylist())
        labels = np.full((2, len(text)), "", object)
        wholes = {".": point, ",": comma, "is_open_ended": is_open_ended}
        for name, whole in (wholes | {"unit": labels[0], "currency": labels[1]}).items():
            whole[is_written] = parts[name][spelled.indices]
        units, currencies = (pd.Series(row, text.index, dtype="str") for row in labels)
    by_mark = {".": pd.Series(point, text.index), ",": pd.Series(comma, text.index)}
    return Readings(text, by_mark, units, currencies, is_open_ended)


def _plain_numbers(cells: pa.Array) -> tuple[Floats, Flags]:
    with suppress(pa.ArrowInvalid):  # Converting every cell is quicker than testing each.
        cells[:_FIRST_CELLS].cast(pa.float64())  # Each failure is slow, so a few go first.
        values = np.array(cells.cast(pa.float64()))
        if (is_plain := np.isfinite(values)).all():
            return values, is_plain
    values, is_plain = np.full(len(cells), np.nan), are_spelled(cells, PLAIN)
    values[is_plain] = cells.filter(is_plain).cast(pa.float64())
    return values, is_plain


def _may_be_numbers(cells: pa.Array) -> Flags:
    """Flag the cells that are worth taking apart."""
    is_short = np.asarray(pc.utf8_length(cells)) <= _LONGEST
    is_word = contain(cells, f"^{_WORD}") & ~contain(cells, f"(?i)^(?:infinity|{OPENING_WORD})")
    return is_short & contain(cells, MAY_BE_A_NUMBER) & ~is_word


def in_one_unit(readings: Readings) -> Readings:
    """Write short amounts in full, and convert spans of time to their commonest unit."""
    if _is_blank(readings.units):
        return readings
    counts = readings.units[readings.is_number].value_counts().drop("", errors="ignore")
    times = seconds_in(counts.index)
    if sizes := multiples_in(counts.index, is_money=not _is_blank(readings.currencies)):
        unit, conversion = "", f"with {listed(list(sizes))} written out"
    elif len({unit_key(name) for name in times}) > 1:
        sizes, unit = times, max(times, key=lambda name: (counts[name], unit_key(name) != "m"))
        conversion = "with the other units of time converted"
    else:
        return readings
    size, new_size = readings.units.map(sizes).astype(float), sizes.get(unit, 1)
    factors = size.fillna(new_size).to_numpy()
    by_mark = {
        mark: pd.Series(rescaled(values.to_numpy(), factors, new_size), values.index)
        for mark, values in readings.by_mark.items()
    }
    units = readings.units.mask(size.notna(), time_name(new_size) if unit else "")
    return replace(readings, by_mark=by_mark, units=units, conversion=conversion)


class _Affixes(NamedTuple):
    """What the text round a cell's digits says of them."""

    factor: float = math.nan  # The sign, mostly. NaN if the cell is no number.
    side: float = math.nan  # Of an open end: -1 for "under", 1 for "over", 0 if it holds its bound.
    unit: str = ""
    currency: str = ""


def _read_affixes(cell: str) -> _Affixes:
    """Read a cell whose digits, if it has any, were replaced by 1."""
    side, factor = math.nan, 1.0
    if end := _OPEN_END.search(cell):
        side = 0 if end["at"] else -1 if end["below"] else 1
        cell = " ".join(_OPEN_END.sub("", cell, count=1).split())
    if re.fullmatch(_ACCOUNTING_ZERO, cell):
        cell, factor = cell.replace("-", "1"), 0.0
    if not (found := re.match(_WRITTEN, cell)):
        return _Affixes(math.inf if re.fullmatch(_INFINITE, cell.lower()) else math.nan, side)
    before, currency, after, unit, last_currency = found.groups("")
    opens, closes, dashes = map((before + after).count, "()-")
    factor *= 1 - 2 * (opens + dashes) if opens == closes and opens + dashes <= 1 else math.nan
    if re.fullmatch(CURRENCY, unit):
        return _Affixes(factor, side, "", unit)
    return _Affixes(factor, side, unit, currency or last_currency)


def _take_apart(spellings: list[str]) -> dict[str, np.ndarray]:
    """Give each spelling's value under either mark, its unit, its currency and its open end.

    Arrow reads the digits. What surrounds them recurs, so Python reads each such text once.
    """
    # Without its raised digit, 10⁶ would become 106.
    cells = [c if c.isascii() else "" if _POWER.search(c) else plain_marks(c) for c in spellings]
    text = pa.array(cells, pa.string())
    split = pc.extract_regex(text, rf"(?s)^(?P<a>[^0-9]*?(?:Rs\.)?)(?P<b>{_DIGITS})(?P<c>.*)")
    before, digits, after = split.flatten()  # All null in a cell with no digit.
    shapes = pc.binary_join_element_wise(before, after, "1").fill_null(text).dictionary_encode()
    affixes = zip(*map(_read_affixes, shapes.dictionary.to_pylist()), strict=True)
    factor, side, unit, currency = (np.array(a, object)[shapes.indices] for a in affixes)
    factor, side, digits = factor.astype(float), side.astype(float), digits.fill_null("1")
    parts = {"unit": unit, "currency": currency, "is_open_ended": ~np.isnan(side)}
    for mark in ".,":
        valid = digits.filter(is_valid := are_spelled(digits, _notation(mark)))
        bare = pc.replace_substring_regex(valid, f"[^-+0-9eE{mark}]", "")
        parts[mark] = np.full(len(cells), np.nan)
        parts[mark][is_valid] = pc.replace_substring(bare, mark, ".").cast(pa.float64())
        parts[mark] *= factor
        for at in np.flatnonzero(np.abs(side) == 1):  # Half a last digit puts "<5" between 4 and 5.
            parts[mark][at] += side[at] * 0.5 * 10.0 ** -len(digits[at].as_py().partition(mark)[2])
    timed = np.flatnonzero(contain(text, _MAY_BE_A_SPAN))
    spans = spans_of_time([cells[at] for at in timed])
    for at in (at for at in timed if cells[at] in spans):
        parts["."][at] = parts[","][at] = spans[cells[at]][0]
        parts["unit"][at] = spans[cells[at]][1]
    return parts


def unit_keys(units: pd.Series) -> pd.Series:
    if _is_blank(units):
        return units
    codes, spellings = pd.factorize(units)
    return pd.Series(spellings.map(unit_key)[codes], units.index)


def _is_blank(labels: pd.Series) -> bool:
    return bool((labels.array == "").all())


def commonest(labels: pd.Series) -> str:
    return str(labels.value_counts().index[0]) if len(labels) else ""


def settle(readings: Readings, decimal: str | None) -> tuple[pd.Series, str, Faults | None]:
    """A column's values, unit and faults. `decimal` is None if the file does not show it."""
    values = readings.by_mark["," if decimal == "," else "."]
    is_sure = decimal is not None or not readings.is_ambiguous.any()
    is_bare = _is_blank(readings.units) and _is_blank(readings.currencies)
    if is_sure and is_bare and np.isfinite(values.to_numpy()).all():
        return values, "", None
    units = unit_keys(readings.units)
    unit = commonest(units[values.notna() & (values != 0)])
    currency = commonest(readings.currencies[readings.currencies != ""])
    correct = "correct it or ignore the column"
    checks = [
        (~readings.is_number, "which is not a number", correct, "ignore"),
        (np.isinf(values), "which is not a finite number", correct, "ignore"),
        (
            values.isna(),
            f"which is not a number with the decimal mark {quoted(decimal or '.')}",
            "correct it or change the decimal mark",
            "decimal",
        ),
        (
            readings.is_ambiguous & (decimal is None),
            EITHER_MARK,
            "choose the decimal mark",
            "decimal",
        ),
        (
            ((units != unit) & (values != 0)) | ~readings.currencies.isin(["", currency]),
            "whose unit differs from the other cells'",
            "write them all in one unit or ignore the column",
            "ignore",
        ),
    ]
    reasons: dict[int, str] = {}
    for cells, reason, _, _ in checks:
        reasons |= {int(line): reason for line in cells.index[cells] if line not in reasons}
    first = next((check for check in checks if check[0].any()), None)
    faults = first and Faults(tuple(reasons), tuple(reasons.values()), *first[2:])
    shown_unit = commonest(readings.units[units == unit]) if unit else ""
    return (
        values.mask(values.index.isin(reasons)),
        " ".join(filter(None, (currency, shown_unit))),
        faults,
    )
