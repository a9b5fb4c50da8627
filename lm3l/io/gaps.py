"""The usual ways of leaving a cell empty."""

import re

import pandas as pd

from lm3l.io.table import folded

_GAPS = frozenset(
    {"", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "\\n", "<na>", "<null>"}
    | {"na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Among words these are real levels, such as a cover of "None".
_GAPS_AMONG_NUMBERS = _GAPS | {"none", "unknown", "not available"}
# As letters alone, with a space for whatever stands between them.
_NOT_RATED = frozenset(
    {"nr", "n r", "wr", "wd", "unrated", "un rated", "non rated", "notrated", "no rating"}
    | {"rating withdrawn", "ungraded", "no grade", "unscored", "no score", "unranked"}
    | {
        f"not {when}{done}"
        for when in ("", "yet ")
        for done in ("rated", "graded", "scored", "ranked", "assessed", "evaluated")
    }
)
_NO_ANSWERS = (
    _NOT_RATED
    | {"withdrawn", "unknown", "not known", "don t know", "dont know", "do not know", "dk"}
    | {"i don t know", "not sure", "unsure", "no opinion", "no answer", "no response", "refused"}
    | {"prefer not to say", "prefer not to answer", "i prefer not to say", "rather not say"}
    | {"decline to answer", "declined to answer", "not stated", "not answered", "not disclosed"}
    | {"undisclosed", "not applicable", "not available", "not reported", "n a", "missing"}
)


def is_gap(text: pd.Series, *, among_numbers: bool = False) -> pd.Series:
    return text.str.lower().isin(_GAPS_AMONG_NUMBERS if among_numbers else _GAPS)


def filled_cells(text: pd.Series) -> pd.Series:
    """Those that would be no gap among numbers."""
    gaps = is_gap(text, among_numbers=True)
    return text[~gaps] if gaps.any() else text


def is_not_rated(level: str) -> bool:
    return _words(level) in _NOT_RATED


def is_no_answer(level: str) -> bool:
    """Whether a word says that a case has no place on its scale, as in "9 - Don't know"."""
    return _words(level) in _NO_ANSWERS


def _words(level: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", folded(level)))
