"""How each feature may move, as the user wrote it, so that it outlasts a change of role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.io.columns import read_as, word_column
from lm3l.io.table import Kind, ReadOptions
from lm3l.model.advice.dials import Dial
from lm3l.preprocessing.features import Feature

_NOT_TO_BE_CHANGED = {
    "age",
    "birth",
    "born",
    "dob",
    "ethnicity",
    "gender",
    "nationality",
    "race",
    "religion",
    "sex",
}


class Way(StrEnum):
    ANY = "may change"
    UP = "may only rise"
    DOWN = "may only fall"
    FIXED = "is fixed"


@dataclass(frozen=True)
class Limit:
    way: Way = Way.ANY
    low: str = ""
    high: str = ""

    def on(self, dial: Dial, feature: Feature, start: float) -> Dial:
        if self.way is Way.FIXED:
            return dial.fixed()
        if feature.is_category and self != Limit():
            raise InputError(
                f"{quoted(feature.name)} has no order, so it can only be fixed or free."
            )
        low, high = (_value(feature, text) for text in (self.low, self.high))
        if low is not None and high is not None and low > high:
            raise InputError(f"The lowest value for {quoted(feature.name)} is above the highest.")
        dial = dial.within(low, high)
        low = max(dial.low, start) if self.way is Way.UP else dial.low
        high = min(dial.high, start) if self.way is Way.DOWN else dial.high
        return replace(dial, low=low, high=high)


def limit_of(feature: Feature, stated: Mapping[str, Limit]) -> Limit:
    """Until the user says otherwise, nobody is told to change a date, or their age or sex."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", feature.name).lower())
    is_given = feature.kind is Kind.DATE or not _NOT_TO_BE_CHANGED.isdisjoint(words)
    return stated.get(feature.name, Limit(Way.FIXED) if is_given else Limit())


def _value(feature: Feature, text: str) -> float | None:
    if not text.strip():
        return None
    cell = pd.Series([text.strip()], dtype="str")
    if feature.kind is Kind.WORDS:
        place = word_column(feature.name, cell, feature.levels).values[0]
        value = place if place < len(feature.levels) else np.nan
    else:
        value = read_as(feature.kind, feature.name, cell, ReadOptions()).values[0]
    if np.isnan(value):
        example = feature.text(0 if feature.levels else 1)
        raise InputError(
            f"{quoted(text)} is no clear limit for {quoted(feature.name)}; write it like "
            f"{quoted(example)}."
        )
    return float(value)
