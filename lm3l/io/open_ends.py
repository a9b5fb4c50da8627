"""The wordings of "under 5" and "10 or more", in lower case."""

import re

import pandas as pd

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


def without_open_ends(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """With -1 for "under", 1 for "over", 0 for an end that holds its bound, and NaN for none."""
    cells = text[text.str.contains(_MAY_BE_OPEN)]
    found = {at: end for at, cell in cells.items() if (end := _OPEN_END.search(cell))}
    sides = {at: 0 if end["at"] else -1 if end["below"] else 1 for at, end in found.items()}
    bounds = {
        at: " ".join(_OPEN_END.sub("", end.string, count=1).split()) for at, end in found.items()
    }
    plain = pd.Series(bounds, dtype="str").reindex(text.index).fillna(text)
    return plain, pd.Series(sides, dtype=float).reindex(text.index)
