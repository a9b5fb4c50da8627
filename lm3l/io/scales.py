"""Worded scales whose order is common knowledge, or is written in their levels."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lm3l.io.bands import band_ranks
from lm3l.io.numbering import numbered_ranks
from lm3l.io.numbers import plain_marks
from lm3l.io.table import Column, Kind, level_key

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
    [
        "d",
        "rd",
        "sd",
        "c",
        "cc",
        *(grade + notch for grade in _NOTCHED for notch in ("-", "", "+")),
        "aaa",
    ],
    ["c", "ca"]
    + [grade + notch for grade in ("caa", "b", "ba", "baa", "a", "aa") for notch in "321"]
    + ["aaa"],
    ["c", "ca", "caa", "b", "ba", "baa", "a", "aa", "aaa"],
    # For short-term debt.
    ["d", "c", "b", "a 3", "a 2", "a 1", "a 1+"],
    ["d", "rd", "c", "b", "f3", "f2", "f1", "f1+"],
    ["np", "p 3", "p 2", "p 1"],
)
# A, B and C alone could run either way; AA or Baa can only be a credit grade.
_ONLY_CREDIT = re.compile(r"[a-c]{2}|[rs]d|[ap] 1|f1\+|np")
# What agencies write beside a grade: provisional, structured, unsolicited, or on watch.
_CREDIT_REMARK = re.compile(r"^\(p\) ?| ?\(?(?:sf|exp)\)?$|u$| ?/?\*[-+]?$| (?=[-+]$)")
_RANKS = [
    {name: rank for rank, step in enumerate(scale.split(", ")) for name in step.split("/")}
    for scale in _SCALES
]
_CREDIT_RANKS = [{name: rank for rank, name in enumerate(scale)} for scale in _CREDIT_SCALES]
MOST_STEPS = 30
_LETTER_GRADE = re.compile(r"(?:grade )?([a-k]) ?([-+*]?|\+\+|--|[0-9])(?:(?: - |: | \()\D+)?")
_NOTCHES = {"*": -4, "++": -3, "+": -2, "": -1, "-": 10, "--": 11}
_GRADE_NAME = re.compile(r"(?i)(?:\b|_)(?:grade|rating)s?$")


def known_order(levels: Sequence[str]) -> tuple[str, ...] | None:
    """The levels, lowest first, if they are all different steps of one scale."""
    return _order_of(tuple(levels)) if 2 <= len(levels) <= MOST_STEPS else None


def carries_numbers(levels: Sequence[str]) -> bool:
    """Whether they are bands or numbered labels."""
    return known_order(levels) is not None and any(re.search(r"\d", level) for level in levels)


@lru_cache(256)
def _order_of(levels: tuple[str, ...]) -> tuple[str, ...] | None:
    finders = (_scale_ranks, _credit_ranks, band_ranks, numbered_ranks)
    ranks: Sequence[Any] | None = next(filter(None, (find(levels) for find in finders)), None)
    if not ranks or len(set(ranks)) < len(levels):
        return None
    return tuple(level for _, level in sorted(zip(ranks, levels, strict=True)))


def _keys(levels: Sequence[str]) -> list[str]:
    return [re.sub(r"(?<=\w)[-_](?=\w)", " ", level_key(plain_marks(level))) for level in levels]


def _ranks_in(scales: Sequence[dict[str, int]], keys: list[str]) -> list[int] | None:
    found = ([scale[key] for key in keys] for scale in scales if scale.keys() >= set(keys))
    return next((ranks for ranks in found if len(set(ranks)) == len(keys)), None)


def _scale_ranks(levels: Sequence[str]) -> list[int] | None:
    return _ranks_in(_RANKS, _keys(levels))


def _credit_ranks(levels: Sequence[str]) -> list[int] | None:
    notched = (re.sub(r" ?\(low\)", "-", re.sub(r" ?\(high\)", "+", key)) for key in _keys(levels))
    keys = [_CREDIT_REMARK.sub("", key) for key in notched]
    return _ranks_in(_CREDIT_RANKS, keys) if any(map(_ONLY_CREDIT.match, keys)) else None


def proposed_order(column: Column) -> tuple[str, ...] | None:
    """The order that the file declares, or else that of a scale or of letter grades."""
    if column.kind is not Kind.WORDS:
        return None
    known = known_order(column.levels) or _graded_letters(column)
    # {high, low, medium} is a list of a scale's levels, not a new order for them.
    is_jumbled = known is not None and column.levels not in (known, known[::-1])
    return column.levels if column.has_declared_order and not is_jumbled else known


def _graded_letters(column: Column) -> tuple[str, ...] | None:
    """Letters are mere names, unless some have a + or a -, or the column is called a grade."""
    if len(column.levels) > MOST_STEPS:
        return None
    is_notched = any(key.endswith(("+", "-", "*")) for key in _keys(column.levels))
    return letter_order(column.levels) if is_notched or _GRADE_NAME.search(column.name) else None


def letter_order(levels: Sequence[str]) -> tuple[str, ...] | None:
    """Grades such as C, B+ or A2, lowest first, on the guess that A is the best."""
    grades = [_LETTER_GRADE.fullmatch(level_key(plain_marks(level))) for level in levels]
    if len(levels) < 2 or not all(grades):
        return None
    places = [(grade[1], _NOTCHES.get(grade[2]) or int(grade[2])) for grade in grades if grade]
    return tuple(level for _, level in sorted(zip(places, levels, strict=True), reverse=True))
