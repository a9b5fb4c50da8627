"""What the data says about each column's role: its trend, and whether it gives the class away.

A feature is looked at twice: by itself, and with the others held equal. The two can differ.
Clear diamonds are cheaper on the whole, because they are small. Such a column gets no direction.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np
import scipy  # Each subpackage loads when it is first used.

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.progress import report
from lm3l.core.text import counted
from lm3l.io.table import Column, Table
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.dataset import feature_values, target_values, to_classes, too_few_graded
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS
from lm3l.preprocessing.names import LEAST_RECORDED, holds_codes, holds_names, is_identifier
from lm3l.preprocessing.schema import ROLE_OF_DIRECTION, Role, Schema

SIGNIFICANCE = 0.001  # |z| above 3.3.
_WEAKEST_TREND = 0.05
_GROUPS = 10
_BEND_SHARE = 0.25  # Of what the groups explain, the part that no monotone curve can.


@dataclass(frozen=True)
class Trend:
    correlation: float = 0.0
    p_value: float = 1.0

    @classmethod
    def of(cls, correlation: float, spare_rows: int) -> "Trend":
        if spare_rows < 1:
            return cls(correlation)
        t = abs(correlation) * np.sqrt(spare_rows / max(1 - correlation**2, 1e-12))
        return cls(correlation, float(2 * scipy.special.stdtr(spare_rows, -t)))

    @property
    def direction(self) -> int:
        """0 unless the trend is clear."""
        is_clear = self.p_value <= SIGNIFICANCE and abs(self.correlation) >= _WEAKEST_TREND
        return int(np.sign(self.correlation)) if is_clear else 0


def midranks(values: Floats | Integers) -> Floats:
    """From 0 to 1. Ties share their middle, and gaps stay gaps."""
    known = ~np.isnan(values)
    _, indices, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    ranks[known] = ((np.cumsum(sizes) - sizes / 2) / known.sum())[indices]
    return ranks


def trend_alone(ranks: Floats, classes: Integers) -> Trend:
    """Spearman's correlation, for a column with no gaps."""
    if np.ptp(classes) == 0:
        return Trend()
    return Trend.of(float(np.corrcoef(ranks, midranks(classes))[0, 1]), len(ranks) - 2)


def trends_with_others_equal(ranks: list[Floats], grades: Floats) -> list[tuple[Trend, Floats]]:
    """By a linear fit: each column's partial trend, and the grades less the others' effects."""
    spare_rows = len(grades) - len(ranks) - 1
    if spare_rows < len(ranks) or not ranks:
        return [(Trend(), grades)] * len(ranks)
    centred = np.nan_to_num(np.stack(ranks) - 0.5)
    inverse = np.linalg.pinv(centred @ centred.T, hermitian=True, rcond=1e-10)
    effects = inverse @ (centred @ grades)
    rest = grades - grades.mean() - effects @ centred
    partial = effects / np.sqrt(effects**2 + np.diag(inverse) * (rest @ rest) + 1e-20)
    return [
        (Trend.of(float(correlation), spare_rows), rest + effect * column)
        for correlation, effect, column in zip(partial, effects, centred, strict=True)
    ]


def groups_along(ranks: Floats) -> Integers:
    """Each value if there are few, and else stretches of about equal size."""
    wanted = int(np.clip(len(ranks) // 8, 2, _GROUPS))
    groups = np.unique(ranks, return_inverse=True)[1]
    if groups.max() < wanted:
        return groups
    stretches = np.unique((ranks * wanted).astype(int), return_inverse=True)[1]
    return stretches if stretches.any() else np.minimum(groups, 1)


def group_means(groups: Integers, grades: Floats) -> Floats:
    return np.asarray(np.bincount(groups, grades) / np.bincount(groups))


def bends(groups: Integers, grades: Floats) -> bool:
    """Whether the group means stray from every monotone curve by more than chance."""
    sizes, means = np.bincount(groups), group_means(groups, grades)
    if len(sizes) < 3:
        return False
    curves = (
        scipy.optimize.isotonic_regression(means, weights=sizes, increasing=rising).x
        for rising in (True, False)
    )
    misfit = min(float(sizes @ (means - curve) ** 2) for curve in curves)
    if misfit <= _BEND_SHARE * (sizes @ (means - grades.mean()) ** 2):
        return False
    noise = np.var(grades - means[groups]) * len(groups) / (len(groups) - len(sizes))
    return bool(misfit > noise * scipy.special.chdtri(len(sizes) - 1, SIGNIFICANCE))


def groups_differ(groups: Integers, grades: Floats) -> bool:
    """Whether the group means differ by more than chance, by an analysis of variance."""
    sizes, means = np.bincount(groups), group_means(groups, grades)
    between, within = len(sizes) - 1, len(groups) - len(sizes)
    if between < 1 or within < 1:
        return False
    explained = sizes @ (means - grades.mean()) ** 2 / between
    noise = np.sum((grades - means[groups]) ** 2) / within
    return bool(scipy.special.fdtrc(between, within, explained / max(noise, 1e-20)) < SIGNIFICANCE)


_FEWEST_ROWS, _FEWEST_MISSES = 30, 10  # With fewer, a fair feature can be right by luck.
_MOST_VALUES_AS_LEVELS = 500
_LEAK_GAIN, _STRONG_GAIN = 0.88, 0.65
_SAME_AS_THE_CLASS = 0.995


@dataclass(frozen=True)
class Giveaway:
    """The best guess of the class from one column alone."""

    right: float = 0.0  # The share of rows that it gets right.
    gain: float = 0.0  # The share that it saves of the misses of a constant guess.
    follows_from_class: bool = False  # The class decides its value, as with a coarser grade.

    @property
    def is_leak(self) -> bool:
        return self.gain >= _LEAK_GAIN

    @property
    def is_strong(self) -> bool:
        return self.gain >= _STRONG_GAIN or self.follows_from_class


def giveaway(values: Floats, classes: Integers, direction: int) -> Giveaway:
    """For a column with no gaps. With a direction, cuts along it are tried too."""
    constant_misses = len(classes) - np.bincount(classes).max()
    if len(classes) < _FEWEST_ROWS or constant_misses < _FEWEST_MISSES:
        return Giveaway()
    indices = np.unique(values, return_inverse=True)[1]
    right, follows = 0, False
    if indices.max() < _MOST_VALUES_AS_LEVELS:
        cells = np.zeros((indices.max() + 1, classes.max() + 1), np.int64)
        np.add.at(cells, (indices, classes), 1)
        right = _right_by_others_of_level(cells)
        guessed_from_class = cells.max(axis=0).sum() - cells.sum(axis=1).max()
        to_guess = len(classes) - cells.sum(axis=1).max()
        follows = to_guess >= _FEWEST_ROWS and guessed_from_class >= _SAME_AS_THE_CLASS * to_guess
    if direction:
        sizes = np.bincount(indices)
        means = np.bincount(indices, classes) / sizes
        curve = scipy.optimize.isotonic_regression(means, weights=sizes, increasing=direction > 0).x
        right = max(right, int((curve.round()[indices] == classes).sum()))
    gain = 1 - (len(classes) - right) / constant_misses
    return Giveaway(right / len(classes), float(gain), bool(follows))


def _right_by_others_of_level(cells: Integers) -> int:
    """Rows whose class leads among the other rows of their level, so that names get none right."""
    runner_up, top = np.sort(cells, axis=1)[:, -2:].T
    return int(top[top - 1 > runner_up].sum())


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
    grades = classes / max(classes.max(), 1)
    evidence: dict[str, Evidence] = {}
    ranks: dict[str, Floats] = {}
    for done, column in enumerate(table.columns):
        report(done / len(table.columns))
        if column.name != schema.target:
            evidence[column.name], ranked = _by_itself(table, column, schema, rows, classes)
            if ranked is not None:
                ranks[column.name] = ranked
    held_equal = trends_with_others_equal(list(ranks.values()), grades)
    for (name, ranked), (trend, adjusted) in zip(ranks.items(), held_equal, strict=True):
        evidence[name] = _with_others_equal(evidence[name], ranked, grades, trend, adjusted)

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

    grades, ranks = classes[known] / max(classes.max(), 1), None
    if feature.is_category:
        found = _category(values[known].astype(np.int64), grades)
    else:
        ranks = midranks(values)
        found = _ordered(ranks[known], classes[known], grades)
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


def _category(levels: Integers, grades: Floats) -> Evidence:
    sizes = np.bincount(levels)
    place = np.argsort(np.argsort(-sizes, kind="stable"))
    groups = np.unique(np.minimum(place, USUAL_MOST_LEVELS)[levels], return_inverse=True)[1]
    if groups_differ(groups, grades):
        return Evidence(Finding.MATTERS, "the class differs between its categories")
    return Evidence(Finding.NOTHING, "the class is much the same in all its categories")


def _ordered(ranks: Floats, classes: Integers, grades: Floats) -> Evidence:
    trend = trend_alone(ranks, classes)
    means = tuple(group_means(groups_along(ranks), grades).tolist())
    found = Evidence(Finding.TREND, "", trend.direction, trend.correlation, means, trend.p_value)
    if not trend.direction:
        return _unclear(found)
    return replace(found, reason=_trend_text(trend.direction), is_firm=True)


def _with_others_equal(
    alone: Evidence, ranks: Floats, grades: Floats, trend: Trend, adjusted: Floats
) -> Evidence:
    known = ~np.isnan(ranks)
    groups = groups_along(ranks[known])
    if bends(groups, grades[known]) and bends(groups, adjusted[known]):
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
