"""The spellings of levels and gaps, listed for a database or a spreadsheet, which fold less text.

Each is in lower case and has single spaces, as the exports make a cell before they look it up.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from lm3l.io.numbers import plain_marks
from lm3l.io.table import GAPS_AMONG_NUMBERS, TRUTHS, Kind, level_key
from lm3l.preprocessing.cases import cases_in_frame
from lm3l.preprocessing.encoding import Encoder, number_text

_USUAL_ERRORS = ("#n/a", "#div/0!", "#value!")


def spellings_of(encoder: Encoder, at: int) -> dict[str, float]:
    """Map the words that a feature's cells may hold to their values, with NaN for a gap.

    They are tried on the reader that `predict` uses, so that the two cannot differ.
    """
    feature, codes = encoder.features[at], encoder.missing.get(encoder.features[at].name, ())
    if feature.kind is Kind.WORDS:
        tried, gaps = (
            {*TRUTHS, *(form for level in feature.levels for form in _forms(level))},
            {""},
        )
    else:
        tried = {word for word in TRUTHS if word.isalpha()}  # A flag may come as yes and no.
        gaps = {*GAPS_AMONG_NUMBERS, *_USUAL_ERRORS, *(form for c in codes for form in _forms(c))}
        gaps |= {f"{code} 00:00:00" for code in codes if feature.kind is Kind.DATE}
    cells = pd.DataFrame({feature.name: sorted(tried)})
    alone = replace(encoder, features=(feature,), scales=(encoder.scales[at],))
    read = zip(sorted(tried), cases_in_frame(cells, alone).values[:, 0].tolist(), strict=True)
    matched = {text: value for text, value in read if not np.isnan(value)}
    words = matched | dict.fromkeys(gaps, np.nan)
    # A database may hold the level or the code 2 as 2.0.
    stored = {
        spelling: value
        for text, value in words.items()
        for number in _numbers([text])
        for spelling in (number_text(number), repr(number))
    }
    lowered = {key: value for text, value in words.items() for key in _lowered(text)}
    return dict(sorted((stored | lowered).items()))


def gap_numbers(encoder: Encoder, at: int) -> list[float]:
    feature = encoder.features[at]
    return _numbers(encoder.missing.get(feature.name, ()) if feature.kind is Kind.NUMBER else ())


def _numbers(texts: Iterable[str]) -> list[float]:
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(float)
    return numbers[np.isfinite(numbers)].tolist()


def _forms(text: str) -> set[str]:
    typeset = text.replace("'", "’").replace("-", "–")
    forms = {text, level_key(text), plain_marks(text), typeset, text.upper(), text.title()}
    forms |= {f"{form}." for form in forms if level_key(f"{form}.") == level_key(form)}
    return forms | {text.capitalize()}


def _lowered(text: str) -> set[str]:
    """Lower a text as SQLite does, the letters A to Z alone, and as other databases do."""
    text = re.sub(" +", " ", text.strip(" "))
    return {text.lower(), re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)}
