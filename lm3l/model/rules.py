"""A map in the user's words: its trade-off rules, and each column's share of the distance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats
from lm3l.core.text import quoted
from lm3l.io.numbers import CURRENCY
from lm3l.io.table import Kind
from lm3l.preprocessing.encoding import Encoder, Feature, Scale

RULES_MEANING = (
    "Before the map, a row outranks another if it trails on no criterion and leads on one. After "
    "it, each lead must also be large enough beside the other leads."
)
SHARES_MEANING = (
    "A column's share is how far apart the rows would lie if they differed in that column alone "
    "(the mean squared distance), as a part of the sum over all columns."
)
_TERMS_IN_A_SENTENCE = 3
_HAIR = 1e-3  # A cost below this, between scaled criteria, decides little but ties.


@dataclass(frozen=True, eq=False)
class Criterion:
    """A criterion, and how one row's lead over another is measured on it."""

    feature: Feature
    source: int  # Its index among the features.
    scale: Scale

    @property
    def is_ranked(self) -> bool:
        return len(self.scale.knots) > 2

    @property
    def span(self) -> float:
        """The lead of the best row over the worst."""
        return 100.0 if self.is_ranked else float(np.ptp(self.scale.knots)) or 1.0

    @property
    def unit(self) -> str:
        if self.is_ranked:
            return "percentiles"
        return {Kind.DATE: "days", Kind.WORDS: "levels"}.get(self.feature.kind, self.feature.unit)

    def lead(self, values: Floats, others: Floats) -> float:
        """How far the row with these `values` is ahead of the other, in `unit`."""
        pair = np.array([values[self.source], others[self.source]])
        first, second = 100 * self.scale(pair) if self.is_ranked else pair
        return float(self.feature.direction * (first - second)) + 0.0

    def amount(self, lead: float) -> str:
        """A lead as a person would write it."""
        number = f"{lead:,.0f}" if abs(lead) >= 100 else f"{lead:.3g}"
        if re.fullmatch(CURRENCY, self.unit) and not self.unit.isalpha():
            return f"{self.unit}{number}"
        is_counted = self.unit != self.feature.unit
        unit = self.unit.removesuffix("s") if is_counted and number == "1" else self.unit
        return f"{number} {'percentage points' if unit == '%' else unit}".strip()


@dataclass(frozen=True, eq=False)
class Rules:
    """What a map asks of one row before it outranks another.

    Row A outranks row B only if, for each criterion i, A's lead in i is at least the sum over the
    other criteria j of `rates[i, j]` times its lead in j.
    """

    criteria: tuple[Criterion, ...]
    rates: Floats

    @classmethod
    def of(cls, components: Floats, encoder: Encoder) -> "Rules":
        columns = np.flatnonzero(encoder.directions)
        sources = [encoder.columns[column].source for column in columns]
        criteria = tuple(Criterion(encoder.features[at], at, encoder.scales[at]) for at in sources)
        signs = encoder.directions[columns]
        block = components[np.ix_(columns, columns)] * np.outer(signs, signs)
        costs = np.eye(len(block)) - block / np.diag(block)[:, None]
        spans = np.array([criterion.span for criterion in criteria])
        return cls(criteria, costs * spans[:, None] / spans + 0.0)

    def to_frame(self) -> pd.DataFrame:
        """The unrounded rates: each `per_unit` of lead in `per` needs `rate` in `criterion`."""
        named = [(criterion.feature.name, criterion.unit) for criterion in self.criteria]
        rows = [(*named[i], self.rates[i, j], *named[j]) for i, j in np.argwhere(self.rates)]
        return pd.DataFrame(rows, columns=["criterion", "unit", "rate", "per", "per_unit"])

    def sentences(self) -> list[str]:
        """One rounded rule for each criterion."""
        return [self._sentence(at) for at in range(len(self.criteria))]

    def leads(self, values: Floats, others: Floats) -> tuple[Floats, Floats]:
        """One row's lead over another in each criterion, and the lead that each rule needs."""
        leads = np.array([criterion.lead(values, others) for criterion in self.criteria])
        return leads, self.rates @ leads

    def broken_by(self, values: Floats, others: Floats) -> int:
        """The index of the rule that this pair of rows misses by most."""
        leads, needed = self.leads(values, others)
        return int(np.argmax((needed - leads) / [criterion.span for criterion in self.criteria]))

    def _sentence(self, at: int) -> str:
        own = self.criteria[at]
        better = "higher" if own.feature.direction > 0 else "lower"
        name = f"{quoted(own.feature.name)} ({better} is better)"
        costs = self.rates[at] * [other.span for other in self.criteria] / own.span
        if not costs.any():
            return f"{name}: any lead will do, and so will a tie."
        largest = [j for j in np.argsort(-costs)[:_TERMS_IN_A_SENTENCE] if costs[j] >= _HAIR]
        if not largest:
            return f"{name}: the smallest lead will do, but a tie no longer does."
        terms = [self._term(own, self.criteria[j], self.rates[at, j]) for j in largest]
        rest = ", and less for the others" if np.count_nonzero(costs) > len(largest) else ""
        return f"{name} needs a lead of {', plus '.join(terms)}{rest}."

    @staticmethod
    def _term(own: Criterion, other: Criterion, rate: float) -> str:
        step = 10.0 ** np.floor(np.log10(other.span / 2))
        step = max(step, 1) if other.feature.kind is not Kind.NUMBER else step
        each = "unit" if step == 1 and not other.unit else other.amount(step).removeprefix("1 ")
        return f"{own.amount(rate * step)} for each {each} of lead in {quoted(other.feature.name)}"


def distance_shares(components: Floats, X: Floats, sources: Sequence[str]) -> pd.DataFrame:
    """Each feature's share of the distance between the rows of X, `before` and `after` the map.

    `sources` names the feature behind each column, so that a category's levels count as one.
    """
    codes, features = pd.factorize(np.asarray(sources))
    within = np.atleast_2d(np.cov(X.T)) * (codes[:, None] == codes)
    metrics = {"before": np.eye(len(components)), "after": components.T @ components}
    spreads = pd.DataFrame(
        {when: np.bincount(codes, (M * within).sum(axis=1)) for when, M in metrics.items()},
        pd.Index(features, name="feature"),
    )
    return (spreads / spreads.sum()).fillna(0.0).sort_values("after", ascending=False)
