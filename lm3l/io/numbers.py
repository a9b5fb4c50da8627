"""Reading numbers as people write them: marks, signs, currencies, units and open ends."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from lm3l.core.text import listed, quoted
from lm3l.io.table import Faults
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
# A quick test, which spares most cells the slow one.
_MAY_BE_OPEN = r"[<>≤≥]|.\+|[A-Za-z]{2}.* | .*[A-Za-z]{2}"

EITHER_MARK = "where the mark may stand for decimals or for thousands"
COULD_BE_THOUSANDS = r"[-+]?[1-9]\d{0,2}\.\d{3}"
PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_INFINITE = r"[-+]?(?:inf|infinity|∞)"
CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₴¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?)"
)
_WRITTEN = (
    rf"^(?P<before>[-+(' ]*(?P<currency>{CURRENCY})?[-+( ]*)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?) ?"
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
_MAY_BE_A_SPAN = r"(?i)^(?:p[t\d]|\d[\d.,]* ?[:a-z].*\d)"


def plain_marks(text: str) -> str:
    """Replace typographic dashes, digits and spaces by plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def number_in(text: str, decimal: str) -> float:
    """Signed digits under this decimal mark, or NaN."""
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
    return read_numbers(text.reset_index(drop=True)).is_number.set_axis(text.index)


def read_numbers(text: pd.Series, stored: pd.Series | None = None) -> Readings:
    """Read cells under both decimal marks. `stored` flags those that the file holds as numbers."""
    # Masks are arrays, as each pandas call has a fixed cost that a wide table pays per column.
    point, is_plain = _plain_numbers(text)
    has_point = text.str.contains(".", regex=False).to_numpy()
    is_marked = has_point if stored is None else has_point & ~stored.to_numpy(bool)
    as_thousands = np.full(len(text), np.nan)
    if (is_doubtful := is_marked & (np.abs(point.to_numpy()) >= 1)).any():
        is_doubtful &= text.str.fullmatch(COULD_BE_THOUSANDS).to_numpy()
        as_thousands[is_doubtful] = (point.to_numpy()[is_doubtful] * 1000).round()
    comma = pd.Series(np.where(is_marked, as_thousands, point.to_numpy()), text.index)
    units = pd.Series("", text.index, dtype="str")
    currencies = units.copy()
    is_open_ended = np.zeros(len(text), bool)

    if not is_plain.all() and len(rest := _possible_numbers(text[~is_plain])):
        codes, spellings = pd.factorize(rest)
        parts = _take_apart(pd.Series(spellings)).iloc[codes].set_axis(rest.index)
        for target, name in ((point, "."), (comma, ","), (units, "unit"), (currencies, "currency")):
            target[rest.index] = parts[name]
        is_open_ended[text.index.get_indexer(rest.index)] = parts["is_open_ended"]
    return Readings(text, {".": point, ",": comma}, units, currencies, is_open_ended)


def _plain_numbers(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    with suppress(pa.ArrowInvalid):  # Converting every cell is quicker than testing each.
        cells = pa.array(text, pa.large_string())
        cells[:_FIRST_CELLS].cast(pa.float64())  # Each failure is slow, so a few go first.
        values = np.array(cells.cast(pa.float64()))
        if (is_plain := np.isfinite(values)).all():
            return pd.Series(values, text.index), is_plain
    is_plain = text.str.fullmatch(PLAIN).to_numpy()
    return _to_float(text, is_plain), is_plain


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


def _possible_numbers(text: pd.Series) -> pd.Series:
    text = text[
        text.str.contains("[0-9０-９∞]|[Ii][Nn][Ff]|^[^a-z]*[-−–]|[-−–]$")
        & (text.str.len() <= _LONGEST)
    ]
    return text[~text.str.match(_WORD) | text.str.match(f"infinity|{OPENING_WORD}", case=False)]


def _take_apart(text: pd.Series) -> pd.DataFrame:
    text = text.mask(text.str.contains("[0-9][⁰¹²³⁴-⁹]"), "")  # 10⁶ would become 106.
    text = text.map(plain_marks).astype("str")
    spans = spans_of_time(text[text.str.contains(_MAY_BE_A_SPAN)].tolist())
    written = text
    text, sides = without_open_ends(text)
    text = text.mask(text.str.fullmatch(_ACCOUNTING_ZERO), text.str.replace("-", "0"))
    parts = text.str.extract(_WRITTEN).fillna("").astype("str")
    around = parts["before"] + parts["after"]
    opens, closes = (around.str.count(rf"\{bracket}") for bracket in "()")
    minuses = around.str.count("-") + opens
    sign = (1 - 2 * minuses).where((opens == closes) & (minuses <= 1))
    infinite = text.str.lower().str.fullmatch(_INFINITE)
    for mark in ".,":
        valid = parts["digits"].str.fullmatch(_notation(mark))
        bare = parts["digits"].str.replace(f"[^-+0-9eE{mark}]", "", regex=True)
        parts[mark] = (sign * _to_float(bare.str.replace(mark, "."), valid)).mask(infinite, np.inf)
        if sides.any():
            # Half a step of its last digit puts "<5" between 4 and 5.
            decimals = parts["digits"].str.replace(f"^[^{mark}]*.?", "", regex=True).str.len()
            parts[mark] += sides.fillna(0) * 0.5 * 10.0**-decimals
    parts["is_open_ended"] = sides.notna()
    parts["currency"] = parts["currency"].mask(parts["currency"] == "", parts["last_currency"])
    trailing_currency = parts["unit"].str.fullmatch(CURRENCY)
    parts["currency"] = parts["currency"].mask(trailing_currency, parts["unit"])
    parts["unit"] = parts["unit"].mask(trailing_currency, "")
    if spans:
        is_span = written.isin(spans)
        amounts, units = zip(*map(spans.__getitem__, written[is_span]), strict=True)
        for name, cells in {".": amounts, ",": amounts, "unit": units}.items():
            parts.loc[is_span, name] = cells
    return parts


def _to_float(text: pd.Series, valid: "pd.Series | np.ndarray") -> pd.Series:
    numbers = text if valid.all() else text.where(valid)
    values = numbers.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    return pd.Series(values, text.index, copy=True)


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


def without_open_ends(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Strip wordings such as "under" from cells, and tell each cell's side of its bound.

    The side is -1 for "under", 1 for "over", 0 for an end that holds its bound, and NaN for none.
    """
    cells = text[text.str.contains(_MAY_BE_OPEN)]
    found = {at: end for at, cell in cells.items() if (end := _OPEN_END.search(cell))}
    sides = {at: 0 if end["at"] else -1 if end["below"] else 1 for at, end in found.items()}
    bounds = {
        at: " ".join(_OPEN_END.sub("", end.string, count=1).split()) for at, end in found.items()
    }
    plain = pd.Series(bounds, dtype="str").reindex(text.index).fillna(text)
    return plain, pd.Series(sides, dtype=float).reindex(text.index)
