"""The usual ways of leaving a cell empty."""

import pandas as pd

_GAPS = frozenset(
    {"", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "\\n", "<na>", "<null>"}
    | {"na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Among words these are real levels, such as a cover of "None".
_GAPS_AMONG_NUMBERS = _GAPS | {"none", "unknown", "not available"}


def is_gap(text: pd.Series, *, among_numbers: bool = False) -> pd.Series:
    return text.str.lower().isin(_GAPS_AMONG_NUMBERS if among_numbers else _GAPS)
