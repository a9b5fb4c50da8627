"""Worded scales whose order is common knowledge."""

import re
from collections.abc import Sequence

from lm3l.files.table import Column, Kind, level_key

# Lowest first. Commas part the steps, and slashes part the names of one step.
_SCALES = (
    "none/no/nil/zero, very low/vlow/lowest, low/lo, medium low, "
    "medium/med/mid/middle/moderate/average/normal, medium high, high/hi, "
    "very high/vhigh/highest, critical/extreme",
    "no/n/false/off/absent, yes/y/true/on/present",
    "f, t",
    "no, maybe, yes",
    "terrible/awful, very poor/very bad, poor/bad, below average, fair, "
    "average/ok/okay/satisfactory/adequate, above average, good, very good/vgood, great, "
    "excellent, outstanding",
    "unacceptable/unacc, acceptable/acc, good, very good/vgood, excellent",
    "strongly disagree/completely disagree, disagree, somewhat disagree/slightly disagree, "
    "neutral/undecided/neither/neither agree nor disagree, somewhat agree/slightly agree, "
    "agree, strongly agree/completely agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied, somewhat dissatisfied, "
    "neutral/neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, neutral, likely, very likely",
    "very negative, negative, neutral, positive, very positive",
    "never, rarely/seldom, occasionally, sometimes, often/frequently, usually/very often, always",
    "none, mild/minor, moderate, severe/major, critical",
    "none, partial, full",
    "very small/extra small/tiny, small, medium/med, large/big, very large/extra large/huge",
    "very weak, weak, moderate/average/medium, strong, very strong",
    "worst, worse, same, better, best",
    "fail, pass, merit, distinction",
    "rejected/denied/declined, accepted/approved",
    "bronze, silver, gold, platinum",
    "beginner, intermediate, advanced, expert",
)
_NOTCHED = ("ccc", "b", "bb", "bbb", "a", "aa")
_CREDIT_SCALES = (
    ["d", "c", "cc", *(grade + notch for grade in _NOTCHED for notch in ("-", "", "+")), "aaa"],
    ["c", "ca"]
    + [grade + notch for grade in ("caa", "b", "ba", "baa", "a", "aa") for notch in "321"]
    + ["aaa"],
    ["c", "ca", "caa", "b", "ba", "baa", "a", "aa", "aaa"],
)
_RANKS = [
    {name: rank for rank, step in enumerate(scale.split(", ")) for name in step.split("/")}
    for scale in _SCALES
]
_CREDIT_RANKS = [{name: rank for rank, name in enumerate(scale)} for scale in _CREDIT_SCALES]
_MOST_LEVELS = 30
_LETTER_GRADE = re.compile(r"([a-k]) ?([-+]?|[0-9])")
_NOTCHES = {"+": -2, "": -1, "-": 10}


def known_order(levels: Sequence[str]) -> tuple[str, ...] | None:
    """The levels, lowest first, if they are all different steps of one well-known scale."""
    if not 2 <= len(levels) <= _MOST_LEVELS:
        return None
    keys = [re.sub(r"(?<=\w)[-_](?=\w)", " ", level_key(level)) for level in levels]
    # A, B and C alone could run either way; AA or Baa can only be a credit grade.
    is_credit = any(re.match("[a-c]{2}", key) for key in keys)
    for ranks in _RANKS + (_CREDIT_RANKS if is_credit else []):
        if all(key in ranks for key in keys) and len({ranks[key] for key in keys}) == len(keys):
            return tuple(
                level for _, level in sorted(zip(map(ranks.get, keys), levels, strict=True))
            )
    return None


def proposed_order(column: Column) -> tuple[str, ...] | None:
    """The order that the file declares, or else that of a well-known scale."""
    if column.kind is not Kind.WORDS:
        return None
    known = known_order(column.levels)
    # {high, low, medium} is a list of a scale's levels, not a new order for them.
    is_jumbled = known is not None and column.levels not in (known, known[::-1])
    return column.levels if column.has_declared_order and not is_jumbled else known


def letter_order(levels: Sequence[str]) -> tuple[str, ...] | None:
    """Grades such as C, B+ or A2, lowest first, on the guess that A is the best."""
    grades = [_LETTER_GRADE.fullmatch(level_key(level)) for level in levels]
    if len(levels) < 2 or not all(grades):
        return None
    places = [(grade[1], _NOTCHES.get(grade[2]) or int(grade[2])) for grade in grades if grade]
    return tuple(level for _, level in sorted(zip(places, levels, strict=True), reverse=True))
