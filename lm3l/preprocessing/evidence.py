"""What the data says about each column's role.

A feature is looked at twice: by itself, and with the others held equal. The two can differ.
Clear diamonds are cheaper on the whole, because they are small. Such a column gets no direction.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.progress import report
from lm3l.core.text import counted
from lm3l.io.table import Column, Table
from lm3l.preprocessing import trends
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.dataset import feature_values
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS
from lm3l.preprocessing.leaks import Giveaway, giveaway
from lm3l.preprocessing.names import LEAST_RECORDED, holds_codes, holds_names, is_identifier
from lm3l.preprocessing.schema import ROLE_OF_DIRECTION, Role, Schema
from lm3l.preprocessing.target import target_values, to_classes, too_few_graded

MOST_ROWS = 20_000
_OVERRULING = 2
_FALSE_ORDER_CHANCE = 0.002  # That a table of pure noise is given any direction at all.


class Finding(Enum):
    TREND = auto()
    MATTERS = auto()  # The class depends on it, but not one way.
    LEAK = auto()
    NOTHING = auto()
    NAMES = auto()
    BARE = auto()  # Nearly empty, or constant.
    UNREADABLE = auto()
    UNUSED = auto()  # By the file's own word.


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    reason: str
    direction: int = 0  # The clear one, even for a leak.
    correlation: float | None = None  # Spearman's, with the class.
    mean_classes: tuple[float, ...] = ()  # From 0 to 1, along the feature.
    p_value: float = 1.0
    is_firm: bool = False  # Its trends alone and with the others held equal agree.
    giveaway: Giveaway = field(default_factory=Giveaway)

    @property
    def suggested(self) -> Role:
        return self.if_used if self.finding in (Finding.TREND, Finding.MATTERS) else Role.IGNORE

    @property
    def if_used(self) -> Role:
        return ROLE_OF_DIRECTION[self.direction]

    @property
    def if_criterion(self) -> Role:
        return ROLE_OF_DIRECTION[self.direction or (-1 if (self.correlation or 0) < 0 else 1)]

    @property
    def direction_reason(self) -> str:
        return _trend_text(self.direction) if self.direction else self.reason

    def contradicts(self, role: Role) -> bool:
        return self.is_firm and role.direction not in (0, self.direction)


def graded_sample(
    table: Table, schema: Schema, among: Integers | None = None
) -> tuple[Integers, Integers]:
    """Up to `MOST_ROWS` table positions that have a class, and their classes as in the file."""
    target, grades = target_values(table, schema)
    rows = np.arange(len(table)) if among is None else among
    rows = rows[~np.isnan(grades[rows])]
    if len(rows) < 2:
        raise too_few_graded(schema)
    classes = to_classes(target, grades[rows], schema.bins)[0]
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
    return rows[sample], classes[sample]


def gather_evidence(
    table: Table, schema: Schema, among: Integers | None = None
) -> dict[str, Evidence]:
    """By column, from the rows `among` or from all. The roles play no part."""
    table = with_codes_as_gaps(table, schema.missing)
    rows, classes = graded_sample(table, schema, among)
    heights = classes / max(classes.max(), 1)
    evidence: dict[str, Evidence] = {}
    ranks: dict[str, Floats] = {}
    for done, column in enumerate(table.columns):
        report(done / len(table.columns))
        if column.name != schema.target:
            evidence[column.name], ranked = _by_itself(table, column, schema, rows, classes)
            if ranked is not None:
                ranks[column.name] = ranked
    held_equal = trends.trends_with_others_equal(list(ranks.values()), heights)
    for (name, ranked), (trend, adjusted) in zip(ranks.items(), held_equal, strict=True):
        evidence[name] = _with_others_equal(evidence[name], ranked, heights, trend, adjusted)

    # Among many columns of noise one stands out by luck, so at least one must be beyond doubt.
    p_values = [found.p_value for found in evidence.values() if found.finding is Finding.TREND]
    if min(p_values, default=0) * 2 * len(ranks) > _FALSE_ORDER_CHANCE:
        evidence |= {n: _unclear(e) for n, e in evidence.items() if e.finding is Finding.TREND}
    return evidence


def _by_itself(
    table: Table, column: Column, schema: Schema, rows: Integers, classes: Integers
) -> tuple[Evidence, Floats | None]:
    """With the column's ranks, if it is an ordered one that is still in the running."""
    if column.name not in schema.levels and is_identifier(table, column):
        return Evidence(Finding.NAMES, "it identifies rows"), None
    if column.name not in schema.levels and holds_codes(column):
        return Evidence(Finding.NAMES, "its numbers are only names"), None
    if column.name in table.declared.unused:
        return Evidence(Finding.UNUSED, "the file does not list it as an input"), None
    if column.gaps == len(table):
        return Evidence(Finding.BARE, "it is empty"), None
    try:
        feature, values = feature_values(column, schema.with_roles({column.name: Role.FREE}))
    except InputError as problem:
        return Evidence(Finding.UNREADABLE, str(problem)), None
    values = values[rows]
    known = ~np.isnan(values)
    if known.mean() < LEAST_RECORDED:
        return Evidence(Finding.BARE, f"only {counted(int(known.sum()), 'row')} have it"), None
    if np.ptp(values[known]) == 0:
        return Evidence(Finding.BARE, "it is the same in every row"), None

    heights, ranks = classes[known] / max(classes.max(), 1), None
    if feature.is_category:
        found = _category(values[known].astype(np.int64), heights)
    else:
        ranks = trends.midranks(values)
        found = _ordered(ranks[known], classes[known], heights)
    found = replace(found, giveaway=giveaway(values[known], classes[known], found.direction))
    if feature.is_category and holds_names(column) and not _is_a_finer_grade(column, found):
        return Evidence(Finding.NAMES, "it holds names or free text"), None
    if found.giveaway.is_leak:
        reason = f"by itself it gives the class of {found.giveaway.right:.0%} of the rows"
        return replace(found, finding=Finding.LEAK, reason=reason), None
    return found, ranks


def _is_a_finer_grade(column: Column, found: Evidence) -> bool:
    """A firm's name gives its class away too, but there are far more firms than grades."""
    return found.giveaway.is_leak and len(column.levels) <= MAX_CLASSES


def _category(levels: Integers, heights: Floats) -> Evidence:
    sizes = np.bincount(levels)
    place = np.argsort(np.argsort(-sizes, kind="stable"))
    groups = np.unique(np.minimum(place, USUAL_MOST_LEVELS)[levels], return_inverse=True)[1]
    if trends.groups_differ(groups, heights):
        return Evidence(Finding.MATTERS, "the class differs between its categories")
    return Evidence(Finding.NOTHING, "the class is much the same in all its categories")


def _ordered(ranks: Floats, classes: Integers, heights: Floats) -> Evidence:
    trend = trends.trend_alone(ranks, classes)
    means = tuple(trends.mean_heights(trends.groups_along(ranks), heights).tolist())
    found = Evidence(Finding.TREND, "", trend.direction, trend.correlation, means, trend.p_value)
    if not trend.direction:
        return _unclear(found)
    return replace(found, reason=_trend_text(trend.direction), is_firm=True)


def _with_others_equal(
    alone: Evidence, ranks: Floats, heights: Floats, trend: trends.Trend, adjusted: Floats
) -> Evidence:
    known = ~np.isnan(ranks)
    groups = trends.groups_along(ranks[known])
    if trends.bends(groups, heights[known]) and trends.bends(groups, adjusted[known]):
        reason = "the class both rises and falls along it"
        return replace(alone, finding=Finding.MATTERS, reason=reason, direction=0, is_firm=True)
    if trend.direction in (0, alone.direction):
        return replace(alone, p_value=min(alone.p_value, trend.p_value))
    if alone.direction:
        # Near-copies of a column can turn its partial trend round, but only weakly.
        if abs(trend.correlation) < _OVERRULING * abs(alone.correlation or 0):
            return replace(alone, is_firm=False)
        turned = "rises" if trend.direction > 0 else "falls"
        reason = f"{alone.reason}, but {turned} once the others are held equal"
        return replace(alone, finding=Finding.MATTERS, reason=reason, direction=0, is_firm=False)
    return replace(
        alone,
        finding=Finding.TREND,
        reason=f"{_trend_text(trend.direction)}, once the others are held equal",
        direction=trend.direction,
        p_value=trend.p_value,
        is_firm=False,
    )


def _trend_text(direction: int) -> str:
    return f"the class {'rises' if direction > 0 else 'falls'} as it grows"


def _unclear(found: Evidence) -> Evidence:
    reason = "no clear trend"
    return replace(found, finding=Finding.NOTHING, reason=reason, direction=0, is_firm=False)
